package scheduler

import (
	"sync"
	"time"

	"github.com/singletond/singletond/internal/tether"
)

// databaseClock tells the database's time from the boot clock, so the machine's
// own idea of the date plays no part. It runs a little behind, never ahead, so a
// timer aimed by it finds its tick due.
type databaseClock struct {
	mu sync.Mutex
	// bootTime is the database's time when the boot clock read zero.
	bootTime time.Time
}

// observe takes a reading that the database made between sent and received. The
// quickest reply gives the best estimate, which stands until a reading rules it out.
func (c *databaseClock) observe(sent, received tether.Instant, reading time.Time) {
	earliest, latest := reading.Add(-received.Sub(0)), reading.Add(-sent.Sub(0))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bootTime.Before(earliest) || c.bootTime.After(latest) {
		c.bootTime = earliest
	}
}

// now is long ago until the first reading.
func (c *databaseClock) now() time.Time { return c.at(tether.Now()) }

func (c *databaseClock) at(instant tether.Instant) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bootTime.Add(instant.Sub(0))
}
