package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// claim is a store.Claim being decided.
type claim struct {
	*transaction
	store.Claim
	verdicts     store.Verdicts
	kickoffsLeft int
}

// Claim implements store.Protocol.
func (b *Backend) Claim(ctx context.Context, request store.Claim) (store.Verdicts, error) {
	c := claim{Claim: request, kickoffsLeft: store.KickoffsPerClaim}
	err := b.transact(ctx, func(t *transaction) {
		c.transaction = t
		var latest int64
		if !t.get(store.SQL(`SELECT claim FROM receipts WHERE holder = $1`, c.Holder), &latest) || latest >= c.Number {
			t.fail(fmt.Errorf("claim %d has been withdrawn", c.Number))
			return
		}
		for _, ask := range c.Asks {
			t.withJob(ask.Job, func(j *job) { c.decide(j, ask) })
		}
		if len(c.verdicts.Decided)+len(c.verdicts.Lost) > 0 {
			receipt, err := json.Marshal(store.Verdicts{Decided: c.verdicts.Decided, Lost: c.verdicts.Lost})
			t.fail(err)
			t.exec(`UPDATE receipts SET claim = $2, verdicts = $3 WHERE holder = $1`, c.Holder, c.Number, string(receipt))
		}
	})
	if err != nil {
		return store.Verdicts{}, err
	}
	c.verdicts.Now = now()
	return c.verdicts, nil
}

// Recover implements store.Protocol.
func (b *Backend) Recover(ctx context.Context, holder store.Holder, number int64) (store.Verdicts, error) {
	var verdicts store.Verdicts
	err := b.transact(ctx, func(t *transaction) {
		t.exec(`UPDATE receipts SET claim = $2, verdicts = '{}' WHERE holder = $1 AND claim < $2`, holder, number)
		var receipt []byte
		if t.get(store.SQL(`SELECT verdicts FROM receipts WHERE holder = $1 AND claim = $2`, holder, number), &receipt) {
			t.fail(json.Unmarshal(receipt, &verdicts))
		}
	})
	if err != nil {
		return store.Verdicts{}, err
	}
	verdicts.Now = now()
	return verdicts, nil
}

func (c *claim) decide(j *job, ask store.Ask) {
	if j.holder != 0 && !j.leaseExpires.After(c.now) {
		c.verdicts.Lost = append(c.verdicts.Lost, c.sweep(j))
	}
	if ask.Count > 0 {
		c.decideTicks(j, ask)
	}
	if ask.Kickoffs {
		c.decideKickoffs(j, ask)
	}
}

func (c *claim) decideTicks(j *job, ask store.Ask) {
	outcome, unsettled := j.judgeTicks(ask, c.now)
	switch {
	case outcome == store.Pending:
		c.verdicts.Unsettled = append(c.verdicts.Unsettled, unsettled)
	case outcome == store.Ran && c.Capacity == 0:
		c.leave(j, store.NoCapacity)
	default:
		var id int64
		c.get(store.SQL(`INSERT INTO ledger (job_id, at, last_at, count, source, outcome)
			VALUES ($1, $2, nullif($3, $2), $4, 'schedule', $5) RETURNING id`,
			j.id, ask.First, ask.Last, ask.Count, outcome), &id)
		j.decidedThrough = ask.Last
		c.settle(j, ask, id, store.Decision{
			At: ask.First, Tick: ask.First, Source: store.SourceSchedule, Outcome: outcome, Count: ask.Count,
		})
	}
}

func (c *claim) decideKickoffs(j *job, ask store.Ask) {
	notMine := ask.TTL == 0
	if notMine && j.listed {
		return
	}
	waiting := c.pending(j)
	if len(waiting) == 0 && !notMine && c.Capacity > 0 && c.kickoffsLeft > 0 && j.dueToRestart(c.now) {
		c.kickOff(j.id, store.SourceAlways, time.Time{})
		waiting = c.pending(j)
	}
	for _, k := range waiting {
		k.Outcome = j.judgeKickoff(k.At)
		switch {
		case notMine: // it is nobody's, so they are held like those of a paused job
			k.Outcome = store.Paused
		case k.Outcome == store.Absorbed:
			j.lastKickoff = later(j.lastKickoff, k.At)
		case k.Outcome == store.Ran && c.Capacity == 0:
			c.leave(j, store.NoCapacity)
			return
		}
		c.settle(j, ask, k.id, k.Decision)
		c.kickoffsLeft--
	}
	if c.kickoffsLeft == 0 {
		c.leave(j, store.Locked) // there may be more: ask again
	}
}

type kickoff struct {
	id int64
	store.Decision
}

func (c *claim) pending(j *job) (waiting []kickoff) {
	c.each(store.SQL(`SELECT id, at, coalesce(for_tick, at), source FROM ledger
		WHERE job_id = $1 AND outcome = 'pending' AND outcome <> 'ran' ORDER BY at, id LIMIT $2`, j.id, c.kickoffsLeft),
		func(row store.Row) error {
			k := kickoff{Decision: store.Decision{Count: 1}}
			err := row.Scan(&k.id, store.Time(&k.At), store.Time(&k.Tick), &k.Source)
			waiting = append(waiting, k)
			return err
		})
	return waiting
}

func (c *claim) leave(j *job, reason store.Reason) {
	c.verdicts.Unsettled = append(c.verdicts.Unsettled, store.Unsettled{Job: j.id, Reason: reason})
}

// settle gives a ledger row its outcome, with all that follows from it.
func (c *claim) settle(j *job, ask store.Ask, id int64, d store.Decision) {
	d.Job, d.LastSuccess, d.Previous = j.id, j.lastSuccessTick, j.lastState
	if d.Outcome == store.Ran {
		c.Capacity--
		j.token++
		j.holder, j.runID, j.leaseExpires = c.Holder, id, c.now.Add(ask.TTL)
		j.remote, j.cancelRequested = ask.Remote, false
		d.RunID, d.Token = id, j.token
		c.exec(`UPDATE ledger SET token = $2, attempts = 1, state = iif($3, 'waiting', 'running') WHERE id = $1`,
			id, j.token, ask.Waits)
	} else {
		c.exec(`UPDATE jobs SET absorbed_ticks = absorbed_ticks + $3 * ($2 = 'absorbed'),
			paused_ticks = paused_ticks + $3 * ($2 = 'paused'), missed_ticks = missed_ticks + $3 * ($2 = 'missed'),
			missed_at = iif($2 = 'missed', $4, missed_at) WHERE id = $1`, j.id, d.Outcome, d.Count, c.now)
	}
	if d.Outcome == store.Absorbed {
		d.RunID = j.runID
		c.get(store.SQL(`UPDATE ledger SET absorbed = absorbed + $2 WHERE id = $1 RETURNING absorbed`,
			j.runID, d.Count), &d.Absorbed)
		// The run ended believing that it had absorbed nothing.
		if j.followUp && j.holder == 0 && d.Absorbed == d.Count {
			c.kickOff(j.id, store.SourceFollowUp, time.Time{})
		}
	}
	c.exec(`UPDATE ledger SET outcome = $2, replica = $3, decided_at = $4, run_id = nullif($5, 0), absorbed = $6 WHERE id = $1`,
		id, d.Outcome, c.Replica, c.now, d.RunID, d.Absorbed)
	c.verdicts.Decided = append(c.verdicts.Decided, d)
}
