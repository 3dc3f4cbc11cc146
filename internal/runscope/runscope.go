// Package runscope carries what the scheduler tells the built-in kinds of work
// and the mutexes about a run, and what they tell it back. It travels in the
// context so that none of it becomes public API.
package runscope

import (
	"context"
	"time"
)

// Scope belongs to one run, and to the goroutine that performs it.
type Scope struct {
	// Label names the run to people, as a mutex's holder or waiter.
	Label string
	// Remote marks work that can outlive this process. Its leases are left to
	// expire when the process dies.
	Remote    bool
	LeaseTTL  time.Duration
	StopGrace time.Duration

	// Database is the coordination database if that is PostgreSQL.
	Database string
	// Seal returns a statement that checks the run's token and records its
	// success, to be sent in one message with COMMIT. It is nil unless the
	// whole job is one transaction on Database.
	Seal func() string

	// Started reports that a process has been created, which paces claims.
	Started func()
	// Warn reports something an operator should know that is no failure.
	Warn func(message string)

	// NextStep is where a job of several steps resumes on a retry.
	NextStep int
	// ExitCode is the status of the attempt's last command, if it ran one. A
	// command ended by a signal has 128 plus the signal's number.
	ExitCode *int
}

type contextKey struct{}

// With returns a context that carries scope.
func With(ctx context.Context, scope *Scope) context.Context {
	return context.WithValue(ctx, contextKey{}, scope)
}

// From returns ctx's scope. Outside a run it returns an empty one whose Started
// and Warn do nothing.
func From(ctx context.Context) *Scope {
	if scope, ok := ctx.Value(contextKey{}).(*Scope); ok {
		return scope
	}
	return &Scope{Started: func() {}, Warn: func(string) {}}
}
