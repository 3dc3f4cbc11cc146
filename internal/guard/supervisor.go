package guard

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/singletond/singletond/internal/tether"
)

// supervisor is the guard's knowledge of its groups. Its goroutines last as long as
// the guard's process does.
type supervisor struct {
	outbox outbox

	mu       sync.Mutex
	groups   map[uint64]*group
	byLeader map[int]*group
	// early has the statuses of children reaped while some fork had yet to return.
	early   map[int]syscall.WaitStatus
	forking int
	timer   *time.Timer
	timerAt tether.Instant
}

// group is a command's processes. Its leader's pid names the process group and,
// unless it is attached, the session.
type group struct {
	id       uint64
	leader   int // 0 until the fork returns
	attached bool

	deadline tether.Instant
	// killAt ends the grace of a stop.
	killAt tether.Instant
	// pending is a signal not yet sent, and signalled says that some signal was.
	pending   syscall.Signal
	signalled bool
	overdue   bool

	leaderGone   bool
	status       syscall.WaitStatus
	lingerWarnAt tether.Instant
}

func newSupervisor(w *wire) *supervisor {
	s := &supervisor{
		outbox: outbox{wake: make(chan struct{}, 1)}, timerAt: tether.Never,
		groups: map[uint64]*group{}, byLeader: map[int]*group{}, early: map[int]syscall.WaitStatus{},
	}
	s.timer = time.AfterFunc(time.Hour, s.enforce)
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	go s.outbox.deliver(w)
	go func() {
		for range children {
			s.reap()
		}
	}()
	return s
}

// start forks apart from all else, since an exec can hang on a sick file system.
func (s *supervisor) start(r request, files [filesPerStart]int) {
	g := &group{id: r.Group, attached: r.Process.Attached, deadline: r.Deadline, killAt: tether.Never}
	s.mu.Lock()
	s.groups[g.id] = g
	s.forking++
	s.mu.Unlock()
	go func() {
		var pid int
		var err error
		overdue := tether.Now() >= r.Deadline
		if !overdue {
			pid, err = fork(r.Process, files)
		}
		closeAll(files[:])
		s.forked(g, pid, overdue, err)
	}()
}

func fork(p *Process, files [filesPerStart]int) (int, error) {
	attributes := &syscall.SysProcAttr{
		Credential: p.Account, Setsid: !p.Attached, Setpgid: p.Attached, Foreground: p.Foreground, Ctty: files[0],
	}
	dieWithParent(attributes)
	return syscall.ForkExec(p.Path, p.Args, &syscall.ProcAttr{
		Dir: p.Dir, Env: p.Env, Sys: attributes,
		Files: []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])},
	})
}

func (s *supervisor) forked(g *group, pid int, overdue bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, reaped := s.early[pid]
	if s.forking--; s.forking == 0 {
		clear(s.early)
	}
	if overdue || err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		delete(s.groups, g.id)
		s.outbox.post(report{Kind: ended, Group: g.id, Errno: errno, Overdue: overdue})
		return
	}
	g.leader, s.byLeader[pid] = pid, g
	s.outbox.post(report{Kind: started, Group: g.id, Pid: pid})
	if reaped {
		s.leaderEnded(g, status)
	}
	s.plan(g)
}

func (s *supervisor) update(r request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.groups[r.Group]
	if g == nil {
		return
	}
	if r.Kind == moveDeadline {
		g.deadline = r.Deadline
	} else {
		g.pending, g.killAt = r.Signal, min(g.killAt, r.Deadline)
	}
	s.plan(g)
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		switch g := s.byLeader[pid]; {
		case status.Stopped():
			// Ctrl-Z would leave a cluster's stick with a command that does nothing.
			if status.StopSignal() == syscall.SIGTSTP {
				_ = syscall.Kill(-pid, syscall.SIGCONT)
			}
		case g != nil:
			s.leaderEnded(g, status)
			s.plan(g)
		case s.forking > 0:
			s.early[pid] = status
		}
	}
}

func (s *supervisor) leaderEnded(g *group, status syscall.WaitStatus) {
	g.leaderGone, g.status, g.lingerWarnAt = true, status, tether.Now().Add(time.Second)
	if !g.signalled && groupIsEmpty(g.leader) {
		s.end(g)
	}
}

func groupIsEmpty(leader int) bool { return errors.Is(syscall.Kill(-leader, 0), syscall.ESRCH) }

func (s *supervisor) end(g *group) {
	delete(s.groups, g.id)
	delete(s.byLeader, g.leader)
	s.outbox.post(report{Kind: ended, Group: g.id, Status: g.status, Overdue: g.overdue})
}

// plan makes sure that enforce runs by the time g needs it. It runs each second at
// least, since timers stand still during suspend and deadlines do not.
func (s *supervisor) plan(g *group) {
	if g.leader == 0 || s.groups[g.id] == nil {
		return
	}
	now := tether.Now()
	at := min(g.deadline, g.killAt, now.Add(time.Second))
	switch {
	case g.pending != 0:
		at = now
	case g.leaderGone || g.signalled && at <= now:
		at = now.Add(lookEvery)
	}
	if at < s.timerAt {
		s.timerAt = at
		s.timer.Reset(at.Sub(now))
	}
}

// enforce sends the signals that are due, and ends the groups that are empty.
func (s *supervisor) enforce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := tether.Now()
	sessions := sync.OnceValue(liveSessions)
	for _, g := range s.byLeader {
		if now >= min(g.deadline, g.killAt) {
			g.pending, g.overdue = syscall.SIGKILL, g.overdue || now >= g.deadline
		}
		if g.pending != 0 {
			signalAll(g.leader, sessions, g.pending)
			g.pending, g.signalled = 0, true
		}
		switch {
		case !g.leaderGone:
		case groupIsEmpty(g.leader) && (!g.signalled || len(sessions()[g.leader]) == 0):
			s.end(g)
		case now >= g.lingerWarnAt && !g.signalled:
			g.lingerWarnAt = tether.Never
			s.outbox.post(report{Kind: lingering, Group: g.id})
		}
	}
	s.timerAt = tether.Never
	for _, g := range s.byLeader {
		s.plan(g)
	}
}

// killAll returns when every group is gone.
func (s *supervisor) killAll() {
	for ; ; time.Sleep(2 * time.Millisecond) {
		s.mu.Lock()
		left := len(s.groups)
		for _, g := range s.groups {
			g.killAt = 0
		}
		s.mu.Unlock()
		if left == 0 {
			return
		}
		s.enforce()
	}
}
