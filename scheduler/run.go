package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/singletond/singletond/internal/runscope"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/lease"
)

// run is a tick that this replica won, from its start until its result is recorded.
type run struct {
	*replica
	job      *job
	decision store.Decision
	lease    store.Lease
	cancel   context.CancelCauseFunc
	// stopRenewing is called once the result is recorded, or given up.
	stopRenewing func()
	hasSlot      bool

	scope  runscope.Scope
	output output
	info   jobs.Run

	began  time.Time
	lasted time.Duration
	result store.Result
	err    error
}

func (j *job) lease(d store.Decision) store.Lease {
	return store.Lease{Job: d.Job, RunID: d.RunID, Token: d.Token, TTL: j.LeaseTTL}
}

// start begins a run in one of room's slots, under a lease that request won.
func (r *replica) start(ctx context.Context, request lease.Request[store.Lease], room *reservation, j *job, d store.Decision) {
	room.take(1)
	n := &run{replica: r, job: j, decision: d, lease: j.lease(d), hasSlot: true, began: time.Now()}
	n.output.run = n
	n.info = jobs.Run{
		Job: j.Name, ID: d.RunID, Replica: r.options.Replica, Attempt: 1, Token: d.Token,
		Tick: d.Tick, LastSuccess: d.LastSuccess,
	}
	n.info.Stdout, n.info.Stderr = n.output.writers()
	n.scope = runscope.Scope{
		Remote: j.remote, LeaseTTL: j.LeaseTTL, StopGrace: j.StopGrace, Database: r.database.PostgresURL(),
		Started: func() {}, Warn: n.warn,
	}
	if j.spawnsAtOnce {
		n.scope.Started = r.runs.expectSpawn()
	}
	if j.sealed {
		n.scope.Seal = func() string { return store.Seal(r.holder, n.lease, n.info.Attempt) }
	}

	// A run ends only for its own reasons, so it takes no cancellation from ctx.
	ctx, n.cancel = context.WithCancelCause(runscope.With(context.WithoutCancel(ctx), &n.scope))
	ctx, n.stopRenewing = request.Keep(ctx, n.lease, j.LeaseTTL)
	r.runs.add(n)
	go func() {
		defer r.runs.busy.Done()
		n.perform(ctx)
	}()
}

func (n *run) perform(ctx context.Context) {
	held := make([]*lease.Lease, 0, len(n.job.Mutexes))
	ctx, err := n.takeMutexes(ctx, &held)
	state := stateOf(ctx, err)
	if errors.Is(err, lease.ErrHeld) {
		state = store.Blocked
	}
	if err == nil {
		started := n.event(RunStarted)
		started.Elapsed = max(n.clock.now().Sub(n.decision.At), 0)
		n.emit(started)
		state, err = n.attempts(ctx)
	}
	n.conclude(state, err)

	n.scope.Started()
	for _, mutex := range slices.Backward(held) {
		if err := mutex.Release(); err != nil && !errors.Is(err, lease.ErrLost) {
			n.warn("a mutex could not be released at once: " + err.Error())
		}
	}
	if n.hasSlot {
		n.runs.freeSlot()
	}
	n.runs.remove(n)
	n.output.close()
	n.results.submit(n)
}

// takeMutexes returns a context that also ends if any of them is lost. The run has
// no slot while it waits, so waiting runs cannot crowd out the holder.
func (n *run) takeMutexes(ctx context.Context, held *[]*lease.Lease) (context.Context, error) {
	if len(n.job.Mutexes) == 0 {
		return ctx, nil
	}
	n.runs.freeSlot()
	n.hasSlot = false
	n.scope.Label = fmt.Sprintf("%s (run %d on %s)", n.job.Name, n.lease.RunID, n.options.Replica)
	n.info.MutexTokens = map[string]int64{}
	began := time.Now()
	for _, mutex := range n.job.Mutexes {
		wait := lease.Forever
		if n.job.MutexWait > 0 {
			wait = max(n.job.MutexWait-time.Since(began), 0)
		}
		stick, err := n.mutexes.Acquire(ctx, mutex, wait)
		if err != nil {
			return ctx, err
		}
		*held = append(*held, stick)
		ctx, n.info.MutexTokens[mutex.Name] = stick.Context(), stick.Token() //nolint:fatcontext // each nests in the last
	}
	select {
	case n.runs.slots <- struct{}{}:
		n.hasSlot = true
		return ctx, n.beginAttempt(ctx, 1)
	case <-ctx.Done():
		return ctx, context.Cause(ctx)
	}
}

const longestError = 2000

func (n *run) conclude(state store.State, err error) {
	n.err, n.lasted = err, time.Since(n.began)
	n.result = store.Result{
		Lease: n.lease, State: state, Ended: n.clock.now(), Attempts: n.info.Attempt, ExitCode: n.scope.ExitCode,
	}
	if err != nil {
		text := err.Error()
		n.result.Error = store.Storable(text[:min(len(text), longestError)])
	}
}

// recorded reports the run's end as the ledger has it, which for a sql job whose
// commit went unanswered can be better than this replica thought.
func (n *run) recorded(r store.Recorded) {
	n.stopRenewing()
	n.cancel(nil)
	if r.Swept { // and reported by the replica that marked it
		n.warn(fmt.Sprintf("the run was marked lost before its result arrived; it now stands as %s", r.State))
		return
	}
	ended := n.event(RunEnded)
	ended.State, ended.Absorbed, ended.ExitCode, ended.Text = State(r.State), r.Absorbed, n.result.ExitCode, n.output.text()
	ended.Elapsed = n.lasted
	if ended.Err = n.err; r.State == store.Succeeded {
		ended.Err, ended.Recovered = nil, n.decision.Previous.Failure()
	}
	n.emit(ended)
}

func (n *run) event(kind EventKind) Event {
	return Event{
		Kind: kind, Job: n.job.Name, RunID: n.lease.RunID, Tick: n.decision.Tick, Token: n.lease.Token,
		Source: string(n.decision.Source), Attempt: n.info.Attempt,
	}
}

func (n *run) warn(message string) {
	n.emit(Event{Kind: Warning, Job: n.job.Name, RunID: n.lease.RunID, Text: message})
}
