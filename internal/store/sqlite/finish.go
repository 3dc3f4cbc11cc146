package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// run is the ledger row of a tick that ran.
type run struct {
	id, token, absorbed            int64
	at, forTick, started, finished time.Time
	source                         store.Source
	state                          store.State
	attempts                       int
	swept                          bool
}

func (r *run) tick() time.Time {
	if r.forTick.IsZero() {
		return r.at
	}
	return r.forTick
}

func (r *run) backfill() bool { return !r.forTick.IsZero() && r.source != store.SourceRetry }

func (t *transaction) loadRun(j *job, id, token int64) (r run, found bool) {
	r.id, r.token = id, token
	found = t.get(store.SQL(`
		SELECT at, for_tick, decided_at, finished_at, source, state, attempts, absorbed, swept IS NOT NULL
		FROM ledger WHERE id = $1 AND token = $2 AND job_id = $3`, id, token, j.id),
		store.Time(&r.at), store.Time(&r.forTick), store.Time(&r.started), store.Time(&r.finished),
		&r.source, &r.state, &r.attempts, &r.absorbed, &r.swept)
	return r, found
}

// Finish implements store.Protocol.
func (b *Backend) Finish(ctx context.Context, holder store.Holder, results []store.Result) ([]store.Recorded, error) {
	recorded := make([]store.Recorded, len(results))
	err := b.transact(ctx, func(t *transaction) {
		for i, result := range results {
			recorded[i] = store.Recorded{RunID: result.RunID, State: store.Lost}
			t.withJob(result.Job, func(j *job) {
				r, found := t.loadRun(j, result.RunID, result.Token)
				switch {
				case !found, !r.state.Final() && j.holder != holder:
					return
				case !r.state.Final():
					t.record(j, &r, result)
					t.free(j, &r)
				case r.swept && r.state == store.Lost && result.State != store.Lost:
					result.Ended = earlier(result.Ended, r.finished)
					t.record(j, &r, result)
				}
				recorded[i] = store.Recorded{RunID: r.id, State: r.state, Absorbed: r.absorbed, Swept: r.swept}
			})
		}
	})
	if err != nil {
		return nil, err
	}
	return recorded, nil
}

// sweep marks the run of an expired lease lost.
func (t *transaction) sweep(j *job) store.Decision {
	r, _ := t.loadRun(j, j.runID, j.token) // a run in progress is never pruned
	r.swept = true
	t.record(j, &r, store.Result{State: store.Lost, Ended: j.leaseExpires, Attempts: r.attempts, Error: "its replica vanished"})
	t.free(j, &r)
	return store.Decision{
		Job: j.id, At: r.at, Tick: r.tick(), Source: r.source, Outcome: store.Ran, Count: 1,
		RunID: r.id, Token: r.token, Absorbed: r.absorbed,
	}
}

// record writes a run's result and, after a success, kicks off its followers.
func (t *transaction) record(j *job, r *run, result store.Result) {
	r.state, r.finished = result.State, later(r.started, earlier(result.Ended, t.now))
	t.exec(`UPDATE ledger SET state = $2, finished_at = $3, attempts = $4, exit_code = $5,
		error = nullif($6, ''), swept = nullif($7, FALSE) WHERE id = $1`,
		r.id, r.state, r.finished, result.Attempts, result.ExitCode, result.Error, r.swept)
	if j.runID == r.id {
		j.lastState = r.state
	}
	if r.state != store.Succeeded {
		return
	}
	t.exec(`UPDATE jobs SET longest_success = $2 WHERE id = $1 AND longest_success < $2`, j.id, int64(r.finished.Sub(r.started).Seconds()))
	j.lastSuccessAt = later(j.lastSuccessAt, r.finished)
	if !r.backfill() {
		j.lastSuccessTick = later(j.lastSuccessTick, r.tick())
	}
	t.exec(`INSERT INTO ledger (job_id, at, source, outcome)
		SELECT id, $2, 'after', 'pending' FROM followers JOIN jobs ON id = job_id WHERE upstream = $1 AND `+listed,
		j.name, t.now)
}

// free ends the lease of a run that has ended, and applies on_lost and follow_up.
func (t *transaction) free(j *job, r *run) {
	j.holder, j.leaseExpires, j.endedAt = 0, time.Time{}, r.finished
	j.backOff(r.state, r.finished.Sub(r.started), t.now)
	if r.state.Failure() {
		t.exec(`UPDATE jobs SET failed_runs = failed_runs + 1, lost_at = iif($2 = 'lost', $3, lost_at) WHERE id = $1`, j.id, r.state, t.now)
	}
	switch {
	case r.state == store.Lost && j.onLost == "hold":
		reason := fmt.Sprintf("run %d was lost", r.id)
		j.pausedUntil = store.Indefinitely
		t.exec(`UPDATE jobs SET pause_reason = $2 WHERE id = $1`, j.id, reason)
		t.exec(`INSERT INTO audit (at, actor, action, job, detail) VALUES ($1, 'on_lost', 'pause', $2, $3)`,
			t.now, j.name, reason)
	case r.state == store.Lost && j.onLost == "retry" && r.backfill():
		t.kickOff(j.id, r.source, r.tick()) // its source is what marks it as a backfill
	case r.state == store.Lost && j.onLost == "retry":
		t.kickOff(j.id, store.SourceRetry, r.tick())
	case j.always:
	// A kick-off absorbed after the true end was never seen by the run.
	case j.followUp && r.absorbed > 0, j.lastKickoff.After(r.finished):
		t.kickOff(j.id, store.SourceFollowUp, time.Time{})
	}
}
