package storetest

import (
	"errors"
	"strings"
	"time"

	"github.com/singletond/singletond/internal/store"
)

var kickoffCases = map[string]func(*fixture){
	"of five waiting together the oldest runs": func(f *fixture) {
		a, b := f.pair()
		oldest := f.trigger(store.Kickoff{})
		for range 4 {
			f.trigger(store.Kickoff{})
		}
		equal(f, "wanted", len(b.poll().Wanted), 1)
		b.refused(0, b.look("job"), store.NoCapacity)
		decided := a.decide(a.look("job"), store.Ran, store.Absorbed, store.Absorbed, store.Absorbed, store.Absorbed)
		equal(f, "run", decided[0].RunID, oldest)
		equal(f, "absorbed", f.runOf(decided[0]).Absorbed, 4)
		b.decide(b.look("job"))
		equal(f, "wanted", len(b.poll().Wanted), 0)
		a.finish(decided[0], store.Succeeded)
		a.decide(a.look("job"))
	},

	"a key makes a repeat harmless": func(f *fixture) {
		a, _ := f.pair(store.Definition{Name: "job"}, store.Definition{Name: "other"})
		first := f.trigger(store.Kickoff{Key: "k"})
		a.decide(a.look("job"), store.Ran)
		id, repeat, err := f.Trigger(f.Context(), store.Kickoff{Job: "job", Source: store.SourceHTTP, Key: "k"})
		f.must(err)
		equal(f, "row", id, first)
		equal(f, "repeat", repeat, true)
		equal(f, "same key, other job", f.trigger(store.Kickoff{Job: "other", Key: "k"}) != first, true)
	},

	"a bad kick-off is refused by name": func(f *fixture) {
		f.pair()
		for kickoff, want := range map[store.Kickoff]error{
			{Job: "nope"}:               store.ErrUnknownJob,
			{Job: "nul\x00\xff"}:        store.ErrUnknownJob,
			{Job: "job", Key: "a\x00b"}: store.ErrBadInput,
			{Job: "job", Key: strings.Repeat("k", store.MaxKey+1)}: store.ErrBadInput,
		} {
			if _, _, err := f.Trigger(f.Context(), kickoff); !errors.Is(err, want) {
				f.Errorf("%+v: got %v, want %v", kickoff, err, want)
			}
		}
	},

	"one made during a run is absorbed, one made after it runs": func(f *fixture) {
		a, _ := f.pair()
		run := a.start()
		f.trigger(store.Kickoff{})
		a.finish(run, store.Succeeded)
		f.trigger(store.Kickoff{})
		a.decide(a.look("job"), store.Absorbed, store.Ran)
	},

	"one absorbed after the run's true end is followed up": func(f *fixture) {
		a, b := f.pair()
		run := a.start()
		ended := f.now()
		f.trigger(store.Kickoff{})
		b.decide(b.look("job"), store.Absorbed)
		a.finishAt(run, store.Succeeded, ended)
		again := b.decide(b.look("job"), store.Ran)[0]
		equal(f, "source", again.Source, store.SourceFollowUp)
		b.finish(again, store.Succeeded)
		b.decide(b.look("job"))
	},

	"a lost run absorbs none in hindsight": func(f *fixture) {
		a, b := f.pair()
		a.start()
		f.trigger(store.Kickoff{})
		f.must(f.Abandon(f.Context(), a.Holder))
		b.decide(b.look("job"), store.Ran)
	},

	"follow_up gives one more run, and only after absorbing": func(f *fixture) {
		a, _ := f.pair(store.Definition{Name: "job", FollowUp: true})
		run := a.start()
		a.decide(a.tick(f.now()), store.Absorbed)
		late := f.now()
		a.finish(run, store.Succeeded)
		a.decide(a.tick(late), store.Absorbed)
		second := a.decide(a.look("job"), store.Ran)[0]
		equal(f, "source", second.Source, store.SourceFollowUp)

		late = f.now()
		a.finish(second, store.Succeeded)
		a.decide(a.look("job"))
		a.decide(a.tick(late), store.Absorbed)
		a.decide(a.look("job"), store.Ran)
	},

	"a success kicks off its followers once": func(f *fixture) {
		a, _ := f.pair(store.Definition{Name: "job"}, store.Definition{Name: "next", After: []string{"job"}})
		a.finish(a.start(), store.Failed)
		a.decide(a.look("next"))
		run := a.start()
		a.finish(run, store.Succeeded)
		a.finish(run, store.Succeeded)
		equal(f, "source", a.decide(a.look("next"), store.Ran)[0].Source, store.SourceAfter)

		a.configure("v2", store.Definition{Name: "job"}, store.Definition{Name: "next"})
		a.finish(a.start(), store.Succeeded)
		a.decide(a.look("next"))
	},

	"a backfill sets the tick and nothing else, also when retried": func(f *fixture) {
		a, _ := f.pair(store.Definition{Name: "job", OnLost: "retry"})
		past := time.Date(2020, time.March, 1, 0, 0, 0, 0, time.UTC)
		f.trigger(store.Kickoff{For: past})
		a.finish(a.decide(a.look("job"), store.Ran)[0], store.Lost)
		run := a.decide(a.look("job"), store.Ran)[0]
		equal(f, "tick", run.Tick, past)
		a.finish(run, store.Succeeded)
		equal(f, "last success", a.start().LastSuccess, time.Time{})
	},

	"one for a paused or a removed job is consumed": func(f *fixture) {
		a := f.join("a", "v1", store.Definition{Name: "job", Paused: true}, store.Definition{Name: "gone"})
		f.trigger(store.Kickoff{})
		a.decide(a.look("job"), store.Paused)
		_, err := f.Resume(f.Context(), "test", "job")
		equal(f, "held by the file", errors.Is(err, store.ErrPausedByFile), true)

		f.trigger(store.Kickoff{Job: "gone"})
		stray := store.Ask{Job: a.jobs["gone"].Job, Kickoffs: true}
		a.decide(stray)
		a.configure("v2", store.Definition{Name: "job"})
		equal(f, "stray", a.poll().Strays[stray.Job], "gone")
		a.decide(stray, store.Paused)
	},

	"more than one claim holds are all decided": func(f *fixture) {
		a, _ := f.pair()
		backlog := make([]store.Statement, store.KickoffsPerClaim+5)
		for i := range backlog {
			backlog[i] = store.SQL(`INSERT INTO singletond.ledger (job_id, at, source, outcome)
				VALUES ($1, clock_timestamp(), 'queue', 'pending')`, a.jobs["job"].Job)
		}
		_, err := f.Write(f.Context(), "", backlog...)
		f.must(err)
		first := a.claim(1, a.look("job"))
		equal(f, "decided at first", len(first.Decided), store.KickoffsPerClaim)
		equal(f, "asked to come again", first.Unsettled[0].Reason, store.Locked)
		equal(f, "decided next", len(a.claim(1, a.look("job")).Decided), 5)

		entries := f.history(store.HistoryFilter{}) // more than a page
		equal(f, "rows", len(entries), len(backlog))
		for i := 1; i < len(entries); i++ {
			equal(f, "newest first", entries[i].ID < entries[i-1].ID, true)
		}
	},
}
