package scheduler

import (
	"context"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/tether"
)

const (
	// A claim is kept to what can be started at once. Otherwise the first replica
	// awake would take all of midnight, and a long reply could stall with rows locked.
	asksPerClaim   = 512
	spawnsPerClaim = 64
	// spawnPatience is the longest that slow process creation delays other ticks.
	spawnPatience = 250 * time.Millisecond

	claimTimeout = 5 * time.Second
)

// claimer is the loop that wins ticks. One claim is in flight at a time.
type claimer struct {
	*replica
	agenda agenda
	number int64
	wait   backoff
}

func newClaimer(r *replica) *claimer {
	return &claimer{replica: r, agenda: agenda{entries: map[store.JobID]*entry{}}}
}

// batch is a claim with the entries that it speaks for.
type batch struct {
	store.Claim
	entries map[store.JobID]*entry
	// full is set if more may be due.
	full bool
}

func (c *claimer) loop(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var room signal
		if len(c.agenda.parked) > 0 {
			room = c.runs.freed
		}
		select {
		case enrolled := <-c.enrolled:
			c.agenda.adopt(enrolled)
			c.runs.stopOutdatedResidents(enrolled.roster)
		case news := <-c.news:
			c.agenda.hear(news)
		case <-room:
		case <-timer.C:
			if rest := c.untilNextWake(); rest <= timerSlack {
				sleepExactly(rest)
			}
		case <-ctx.Done():
			return
		}

		c.agenda.unpark(min(c.runs.room(), asksPerClaim))
		b := c.gather(c.clock.now())
		if c.rush.Store(b.full); len(b.Asks) > 0 {
			c.claim(ctx, b)
			c.runs.awaitSpawns(spawnsPerClaim/4, spawnPatience)
		} else {
			c.health.report(ctx, claiming, nil)
		}
		timer.Reset(c.untilNextWake() - timerSlack)
	}
}

func (c *claimer) untilNextWake() time.Duration {
	if len(c.agenda.parked) > 0 && c.runs.room() > 0 {
		return 0
	}
	if first := c.agenda.first(); first != nil {
		return min(max(first.wake.Sub(c.clock.now()), 0), time.Second)
	}
	return time.Second
}

// gather takes the entries that are due off the agenda, as many as one claim holds.
func (c *claimer) gather(now time.Time) batch {
	var b batch
	for spawns := 0; !b.full; {
		e := c.agenda.first()
		if e == nil || e.wake.After(now) {
			break
		}
		c.agenda.remove(e)
		ask, needed := c.agenda.ask(e, now)
		if !needed {
			c.agenda.plan(e)
			continue
		}
		if b.entries == nil {
			b.entries = map[store.JobID]*entry{}
		}
		b.Asks, b.entries[e.id] = append(b.Asks, ask), e
		if e.job != nil && e.job.spawnsAtOnce && ask.Count <= 1 {
			spawns++
		}
		b.full = len(b.Asks) == asksPerClaim || spawns == spawnsPerClaim
	}
	return b
}

func (c *claimer) claim(ctx context.Context, b batch) {
	c.number++
	room := c.runs.reserve(len(b.Asks))
	defer room.release()
	b.Holder, b.Replica, b.Number, b.Capacity = c.holder, c.options.Replica, c.number, room.slots

	call, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	request, sent := c.keeper.Request(), tether.Now()
	verdicts, err := c.database.Claim(call, b.Claim)
	if !c.health.report(ctx, claiming, err) {
		c.recoverClaim(ctx, b, room)
		return
	}
	c.wait = 0
	c.clock.observe(sent, tether.Now(), verdicts.Now)

	c.announce(b, verdicts)
	for _, d := range verdicts.Decided {
		if d.Outcome == store.Ran {
			c.start(ctx, request, room, b.entries[d.Job].job, d)
		}
	}
	c.settle(b, verdicts)
}

// announce reports what a claim decided. No other replica will.
func (c *claimer) announce(b batch, verdicts store.Verdicts) {
	for _, d := range verdicts.Lost {
		c.emit(Event{
			Kind: RunEnded, Job: b.entries[d.Job].name, RunID: d.RunID, Tick: d.Tick, Token: d.Token,
			State: Lost, Absorbed: d.Absorbed, Err: errVanished,
		})
	}
	for _, d := range verdicts.Decided {
		c.emit(Event{
			Kind: TickDecided, Job: b.entries[d.Job].name, RunID: d.RunID, Tick: d.At, Token: d.Token,
			Source: string(d.Source), Outcome: Outcome(d.Outcome), Count: d.Count, Absorbed: d.Absorbed,
		})
	}
}

func (c *claimer) settle(b batch, verdicts store.Verdicts) {
	answers := make(map[store.JobID]answer, len(b.Asks))
	for _, d := range verdicts.Decided {
		if d.Source == store.SourceSchedule {
			answers[d.Job] = answer{ticksDecided: true}
		}
	}
	for _, u := range verdicts.Unsettled {
		a := answers[u.Job]
		a.unsettled = append(a.unsettled, u)
		answers[u.Job] = a
	}
	for _, ask := range b.Asks {
		c.agenda.settle(b.entries[ask.Job], ask, answers[ask.Job], verdicts.Now)
	}
}
