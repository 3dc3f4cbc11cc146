package scheduler

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/singletond/singletond/internal/store"
)

const resultsPerCall = 512

// recorder writes the results of runs, many in one call, until each has landed.
type recorder struct {
	replica *replica
	wake    signal
	// done is closed when, after close, nothing is left to write.
	done chan struct{}

	mu      sync.Mutex
	arrived []*run
	closed  bool
}

func newRecorder(r *replica) *recorder {
	return &recorder{replica: r, wake: newSignal(), done: make(chan struct{})}
}

func (rec *recorder) submit(n *run) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.arrived = append(rec.arrived, n)
	rec.wake.raise()
}

// close says that no more results will come.
func (rec *recorder) close() (done <-chan struct{}) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.closed = true
	rec.wake.raise()
	return rec.done
}

func (rec *recorder) collect(unwritten []*run) (all []*run, closed bool) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	all = append(unwritten, rec.arrived...) //nolint:gocritic // the caller gives its slice up
	rec.arrived = nil
	return all, rec.closed
}

func (rec *recorder) loop(ctx context.Context) {
	defer close(rec.done)
	var unwritten []*run
	for wait := backoff(0); ctx.Err() == nil; {
		rec.replica.rush.giveWay(ctx, rec.patience())
		var closed bool
		if unwritten, closed = rec.collect(unwritten); len(unwritten) == 0 && closed {
			return
		}
		var retry <-chan time.Time
		if unwritten = rec.writeAll(ctx, unwritten); len(unwritten) > 0 {
			retry = time.After(wait.next())
		} else if wait = 0; closed {
			return
		}
		select {
		case <-rec.wake:
		case <-retry:
		case <-ctx.Done():
		}
	}
	unwritten, _ = rec.collect(unwritten)
	for _, n := range unwritten {
		n.warn(fmt.Sprintf("the run ended as %s, but that could not be recorded; it will be marked lost", n.result.State))
	}
}

// patience is how long results may give way in a rush. Ticks fall on whole seconds,
// and a lease that had not been freed by then would absorb one.
func (rec *recorder) patience() time.Duration {
	intoSecond := time.Duration(rec.replica.clock.now().Nanosecond())
	return max(600*time.Millisecond-intoSecond, min(100*time.Millisecond, 900*time.Millisecond-intoSecond))
}

// writeAll tries each result once, and returns those that did not land.
func (rec *recorder) writeAll(ctx context.Context, runs []*run) (left []*run) {
	failed := false
	for batch := range slices.Chunk(runs, resultsPerCall) {
		landed := map[int64]store.Recorded{}
		if !failed {
			failed = !rec.replica.health.report(ctx, recording, rec.write(ctx, batch, landed))
		}
		for _, n := range batch {
			if r, ok := landed[n.lease.RunID]; ok {
				n.recorded(r)
			} else {
				left = append(left, n)
			}
		}
	}
	return left
}

func (rec *recorder) write(ctx context.Context, batch []*run, landed map[int64]store.Recorded) error {
	results := make([]store.Result, 0, len(batch))
	included := make(map[store.JobID]bool, len(batch))
	for _, n := range batch {
		// A job can be here twice if an earlier run was marked lost.
		if !included[n.lease.Job] {
			included[n.lease.Job] = true
			results = append(results, n.result)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	recorded, err := rec.replica.database.Finish(ctx, rec.replica.holder, results)
	for _, r := range recorded {
		landed[r.RunID] = r
	}
	return err
}
