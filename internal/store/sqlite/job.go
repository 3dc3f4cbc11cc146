package sqlite

import (
	"time"

	"github.com/singletond/singletond/internal/store"
)

// listed holds for a job that is in the newest configuration, or in that of a
// replica that is still up.
const listed = `(NOT retired OR config IN (SELECT config FROM live_replicas))`

// job is a job's row, read and written back within one transaction.
type job struct {
	id                                     store.JobID
	name, onLost                           string
	always, followUp, pausedByFile, listed bool

	holder                  store.Holder // 0 when the lease is free
	leaseExpires            time.Time
	token, runID            int64
	remote, cancelRequested bool

	decidedThrough, endedAt, lastKickoff time.Time
	lastSuccessTick, lastSuccessAt       time.Time
	pausedUntil, restartAt               time.Time
	lastState                            store.State
	quickExits                           int
}

// withJob passes a job's row to change, and saves it if it was changed.
func (t *transaction) withJob(id store.JobID, change func(*job)) {
	j := job{id: id}
	found := t.get(store.SQL(`
		SELECT name, on_lost, always, follow_up, paused_by_file, `+listed+`,
		       coalesce(holder, 0), lease_expires, token, coalesce(run_id, 0), remote, cancel_requested,
		       decided_through, ended_at, last_kickoff, last_success_tick, last_success_at,
		       paused_until, restart_at, coalesce(last_state, ''), quick_exits
		FROM jobs WHERE id = $1`, id),
		&j.name, &j.onLost, &j.always, &j.followUp, &j.pausedByFile, &j.listed,
		&j.holder, store.Time(&j.leaseExpires), &j.token, &j.runID, &j.remote, &j.cancelRequested,
		store.Time(&j.decidedThrough), store.Time(&j.endedAt), store.Time(&j.lastKickoff),
		store.Time(&j.lastSuccessTick), store.Time(&j.lastSuccessAt),
		store.Time(&j.pausedUntil), store.Time(&j.restartAt), &j.lastState, &j.quickExits)
	if !found {
		return
	}
	before := j
	if change(&j); j == before {
		return
	}
	t.exec(`
		UPDATE jobs SET holder = nullif($2, 0), lease_expires = $3, token = $4, run_id = nullif($5, 0), remote = $6,
		       cancel_requested = $7, decided_through = $8, ended_at = $9, last_kickoff = $10, last_success_tick = $11,
		       last_success_at = $12, paused_until = $13, restart_at = $14, last_state = nullif($15, ''), quick_exits = $16
		WHERE id = $1`,
		id, j.holder, j.leaseExpires, j.token, j.runID, j.remote,
		j.cancelRequested, j.decidedThrough, j.endedAt, j.lastKickoff, j.lastSuccessTick,
		j.lastSuccessAt, j.pausedUntil, j.restartAt, j.lastState, j.quickExits)
}

// kickOff writes a pending ledger row.
func (t *transaction) kickOff(id store.JobID, source store.Source, forTick time.Time) {
	t.exec(`INSERT INTO ledger (job_id, at, source, outcome, for_tick) VALUES ($1, $2, $3, 'pending', $4)`,
		id, t.now, source, forTick)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
