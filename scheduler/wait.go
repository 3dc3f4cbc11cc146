package scheduler

import (
	"context"
	"time"
)

// signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// mailbox holds the latest of what its one sender has put in it.
type mailbox[T any] chan T

func (m mailbox[T]) put(latest T) {
	select {
	case <-m:
	default:
	}
	m <- latest
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// backoff is the wait before asking the database again. Its zero value is ready.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	*b = backoff(min(max(2*time.Duration(*b), 4*time.Millisecond), 500*time.Millisecond))
	return time.Duration(*b)
}
