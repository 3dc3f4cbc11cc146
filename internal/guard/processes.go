package guard

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// liveProcess is a process that is not a zombie.
type liveProcess struct{ pid, parent, group, session int }

// liveSessions lists processes by the leader of their session.
func liveSessions() map[int][]liveProcess {
	sessions := map[int][]liveProcess{}
	for _, p := range liveProcesses() {
		sessions[p.session] = append(sessions[p.session], p)
	}
	return sessions
}

// signalAll signals a leader's group, and the other groups of its session, which
// programs such as timeout(1) make. A process that has just ended is no error.
func signalAll(leader int, sessions func() map[int][]liveProcess, sig syscall.Signal) {
	targets := []int{-leader}
	_ = syscall.Kill(-leader, sig)
	for _, p := range sessions()[leader] {
		if p.group != leader {
			_ = syscall.Kill(p.pid, sig)
			targets = append(targets, p.pid)
		}
	}
	for _, target := range targets { // a stopped process would never see it
		_ = syscall.Kill(target, syscall.SIGCONT)
	}
}

// killChildren kills this process's children, and theirs as it inherits them.
func killChildren() {
	for self, killed := os.Getpid(), true; killed; {
		killed = false
		for _, p := range liveProcesses() {
			if p.parent == self && syscall.Kill(p.pid, syscall.SIGKILL) == nil {
				killed = true
			}
		}
		if killed {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// adopting is set in a program all of whose children come from this package.
var adopting atomic.Bool

// AdoptOrphans has this process inherit and reap what a dead guard leaves, and
// every orphan if it is PID 1. It takes the status of any child, so the program
// must start no process but through [Run].
func AdoptOrphans() {
	adopting.Store(true)
	becomeSubreaper()
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	go func() { // for the life of the process
		for range children {
			for pid := 1; pid > 0; {
				pid, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
			}
		}
	}()
}
