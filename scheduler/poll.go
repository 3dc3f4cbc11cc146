package scheduler

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/tether"
)

const pollTimeout = 3 * time.Second

// poll asks once a second for what no timer can tell: kick-offs, expired leases
// and cancellations. A notification only brings the next poll forward.
func (r *replica) poll(ctx context.Context) {
	// Ticks fall on whole seconds, so polls keep to the middle.
	phase := 300*time.Millisecond + rand.N(400*time.Millisecond) //nolint:gosec // only spreads load
	for {
		began := time.Now()
		r.health.report(ctx, polling, r.pollOnce(ctx))
		// However many notifications come, polling takes a third of the time at most.
		if !sleep(ctx, min(2*time.Since(began), 250*time.Millisecond)) {
			return
		}
		intoSecond := time.Duration(r.clock.now().Add(-phase).Nanosecond())
		select {
		case <-time.After(time.Second - intoSecond):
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
