package sqlite

import (
	"time"

	"github.com/singletond/singletond/internal/store"
)

// These are the rules that PostgreSQL has in its claim function. The conformance
// suite holds both to the same answers.

// judgeTicks gives the outcome of an ask's ticks, or else why they have none yet.
func (j *job) judgeTicks(ask store.Ask, now time.Time) (store.Outcome, store.Unsettled) {
	unsettled := func(reason store.Reason, at time.Time) (store.Outcome, store.Unsettled) {
		return store.Pending, store.Unsettled{Job: j.id, Reason: reason, At: at}
	}
	switch {
	case !ask.First.After(j.decidedThrough):
		return unsettled(store.AlreadyDecided, j.decidedThrough)
	case ask.Last.After(now):
		return unsettled(store.Early, time.Time{})
	case j.pausedByFile || ask.Last.Before(j.pausedUntil):
		return store.Paused, store.Unsettled{}
	case ask.First.Before(j.pausedUntil):
		return unsettled(store.Straddles, j.pausedUntil)
	case j.holder != 0 || ask.Last.Before(j.endedAt):
		return store.Absorbed, store.Unsettled{}
	case ask.First.Before(j.endedAt):
		return unsettled(store.Straddles, j.endedAt)
	case ask.Count > 1 || !now.Before(ask.Expires):
		return store.Missed, store.Unsettled{}
	default:
		return store.Ran, store.Unsettled{}
	}
}

// judgeKickoff gives the outcome of a kick-off, which is never missed. A lost run
// may have died long before its recorded end, so it absorbs none in hindsight.
func (j *job) judgeKickoff(at time.Time) store.Outcome {
	switch {
	case j.pausedByFile || at.Before(j.pausedUntil):
		return store.Paused
	case j.holder != 0 || (at.Before(j.endedAt) && j.lastState != store.Lost):
		return store.Absorbed
	default:
		return store.Ran
	}
}

func (j *job) dueToRestart(now time.Time) bool {
	return j.always && j.holder == 0 && !j.pausedByFile && !later(j.pausedUntil, j.restartAt).After(now)
}

// backOff delays the restart of an @always job that keeps exiting: from half a
// second, doubling up to a minute.
func (j *job) backOff(state store.State, lasted time.Duration, now time.Time) {
	j.restartAt = time.Time{}
	if !j.always || state == store.Cancelled || lasted >= 10*time.Second {
		j.quickExits = 0
		return
	}
	if state != store.Lost {
		j.restartAt = now.Add(min(time.Second/2<<j.quickExits, time.Minute))
	}
	j.quickExits = min(j.quickExits+1, 10)
}
