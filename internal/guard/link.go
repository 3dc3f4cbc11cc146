package guard

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A guard that leaves this many pings unanswered, a second apart, is frozen.
const missedPingLimit = 10

// program is this process's side of things. There is one guard for a process,
// because being a parent is a matter of processes.
var program struct {
	sync.Mutex
	link  *link
	wills map[Will]bool
}

// link is the connection to one guard process.
type link struct {
	wire    *wire
	process *os.Process
	// gone is closed when the guard has ended and so have all its groups.
	gone        chan struct{}
	missedPings atomic.Int32

	mu        sync.Mutex
	groups    map[uint64]*watched
	lastGroup uint64
	// broken is set as soon as the guard is known to have ended.
	broken, dismissed bool
}

type watched struct {
	leader  atomic.Int64
	reports chan report // with room for one of each kind
}

// Start starts the guard if it is not running, so that the first command need not
// wait for it.
func Start() error {
	_, err := connect()
	return err
}

// Stop ends the guard, for a program that is about to exit in good order.
func Stop() {
	program.Lock()
	defer program.Unlock()
	if l := program.link; l != nil {
		l.mu.Lock()
		l.dismissed = true
		l.mu.Unlock()
		l.tell(&request{Kind: farewell})
		<-l.gone
	}
}

// AddWill leaves a will with the guard, present or future, until remove is called.
func AddWill(will Will) (remove func()) {
	change := func(edit func()) {
		program.Lock()
		defer program.Unlock()
		if program.wills == nil {
			program.wills = map[Will]bool{}
		}
		if edit(); program.link != nil {
			program.link.tellWills()
		}
	}
	change(func() { program.wills[will] = true })
	return func() { change(func() { delete(program.wills, will) }) }
}

func connect() (*link, error) {
	program.Lock()
	defer program.Unlock()
	if l := program.link; l != nil {
		l.mu.Lock()
		broken := l.broken
		l.mu.Unlock()
		if !broken {
			return l, nil
		}
		<-l.gone
	}
	l, err := launch()
	if err != nil {
		return nil, fmt.Errorf("start the guard: %w", err)
	}
	program.link = l
	l.tellWills()
	go l.listen()
	go l.watch()
	return l, nil
}

func launch() (*link, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(ends[1]), "guard socket")
	defer func() { _ = theirs.Close() }()
	l := &link{gone: make(chan struct{}), groups: map[uint64]*watched{}}
	if l.wire, err = newWire(ends[0]); err != nil {
		return nil, err
	}
	// In a group of its own, so that a signal to the program's group spares it.
	l.process, err = os.StartProcess(path, []string{processName}, &os.ProcAttr{
		Files: []*os.File{os.Stderr, os.Stderr, os.Stderr, theirs}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		_ = l.wire.conn.Close()
		return nil, err
	}
	return l, nil
}

// tell sends a request. A guard that cannot be told is ended, which listen notices.
func (l *link) tell(r *request, files ...int) {
	if send(l.wire, r, files...) != nil {
		_ = l.process.Kill()
	}
}

func (l *link) tellWills() {
	l.tell(&request{Kind: setWills, Wills: slices.Collect(maps.Keys(program.wills))})
}

// watch counts pings and not time, so that a program that was itself frozen does
// not blame its guard.
func (l *link) watch() {
	for {
		select {
		case <-l.gone:
			return
		case <-time.After(time.Second):
		}
		switch missed := l.missedPings.Add(1); {
		case missed == 1:
			go l.tell(&request{Kind: ping}) // returns once the guard reads, or is killed
		case missed > missedPingLimit:
			_ = l.process.Kill()
		}
	}
}

func (l *link) listen() {
	for {
		var r report
		if l.wire.decoder.Decode(&r) != nil {
			break
		}
		l.missedPings.Store(0)
		l.mu.Lock()
		if g := l.groups[r.Group]; g != nil {
			if r.Kind == started {
				g.leader.Store(int64(r.Pid))
			}
			if r.Kind == ended {
				delete(l.groups, r.Group)
			}
			g.reports <- r
		}
		l.mu.Unlock()
	}
	l.cleanUp()
}

// cleanUp kills what a dead guard left, before anyone is told that its runs ended.
func (l *link) cleanUp() {
	defer close(l.gone)
	l.mu.Lock()
	l.broken = true
	orphaned, dismissed := slices.Collect(maps.Values(l.groups)), l.dismissed
	l.mu.Unlock()
	_ = l.process.Kill()
	_, _ = l.process.Wait() // AdoptOrphans may have reaped it first
	_ = l.wire.conn.Close()

	for ; len(orphaned) > 0; time.Sleep(2 * time.Millisecond) {
		orphaned = slices.DeleteFunc(orphaned, (*watched).kill)
	}
	if adopting.Load() && !dismissed {
		killChildren() // with any group that the guard had not yet reported
	}
}

// kill kills a group without the guard's help, and reports whether it is gone.
func (g *watched) kill() (gone bool) {
	leader := int(g.leader.Load())
	if leader == 0 {
		return true
	}
	signalAll(leader, liveSessions, syscall.SIGKILL)
	live := liveProcesses()
	if live == nil {
		return groupIsEmpty(leader)
	}
	return !slices.ContainsFunc(live, func(p liveProcess) bool { return p.group == leader || p.session == leader })
}
