package guard

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/singletond/singletond/internal/tether"
)

var (
	// ErrOverdue says that a command was killed because its lease ran out.
	ErrOverdue = errors.New("killed at its lease's deadline")
	// ErrGuardDied says that a command was killed because nothing guarded it any more.
	ErrGuardDied = errors.New("killed because the guard died")
)

// Command is a process with all that [Run] needs to see it through.
type Command struct {
	Process
	// Files are its standard input, output and error.
	Files [filesPerStart]*os.File
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Signals are passed on to its group.
	Signals <-chan os.Signal
	// Started is called when the process exists. Lingering is called if the process
	// has ended and its children have not.
	Started, Lingering func()
}

// Run starts a command and returns when its whole group has ended. When ctx ends the
// group gets SIGTERM, then SIGKILL. It is killed by the deadline of ctx's tethers.
// An error that is a syscall.Errno says why it could not be started.
func Run(ctx context.Context, c Command) (syscall.WaitStatus, error) {
	l, id, g, err := enlist()
	if err != nil {
		return 0, err
	}
	var deadline atomic.Int64
	moved := make(chan struct{}, 1)
	defer tether.Watch(ctx, func(to tether.Instant) {
		deadline.Store(int64(to))
		select {
		case moved <- struct{}{}:
		default:
		}
	})()
	<-moved
	l.tell(&request{Kind: startGroup, Group: id, Process: &c.Process, Deadline: tether.Instant(deadline.Load())},
		int(c.Files[0].Fd()), int(c.Files[1].Fd()), int(c.Files[2].Fd()))

	// Once the command is to stop, the program also kills it itself when its time is
	// up, in case the guard is frozen.
	var backstop <-chan time.Time
	stopping, killAt := ctx.Done(), tether.Never
	for {
		select {
		case r := <-g.reports:
			if r.Kind == ended {
				return r.result()
			}
			c.hear(r)
		case <-moved:
			l.tell(&request{Kind: moveDeadline, Group: id, Deadline: tether.Instant(deadline.Load())})
		case received := <-c.Signals:
			if sig, ok := received.(syscall.Signal); ok {
				l.tell(&request{Kind: signalGroup, Group: id, Signal: sig, Deadline: tether.Never})
			}
		case <-stopping:
			stopping, killAt, backstop = nil, tether.Now().Add(c.Grace), time.Tick(lookEvery)
			l.tell(&request{Kind: signalGroup, Group: id, Signal: syscall.SIGTERM, Deadline: killAt})
		case <-backstop:
			if tether.Now().Add(-2*lookEvery) >= min(killAt, tether.Instant(deadline.Load())) && g.kill() {
				backstop = nil
			}
		case <-l.gone:
			return g.lastWord()
		}
	}
}

// enlist gives a new group a number with a guard that is alive.
func enlist() (*link, uint64, *watched, error) {
	for {
		l, err := connect()
		if err != nil {
			return nil, 0, nil, err
		}
		g := &watched{reports: make(chan report, 3)}
		l.mu.Lock()
		l.lastGroup++
		id, alive := l.lastGroup, !l.broken
		l.groups[id] = g
		l.mu.Unlock()
		if alive {
			return l, id, g, nil
		}
	}
}

func (c *Command) hear(r report) {
	if r.Kind == started && c.Started != nil {
		c.Started()
	} else if r.Kind == lingering && c.Lingering != nil {
		c.Lingering()
	}
}

func (r report) result() (syscall.WaitStatus, error) {
	switch {
	case r.Overdue:
		return r.Status, ErrOverdue
	case r.Errno != 0:
		return 0, r.Errno
	default:
		return r.Status, nil
	}
}

// lastWord is the result that a guard reported before it died, if it did.
func (g *watched) lastWord() (syscall.WaitStatus, error) {
	for len(g.reports) > 0 {
		if r := <-g.reports; r.Kind == ended {
			return r.result()
		}
	}
	return 0, ErrGuardDied
}

// ExitCode is a status as a shell gives it: 128 plus the number of a fatal signal.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
