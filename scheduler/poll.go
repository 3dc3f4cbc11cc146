package scheduler

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/tether"
)

const (
	pollEvery   = 1250 * time.Millisecond
	pollTimeout = 3 * time.Second
)

// poll asks for what no timer can tell: kick-offs, expired leases and
// cancellations. A notification only brings the next poll forward.
func (r *replica) poll(ctx context.Context) {
	// Ticks fall on whole seconds, so polls keep to the odd eighths.
	phase := time.Duration(1+2*rand.N(5)) * time.Second / 8 //nolint:gosec // only spreads load
	for {
		began := time.Now()
		r.health.report(ctx, polling, r.pollOnce(ctx))
		// However many notifications come, polling takes a third of the time at most.
		if !sleep(ctx, min(2*time.Since(began), 250*time.Millisecond)) {
			return
		}
		now := r.clock.now().Add(-phase)
		select {
		case <-time.After(pollEvery - now.Sub(now.Truncate(pollEvery))):
		case <-r.pollNow:
		case <-ctx.Done():
			return
		}
	}
}

func (r *replica) pollOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	sent := tether.Now()
	news, err := r.database.Poll(ctx, r.holder, r.runs.isClosed())
	if err != nil {
		return err
	}
	r.clock.observe(sent, tether.Now(), news.Now)
	for _, id := range news.Cancelled {
		r.runs.cancel(id)
	}
	if news.Outdated && !r.runs.isClosed() {
		r.outdated.raise()
	}
	r.news.put(news)
	return nil
}

func (r *replica) listen(ctx context.Context) {
	r.database.Listen(ctx, store.TopicJobs, r.pollNow.raise)
}
