package scheduler

import (
	"context"
	"sync"
	"time"
)

// activity is one of the things that a replica needs the database for. They are
// told apart because one can fail alone: a full database still answers polls.
type activity uint8

const (
	connecting activity = 1 << iota
	registering
	polling
	claiming
	recording
)

const remindEvery = 30 * time.Second

// health turns the results of database calls into DatabaseUp and DatabaseDown.
type health struct {
	emit func(Event)

	mu       sync.Mutex
	failing  activity
	up       bool
	reminded time.Time
}

// report notes how a call went, and returns whether it succeeded.
func (h *health) report(ctx context.Context, what activity, err error) bool {
	if err != nil && ctx.Err() != nil {
		return false // the replica is stopping
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		if h.failing &^= what; h.failing == 0 && !h.up {
			h.up = true
			h.emit(Event{Kind: DatabaseUp})
		}
		return true
	}
	h.failing |= what
	if h.up || time.Since(h.reminded) > remindEvery {
		h.up, h.reminded = false, time.Now()
		h.emit(Event{Kind: DatabaseDown, Err: err})
	}
	return false
}
