// Package tether carries a lease's hard deadline from the code that renews it
// to the guard that enforces it. Cancelling a context asks work to stop; a
// tether says by when the work must be gone.
package tether

import (
	"context"
	"sync"
)

// Tether is one lease's deadline.
type Tether struct {
	outer    *Tether
	deadline Instant

	// Shared by a whole chain, so that watchers see its changes in order.
	chain *chain
}

type chain struct {
	mu       sync.Mutex
	watchers map[*watcher]struct{}
}

type watcher struct {
	innermost *Tether
	moved     func(Instant)
}

type contextKey struct{}

// Attach returns a context bound by a new tether as well as those ctx has.
func Attach(ctx context.Context, deadline Instant) (context.Context, *Tether) {
	t := &Tether{deadline: deadline}
	if outer, ok := ctx.Value(contextKey{}).(*Tether); ok {
		t.outer, t.chain = outer, outer.chain
	} else {
		t.chain = &chain{}
	}
	return context.WithValue(ctx, contextKey{}, t), t
}

// Move sets the deadline. Moving it to Now has the work killed at once.
func (t *Tether) Move(deadline Instant) {
	t.chain.mu.Lock()
	defer t.chain.mu.Unlock()
	t.deadline = deadline
	for w := range t.chain.watchers {
		w.moved(w.innermost.earliest())
	}
}

func (t *Tether) earliest() Instant {
	earliest := Never
	for ; t != nil; t = t.outer {
		earliest = min(earliest, t.deadline)
	}
	return earliest
}

// Watch calls moved with the earliest deadline of ctx's tethers, or Never:
// once before it returns, and after every Move until stop is called. Renewal
// waits for moved, so it must not block.
func Watch(ctx context.Context, moved func(Instant)) (stop func()) {
	t, ok := ctx.Value(contextKey{}).(*Tether)
	if !ok {
		moved(Never)
		return func() {}
	}
	w := &watcher{innermost: t, moved: moved}
	t.chain.mu.Lock()
	defer t.chain.mu.Unlock()
	if t.chain.watchers == nil {
		t.chain.watchers = map[*watcher]struct{}{}
	}
	t.chain.watchers[w] = struct{}{}
	moved(t.earliest())
	return func() {
		t.chain.mu.Lock()
		defer t.chain.mu.Unlock()
		delete(t.chain.watchers, w)
	}
}
