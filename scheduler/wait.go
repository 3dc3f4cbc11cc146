package scheduler

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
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

// timerSlack covers how late Go's timers fire, which count in whole milliseconds.
const timerSlack = 2 * time.Millisecond

// sleepExactly holds its thread, so it is for the last moment of a wait.
func sleepExactly(d time.Duration) {
	if d > 0 {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(d)))) // if interrupted, the caller looks again
	}
}

// backoff is the wait before asking the database again. Its zero value is ready.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	*b = backoff(min(max(2*time.Duration(*b), 4*time.Millisecond), 500*time.Millisecond))
	return time.Duration(*b)
}
