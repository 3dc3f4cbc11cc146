package scheduler

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/testenv"
	"github.com/singletond/singletond/jobs"
)

// However time jumps and whatever the database answers, a replica asks for every
// tick in order, forgets none that it has not seen decided, and offers only the
// newest to be run.
func TestAsksCoverEveryTickOnce(t *testing.T) {
	const step = 10 * time.Second
	jobsNow, err := newRoster([]jobs.Job{{Name: "job", Schedules: []string{"@every 10s"}, Work: jobs.Command{Line: "true"}}}, time.Minute, "")
	testenv.Must(t, err)
	for seed := range uint64(200) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Unix(1_800_000_000, 0).UTC()
		decided := now
		var a agenda
		a.adopt(enrolment{jobsNow, map[string]store.Registered{"job": {Name: "job", Job: 1, Cursor: now}}})
		for range 100 {
			now = now.Add(time.Duration(random.Int64N(int64([]time.Duration{time.Second, step, time.Hour}[random.IntN(3)]))))
			e := a.entries[1]
			ask, needed := a.ask(e, now)
			if due := !decided.Add(step).After(now); needed != due {
				t.Fatalf("seed %d: a tick is due: %t; one is asked for: %t", seed, due, needed)
			} else if !due {
				continue
			}
			newest := now.Sub(ask.Last) < step
			if !ask.First.Equal(decided.Add(step)) || ask.Last.Sub(ask.First) != time.Duration(ask.Count-1)*step ||
				ask.Last.After(now) || ask.Expires.After(now) != newest || newest && ask.Count > 1 {
				t.Fatalf("seed %d: at %s, with ticks decided through %s, it asks %+v", seed, now, decided, ask)
			}
			reason, at := []store.Reason{"", "", store.Locked, store.NoCapacity, store.AlreadyDecided, store.Straddles}[random.IntN(6)], ask.First
			reply := answer{unsettled: []store.Unsettled{{Reason: reason, At: at.Add(time.Second)}}}
			switch reason {
			case "":
				reply, decided = answer{ticksDecided: true}, ask.Last
			case store.AlreadyDecided:
				reply.unsettled[0].At, decided = at, at
			default:
			}
			a.settle(e, ask, reply, now)
		}
	}
}
