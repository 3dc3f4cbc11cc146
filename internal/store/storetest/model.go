package storetest

import (
	"math/rand/v2"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// model is the decision rules as the manual states them, for one job. It knows the
// order of events and nothing of times.
type model struct {
	paused  bool
	running *store.Decision
	holder  *client
	token   int64
	// due are ticks not yet claimed, each with what it fell in.
	due   []dueTick
	ticks int64
}

type dueTick struct {
	at                 time.Time
	inPause, insideRun bool
}

// followsTheModel has replicas claim, finish, die, pause and resume in a random
// order, often late, and compares each decision with the model's.
func followsTheModel(f *fixture, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // seeded on purpose
	a, b := f.pair()
	replicas := []*client{a, b}
	var m model
	for range 150 {
		pick := random.IntN(len(replicas))
		switch step := random.IntN(12); {
		case step < 4:
			m.due = append(m.due, dueTick{at: f.now(), inPause: m.paused, insideRun: m.running != nil})
		case step < 8 && len(m.due) > 0:
			m.claim(replicas[pick], replicas[1-pick], random.IntN(4) > 0)
		case step < 10 && m.running != nil:
			m.holder.finish(*m.running, store.Succeeded)
			m.running = nil
		case step == 10 && m.running != nil && m.holder == replicas[pick]:
			f.must(f.Abandon(f.Context(), m.holder.Holder))
			replicas[pick], m.running = f.join("reborn", "v1", store.Definition{Name: "job"}), nil
		case step == 11 && m.paused:
			_, err := f.Resume(f.Context(), "test", "job")
			f.must(err)
			m.paused = false
		case step == 11 && random.IntN(2) == 0:
			f.must(f.Pause(f.Context(), "test", "job", "", time.Time{}))
			m.paused = true
			for i := range m.due {
				m.due[i].inPause = true // a pause holds back all that has not started
			}
		}
	}
	equal(f, "ledger rows", int64(len(f.history(store.HistoryFilter{}))), m.ticks)
}

// claim has one replica ask for the oldest tick, and then the other.
func (m *model) claim(first, second *client, hasRoom bool) {
	tick := m.due[0]
	ask := first.tick(tick.at)
	if len(m.due) > 1 {
		ask.Expires = m.due[1].at
	}
	want := store.Ran
	switch {
	case tick.inPause:
		want = store.Paused
	case tick.insideRun || m.running != nil:
		want = store.Absorbed
	case len(m.due) > 1:
		want = store.Missed
	case !hasRoom:
		first.refused(0, ask, store.NoCapacity)
		return
	}
	d := first.decide(ask, want)[0]
	second.refused(1, ask, store.AlreadyDecided)
	m.due, m.ticks = m.due[1:], m.ticks+1
	if want == store.Ran {
		m.running, m.holder, m.token = &d, first, m.token+1
		equal(first.fixture, "token", d.Token, m.token)
	}
}
