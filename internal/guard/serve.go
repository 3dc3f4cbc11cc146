package guard

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// socketFD is where the guard finds its end of the socket.
const socketFD = 3

// ServeIfGuard returns at once in an ordinary process. In a guard it does the
// guard's work and exits.
func ServeIfGuard(carryOut func(Will) error) {
	if len(os.Args) != 1 || os.Args[0] != processName {
		return
	}
	// Caught, not ignored, so that commands start with the usual dispositions.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP,
		syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTOU)
	becomeSubreaper()
	w, err := newWire(socketFD)
	if err != nil {
		fmt.Fprintln(os.Stderr, processName+":", err)
		os.Exit(1)
	}

	s := newSupervisor(w)
	wills, programDied := s.serve(w)
	s.killAll()
	if programDied {
		killChildren() // those that left their sessions too
		carryOutAll(wills, carryOut)
	}
	os.Exit(0)
}

// serve obeys the program until it says farewell or dies.
func (s *supervisor) serve(w *wire) (wills []Will, programDied bool) {
	for {
		var r request
		if w.decoder.Decode(&r) != nil {
			return wills, true
		}
		switch r.Kind {
		case startGroup:
			if len(w.files) < filesPerStart { // the guard is out of descriptors
				closeAll(w.files)
				w.files = nil
				s.outbox.post(report{Kind: ended, Group: r.Group, Errno: syscall.EMFILE})
				continue
			}
			s.start(r, [filesPerStart]int(w.files))
			w.files = w.files[filesPerStart:]
		case moveDeadline, signalGroup:
			s.update(r)
		case setWills:
			wills = r.Wills
		case ping:
			s.outbox.post(report{Kind: pong})
		case farewell:
			return nil, false
		}
	}
}

// carryOutAll tries for a few seconds. After that the leases are left to expire.
func carryOutAll(wills []Will, carryOut func(Will) error) {
	giveUp := time.Now().Add(5 * time.Second)
	var all sync.WaitGroup
	for _, will := range wills {
		all.Go(func() {
			for carryOut(will) != nil && time.Now().Before(giveUp) {
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	all.Wait()
}

func closeAll(files []int) {
	for _, fd := range files {
		_ = syscall.Close(fd)
	}
}

// outbox queues reports, so that a frozen program cannot block the guard.
type outbox struct {
	mu      sync.Mutex
	reports []report
	wake    chan struct{}
}

func (o *outbox) post(r report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reports = append(o.reports, r)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *outbox) deliver(w *wire) {
	for range o.wake {
		o.mu.Lock()
		reports := o.reports
		o.reports = nil
		o.mu.Unlock()
		for i := range reports {
			_ = send(w, &reports[i]) // the reader finds out that the program has gone
		}
	}
}
