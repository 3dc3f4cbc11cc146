package metrics

import (
	"maps"
	"slices"
	"sync"

	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/scheduler"
)

var (
	outcomes = [...]scheduler.Outcome{scheduler.Ran, scheduler.Absorbed, scheduler.Paused, scheduler.Missed}
	states   = [...]scheduler.State{
		scheduler.Succeeded, scheduler.Failed, scheduler.TimedOut, scheduler.Cancelled, scheduler.Blocked, scheduler.Lost,
	}
)

// tally is a job's ten counters in 80 bytes, where the library's would take 4 kB.
type tally struct {
	ticks [len(outcomes)]int64
	runs  [len(states)]int64
}

// counters counts what this replica decided.
type counters struct {
	mu    sync.Mutex
	byJob map[string]tally
}

func (c *counters) setJobs(list []jobs.Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byJob, func(_ string, t tally) bool { return t == tally{} })
	for _, job := range list {
		if _, counting := c.byJob[job.Name]; !counting {
			c.byJob[job.Name] = tally{}
		}
	}
}

func (c *counters) add(event scheduler.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.byJob[event.Job]
	if i := slices.Index(outcomes[:], event.Outcome); i >= 0 {
		t.ticks[i] += event.Count
	} else if i := slices.Index(states[:], event.State); i >= 0 {
		t.runs[i]++
	}
	c.byJob[event.Job] = t
}

func (c *counters) write(to *exposition) {
	c.mu.Lock()
	snapshot := maps.Clone(c.byJob) // so that a slow scrape holds up no tick
	c.mu.Unlock()
	names := slices.Sorted(maps.Keys(snapshot))
	to.begin("singletond_ticks_total", "counter", "Ticks that this replica decided. All but ran are skipped ticks.")
	for _, name := range names {
		for i, count := range snapshot[name].ticks {
			to.series(float64(count), label{"job_name", name}, label{"outcome", string(outcomes[i])})
		}
	}
	to.begin("singletond_runs_total", "counter", "Runs whose end this replica recorded.")
	for _, name := range names {
		for i, count := range snapshot[name].runs {
			to.series(float64(count), label{"job_name", name}, label{"state", string(states[i])})
		}
	}
}
