package scheduler

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/lease"
)

var (
	errTimedOut = errors.New("timed out")
	errVanished = errors.New("its replica vanished")
)

// Retries back off no further than this, unless the job's own delay is longer.
const longestRetryDelay = time.Hour

// attempts does the work until it succeeds, is stopped or has no retries left.
func (n *run) attempts(ctx context.Context) (store.State, error) {
	for delay := n.job.RetryDelay; ; delay = max(min(2*delay, longestRetryDelay), n.job.RetryDelay) {
		state, err := n.attempt(ctx)
		if state != store.Failed && state != store.TimedOut || n.info.Attempt > n.job.Retries {
			return state, err
		}
		failed := n.event(AttemptFailed)
		failed.State, failed.Err, failed.ExitCode, failed.Elapsed = State(state), err, n.scope.ExitCode, delay
		n.emit(failed)

		sleep(ctx, delay)
		if err := n.beginAttempt(ctx, n.info.Attempt+1); err != nil {
			return stateOf(ctx, err), err
		}
		n.info.Attempt++
	}
}

// beginAttempt waits until the ledger shows the attempt. That also finds out a sql
// job whose last attempt committed after all.
func (n *run) beginAttempt(ctx context.Context, attempt int) error {
	for wait := backoff(0); ctx.Err() == nil; sleep(ctx, wait.next()) {
		call, cancel := context.WithTimeout(ctx, pollTimeout)
		open, err := n.database.BeginAttempt(call, n.lease, attempt)
		cancel()
		if err == nil && open {
			return nil
		}
		if err == nil {
			return lease.ErrLost
		}
	}
	return context.Cause(ctx)
}

func (n *run) attempt(ctx context.Context) (store.State, error) {
	if n.job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, n.job.Timeout, fmt.Errorf("%w after %s", errTimedOut, n.job.Timeout))
		defer cancel()
	}
	n.scope.ExitCode = nil
	err := context.Cause(ctx)
	if err == nil {
		err = n.work(ctx)
		n.output.endLines()
	}
	if cause := context.Cause(ctx); cause != nil && (err != nil || n.job.foreign) && !errors.Is(err, cause) {
		err = because(cause, err)
	}
	return stateOf(ctx, err), err
}

// because puts why the work was stopped before what it said on stopping.
func because(cause, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return cause
	}
	return fmt.Errorf("%w: %w", cause, err)
}

// work turns a panic into a failure: it must not take the other runs with it.
func (n *run) work(ctx context.Context) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			_, _ = n.info.Stderr.Write(debug.Stack())
		}
	}()
	return n.job.Work.Do(ctx, n.info)
}

// stateOf names the end of work that ran under ctx and returned err.
func stateOf(ctx context.Context, err error) store.State {
	cause := context.Cause(ctx)
	switch {
	case err == nil:
		return store.Succeeded
	case errors.Is(cause, errTimedOut):
		return store.TimedOut
	case errors.Is(cause, lease.ErrLost), cause == nil && errors.Is(err, lease.ErrLost):
		return store.Lost
	case cause != nil:
		return store.Cancelled
	default:
		return store.Failed
	}
}
