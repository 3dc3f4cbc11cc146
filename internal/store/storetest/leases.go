package storetest

import (
	"errors"
	"slices"
	"time"

	"github.com/singletond/singletond/internal/store"
)

var leaseCases = map[string]func(*fixture){
	"only the exact acquisition can renew or finish": func(f *fixture) {
		a, twin := f.pair()
		old := a.start()
		equal(f, "twin renews", twin.renews(old), false)
		twin.finish(old, store.Failed)
		equal(f, "state", f.runOf(old).State, store.Running)

		a.finish(old, store.Succeeded)
		current := a.start()
		equal(f, "old lease renews", a.renews(old), false)
		equal(f, "state after a repeat", a.finish(old, store.Failed).State, store.Succeeded)
		equal(f, "current lease renews", a.renews(current), true)
	},

	"an expired lease is found, lost once, and freed": func(f *fixture) {
		a, b := f.pair()
		run := a.startExpired()
		equal(f, "renews", a.renews(run), false)
		equal(f, "shown", f.runOf(run).State, store.Lost)
		equal(f, "stray", b.poll().Strays[run.Job], "job")
		equal(f, "lost run", b.claim(0, store.Ask{Job: run.Job, Kickoffs: true}).Lost[0].RunID, run.RunID)
		equal(f, "lost again", len(b.claim(1, b.look("job")).Lost), 0)
		equal(f, "reported by another", a.finish(run, store.Lost).Swept, true)
		equal(f, "previous state", b.start().Previous, store.Lost)
	},

	"a late result corrects a lost run and leaves the next alone": func(f *fixture) {
		a, b := f.pair()
		run := a.startExpired()
		next := b.start()
		equal(f, "recorded", a.finish(run, store.Succeeded), store.Recorded{RunID: run.RunID, State: store.Succeeded, Swept: true})
		equal(f, "ends before the next", f.runOf(run).FinishedAt.After(f.runOf(next).StartedAt), false)
		equal(f, "next renews", b.renews(next), true)
		b.finish(next, store.Failed)
		equal(f, "last success", b.start().LastSuccess, run.Tick)
	},

	"on_lost retry runs the same tick again": func(f *fixture) {
		a, b := f.pair(store.Definition{Name: "job", OnLost: "retry"})
		run := a.startExpired()
		retry := b.decide(b.look("job"), store.Ran)[0]
		equal(f, "source", retry.Source, store.SourceRetry)
		equal(f, "tick", retry.Tick, run.Tick)

		b.finish(retry, store.Lost) // by its own holder, this time
		again := a.decide(a.look("job"), store.Ran)[0]
		a.finish(again, store.Succeeded)
		equal(f, "last success", a.start().LastSuccess, run.Tick)
	},

	"on_lost hold pauses until a person resumes": func(f *fixture) {
		a, b := f.pair(store.Definition{Name: "job", OnLost: "hold"})
		a.startExpired()
		b.decide(b.tick(f.now()), store.Paused)
		equal(f, "state", f.job("job").State, store.JobPaused)
		wasPaused, err := f.Resume(f.Context(), "test", "job")
		f.must(err)
		equal(f, "was paused", wasPaused, true)
		b.start()
		entries, err := f.Audit(f.Context(), "job", 0)
		f.must(err)
		equal(f, "audited", len(entries), 2)
		equal(f, "who paused", entries[1].Actor, "on_lost")
	},

	"abandoning frees local work and voids late claims": func(f *fixture) {
		a, b := f.pair(store.Definition{Name: "job"}, store.Definition{Name: "remote"})
		local := a.start()
		ask := a.tick(f.now())
		ask.Job, ask.Remote = a.jobs["remote"].Job, true
		remote := a.decide(ask, store.Ran)[0]
		f.must(f.Abandon(f.Context(), a.Holder))

		equal(f, "a late renewal", a.renews(local), false)
		_, err := a.Claim(f.Context(), a.request(1, a.tick(f.now())))
		equal(f, "a late claim is refused", err != nil, true)
		b.start()
		equal(f, "remote run", f.runOf(remote).State, store.Running)
		equal(f, "peers", b.poll().Peers, 1)
	},

	"a cancellation reaches the holder, for that run only": func(f *fixture) {
		a, b := f.pair()
		_, err := f.Cancel(f.Context(), "test", "job")
		equal(f, "nothing to cancel", errors.Is(err, store.ErrNotRunning), true)
		run := a.start()
		id, err := f.Cancel(f.Context(), "test", "job")
		f.must(err)
		equal(f, "told the holder", slices.Equal(a.poll().Cancelled, []int64{id}), true)
		equal(f, "told another", len(b.poll().Cancelled), 0)
		a.finish(run, store.Cancelled)
		a.start()
		equal(f, "told again", len(a.poll().Cancelled), 0)
	},

	"a waiting run is marked running, and a finished one is not": func(f *fixture) {
		a, _ := f.pair()
		ask := a.tick(f.now())
		ask.Waits = true
		run := a.decide(ask, store.Ran)[0]
		equal(f, "state", f.job("job").State, store.JobWaiting)
		open, err := f.BeginAttempt(f.Context(), leaseOf(run), 2)
		f.must(err)
		equal(f, "open", open, true)
		equal(f, "state", f.job("job").State, store.JobRunning)
		equal(f, "attempts", f.runOf(run).Attempts, 2)
		a.finish(run, store.Failed)
		open, err = f.BeginAttempt(f.Context(), leaseOf(run), 3)
		f.must(err)
		equal(f, "open", open, false)
	},

	"an @always job restarts at once after a drain, and backs off after quick exits": func(f *fixture) {
		a, b := f.pair(store.Definition{Name: "job", Always: true})
		equal(f, "wanted", len(a.poll().Wanted), 1)
		equal(f, "started without room", len(a.claim(0, a.look("job")).Decided), 0)
		run := a.decide(a.look("job"), store.Ran)[0]
		equal(f, "source", run.Source, store.SourceAlways)
		b.decide(b.look("job"))
		a.finish(run, store.Cancelled)
		run = b.decide(b.look("job"), store.Ran)[0]

		for _, pause := range []time.Duration{500 * time.Millisecond, time.Second} {
			ended := f.now()
			b.finishAt(run, store.Failed, ended)
			var started []store.Decision
			for len(started) == 0 && f.now().Sub(ended) < time.Minute {
				time.Sleep(20 * time.Millisecond)
				started = b.claim(1, b.look("job")).Decided
			}
			equal(f, "restarts", len(started), 1)
			run = started[0]
			equal(f, "backed off", run.At.Sub(ended) >= pause, true)
		}
	},
}
