package storetest

import (
	"sync"
	"time"

	"github.com/singletond/singletond/internal/store"
)

var tickCases = map[string]func(*fixture){
	"a late replica does not run a short job again": func(f *fixture) {
		a, b := f.pair()
		at := f.now()
		a.finish(a.decide(a.tick(at), store.Ran)[0], store.Succeeded)
		equal(f, "decided through", b.refused(1, b.tick(at), store.AlreadyDecided).At, at)
		equal(f, "ledger rows", len(f.history(store.HistoryFilter{})), 1)
	},

	"racing replicas decide a tick once": func(f *fixture) {
		var racers []*client
		for range 5 {
			own := &fixture{T: f.T, Store: open(f.T, f.url)}
			racers = append(racers, own.join("racer", "v1", store.Definition{Name: "job"}))
		}
		const ticks = 20
		for range ticks {
			at := f.now()
			var race sync.WaitGroup
			for _, c := range racers {
				race.Go(func() {
					if _, err := c.Claim(f.Context(), c.request(1, c.tick(at))); err != nil {
						f.Error(err)
					}
				})
			}
			race.Wait()
		}
		equal(f, "runs", len(f.history(store.HistoryFilter{Outcome: store.Ran})), 1)
		equal(f, "absorbed", len(f.history(store.HistoryFilter{Outcome: store.Absorbed})), ticks-1)
	},

	"a tick is not due before the database says so": func(f *fixture) {
		a, _ := f.pair()
		a.refused(1, a.tick(f.now().Add(time.Minute)), store.Early)
	},

	"a run absorbs its ticks and the next one runs": func(f *fixture) {
		a, b := f.pair()
		first := a.start()
		for n := int64(1); n <= 16; n++ {
			d := b.decide(b.tick(f.now()), store.Absorbed)[0]
			equal(f, "absorbing run", d.RunID, first.RunID)
			equal(f, "absorbed so far", d.Absorbed, n)
		}
		equal(f, "absorbed", a.finish(first, store.Succeeded).Absorbed, 16)
		second := b.start()
		equal(f, "token", second.Token, first.Token+1)
		equal(f, "last success", second.LastSuccess, first.Tick)
		equal(f, "previous state", second.Previous, store.Succeeded)
	},

	"a tick decided late is absorbed by the run it fell in": func(f *fixture) {
		a, b := f.pair()
		run := a.start()
		during := f.now()
		a.finish(run, store.Succeeded)
		equal(f, "absorbing run", b.decide(b.tick(during), store.Absorbed)[0].RunID, run.RunID)
	},

	"a tick after the true end runs, though the result came later": func(f *fixture) {
		a, b := f.pair()
		run := a.start()
		ended, after := f.now(), f.now()
		a.finishAt(run, store.Succeeded, ended)
		equal(f, "end", *f.runOf(run).FinishedAt, ended)
		b.decide(b.tick(after), store.Ran)
	},

	"a tick past its time is missed": func(f *fixture) {
		a, _ := f.pair()
		ask := a.tick(f.now())
		ask.Expires = f.now()
		a.decide(ask, store.Missed)
	},

	"an outage is one row": func(f *fixture) {
		a, _ := f.pair()
		last := f.now()
		a.decide(a.stretch(last.Add(-30*24*time.Hour), last, 2_592_001), store.Missed)
		entries := f.history(store.HistoryFilter{})
		equal(f, "rows", len(entries), 1)
		equal(f, "count", entries[0].Count, 2_592_001)
		equal(f, "last tick", entries[0].LastAt, last)
		a.start()
	},

	"a stretch is split at the end of a run and of a pause": func(f *fixture) {
		a, _ := f.pair()
		run := a.start()
		during, ended := f.now(), f.now()
		a.finishAt(run, store.Succeeded, ended)
		equal(f, "split", a.refused(1, a.stretch(during, f.now(), 2), store.Straddles).At, ended)

		f.must(f.Pause(f.Context(), "test", "job", "", time.Time{}))
		paused := f.now()
		_, err := f.Resume(f.Context(), "test", "job")
		f.must(err)
		resumed := f.now()
		split := a.refused(1, a.stretch(paused, resumed, 2), store.Straddles).At
		equal(f, "split within the pause", split.After(paused) && split.Before(resumed), true)
		a.decide(a.tick(paused), store.Paused)
		a.decide(a.tick(resumed), store.Ran)
	},

	"paused comes before absorbed": func(f *fixture) {
		a, _ := f.pair()
		a.start()
		f.must(f.Pause(f.Context(), "test", "job", "audit", time.Time{}))
		a.decide(a.tick(f.now()), store.Paused)
	},

	"a full replica leaves a tick to others but still absorbs": func(f *fixture) {
		a, b := f.pair()
		at := f.now()
		a.refused(0, a.tick(at), store.NoCapacity)
		b.decide(b.tick(at), store.Ran)
		equal(f, "outcome", a.claim(0, a.tick(f.now())).Decided[0].Outcome, store.Absorbed)
	},

	"a claim starts no more than its capacity": func(f *fixture) {
		a, _ := f.pair(store.Definition{Name: "job"}, store.Definition{Name: "second"}, store.Definition{Name: "third"})
		first, second := a.tick(f.now()), a.tick(f.now())
		second.Job = a.jobs["second"].Job
		f.trigger(store.Kickoff{Job: "third"})
		verdicts := a.claim(1, first, second, a.look("third"))
		equal(f, "decided", len(verdicts.Decided), 1)
		equal(f, "left", len(verdicts.Unsettled), 2)
	},

	"a claim whose reply was lost is recovered whole": func(f *fixture) {
		a, b := f.pair(store.Definition{Name: "job"}, store.Definition{Name: "kicked"})
		lost := b.startExpired()
		f.trigger(store.Kickoff{Job: "kicked"})
		f.trigger(store.Kickoff{Job: "kicked"})
		sent := a.claim(2, a.tick(f.now()), a.look("kicked"))
		equal(f, "decided", len(sent.Decided), 3)
		for range 2 {
			recovered, err := a.Recover(f.Context(), a.Holder, a.claims)
			f.must(err)
			equal(f, "recovered", len(recovered.Decided), 3)
			for i := range sent.Decided {
				equal(f, "decision", recovered.Decided[i], sent.Decided[i])
			}
			equal(f, "lost run", recovered.Lost[0].RunID, lost.RunID)
		}
	},

	"a claim that arrives after it was given up does nothing": func(f *fixture) {
		a, _ := f.pair()
		a.finish(a.start(), store.Succeeded)
		late := a.request(1, a.tick(f.now()))
		recovered, err := a.Recover(f.Context(), a.Holder, late.Number)
		f.must(err)
		equal(f, "recovered", len(recovered.Decided), 0)
		_, err = a.Claim(f.Context(), late)
		equal(f, "refused", err != nil, true)
		a.decide(late.Asks[0], store.Ran)
	},
}
