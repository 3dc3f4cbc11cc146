package scheduler

import (
	"context"
	"time"
)

// prune deletes what is past its retention, resting between batches so that it
// never takes more than a fifth of the database's time.
func (r *replica) prune(ctx context.Context) {
	ledger, output := r.options.LedgerRetention, r.options.OutputRetention
	every := max(min(ledger/2, output/2, 5*time.Minute), time.Second)
	for rest := 1500 * time.Millisecond; sleep(ctx, rest); {
		began := time.Now()
		// Until the clock has been read it is long ago, and nothing is old enough.
		more, err := r.database.Prune(ctx, r.clock.now(), ledger, output)
		if err != nil && ctx.Err() == nil {
			r.emit(Event{Kind: Warning, Text: "old history could not be pruned", Err: err})
		}
		if rest = every; more {
			rest = 4 * time.Since(began)
		}
	}
}
