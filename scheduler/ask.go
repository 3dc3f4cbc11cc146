package scheduler

import (
	"time"

	"github.com/singletond/singletond/internal/store"
)

// ask is what an entry needs decided at a time, if anything. When several ticks are
// due, the older ones are asked for first and together, so that an outage of any
// length is one ledger row. Kick-offs wait for that, lest their run absorb it.
func (a *agenda) ask(e *entry, now time.Time) (ask store.Ask, needed bool) {
	ask = store.Ask{Job: e.id, Kickoffs: e.kicked}
	if e.job == nil {
		return ask, e.kicked
	}
	ask.TTL, ask.Remote, ask.Waits = e.job.LeaseTTL, e.job.remote, len(e.job.Mutexes) > 0
	if e.next.IsZero() || e.next.After(now) {
		return ask, e.kicked
	}

	table := e.job.timetable
	ask.First, ask.Last, ask.Count = e.next, e.next, 1
	following := a.nextTick(table, e.next)
	if !following.IsZero() && !following.After(now) {
		before := table.Between(e.cursor, now).Last
		if e.splitAt.After(e.next) && e.splitAt.Before(before) {
			before = e.splitAt
		}
		older := table.Between(e.cursor, before.Add(-time.Nanosecond))
		ask.Last, ask.Count, ask.Expires, ask.Kickoffs = older.Last, older.Count, older.Last, false
		return ask, true
	}

	ask.Expires = e.next.Add(e.job.CatchUp)
	if !following.IsZero() && following.Before(ask.Expires) {
		ask.Expires = following
	}
	if closes, ok := table.WindowCloses(e.next); ok && closes.Before(ask.Expires) {
		ask.Expires = closes
	}
	return ask, true
}

// settle takes in the answer to an ask. A tick is forgotten only once it has been
// seen decided: a locked row settles nothing.
func (a *agenda) settle(e *entry, ask store.Ask, answer answer, now time.Time) {
	if answer.ticksDecided {
		a.advance(e, ask.Last)
	}
	if ask.Kickoffs {
		e.kicked = false
	}
	var again, full bool
	for _, u := range answer.unsettled {
		switch u.Reason {
		case store.AlreadyDecided:
			a.advance(e, u.At)
		case store.Straddles:
			e.splitAt = u.At
		case store.NoCapacity:
			full = true
		case store.Locked, store.Early:
			again = true
		}
	}
	if again || full {
		e.kicked = e.kicked || ask.Kickoffs
	}

	switch {
	case again:
		a.wakeAt(e, now.Add(e.retry.next()))
		return
	case full && e.kicked:
		// Someone else may start a run, which is then to absorb these.
		a.park(e, now.Add(time.Second))
	case full:
		a.park(e, ask.Expires)
	default:
		a.plan(e)
	}
	e.retry = 0
}

// answer is a claim's verdicts on one ask.
type answer struct {
	ticksDecided bool
	unsettled    []store.Unsettled
}
