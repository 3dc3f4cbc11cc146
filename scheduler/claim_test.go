package scheduler

import (
	"testing"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/tether"
)

// A kick-off wakes at the zero time, which is further off than a Duration can say.
func TestAWaitingKickoffSetsATimerThatFiresAtOnce(t *testing.T) {
	c := newClaimer(&replica{})
	c.clock.observe(tether.Now(), tether.Now(), time.Now())
	c.agenda.hear(store.News{Strays: map[store.JobID]string{1: "kicked"}})
	if wait := c.untilNextWake() - timerSlack; wait > 0 {
		t.Errorf("the claim loop would sleep for %s", wait)
	}
}
