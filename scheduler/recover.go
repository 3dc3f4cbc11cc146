package scheduler

import (
	"context"
	"slices"

	"github.com/singletond/singletond/internal/store"
)

// recoverClaim follows a claim that failed, and so may have committed or may yet.
// Nothing more is claimed until the database has said which.
func (c *claimer) recoverClaim(ctx context.Context, b batch, room *reservation) {
	for _, e := range b.entries {
		c.agenda.plan(e)
	}
	for sleep(ctx, c.wait.next()) {
		call, cancel := context.WithTimeout(ctx, pollTimeout)
		verdicts, err := c.database.Recover(call, c.holder, b.Number)
		cancel()
		if err == nil {
			c.announce(b, verdicts)
			c.startRecovered(ctx, b, room, verdicts.Decided)
			return
		}
		if c.runs.isClosed() {
			room.release() // a drain need not wait for runs that may not exist
		}
	}
}

// startRecovered starts the runs that a claim won unbeknown to us, each only under
// a renewal that succeeded. One whose lease has lapsed is left to be marked lost.
func (c *claimer) startRecovered(ctx context.Context, b batch, room *reservation, decided []store.Decision) {
	won := slices.DeleteFunc(decided, func(d store.Decision) bool { return d.Outcome != store.Ran })
	if len(won) == 0 || room.slots == 0 {
		return
	}
	jobOf := map[store.JobID]*job{}
	for _, d := range won {
		jobOf[d.Job] = b.entries[d.Job].job
	}
	// Apart from the claim loop, so that a locked row holds up nothing else.
	c.runs.goWith(room.take(len(won)), func(room *reservation) {
		for wait := backoff(0); len(won) > 0; {
			leases := make([]store.Lease, len(won))
			for i, d := range won {
				leases[i] = jobOf[d.Job].lease(d)
			}
			request := c.keeper.Request()
			answers, err := c.database.Renew(ctx, c.holder, leases)
			won = slices.DeleteFunc(won, func(d store.Decision) bool {
				renewed, answered := answers[jobOf[d.Job].lease(d)]
				if renewed {
					c.start(ctx, request, room, jobOf[d.Job], d)
				}
				return answered
			})
			if err != nil && c.runs.isClosed() || len(won) > 0 && !sleep(ctx, wait.next()) {
				return
			}
		}
	})
}
