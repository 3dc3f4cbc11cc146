package scheduler

import (
	"context"
	"sync/atomic"
	"time"
)

// rush is set while more ticks are due than one claim holds. Results and output
// then give way to starts, and are written in fewer and larger batches.
type rush struct{ atomic.Bool }

// giveWay returns when there is no rush, or after a time.
func (r *rush) giveWay(ctx context.Context, longest time.Duration) {
	for began := time.Now(); r.Load() && time.Since(began) < longest; {
		if !sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}
