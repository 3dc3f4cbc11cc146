package scheduler

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/singletond/singletond/internal/schedule"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/lease"
)

const longestName = 128

// roster is a checked set of jobs. Nothing changes it once it is made.
type roster struct {
	jobs map[string]*job
	// config is the same on replicas whose jobs are.
	config string
}

// job is a definition with its defaults filled in.
type job struct {
	jobs.Job
	workTraits
	timetable *timetable
}

// timetable is a schedule, shared by all the jobs that have it.
type timetable struct {
	*schedule.Schedule
	spec, fingerprint string
}

func newRoster(list []jobs.Job, leaseTTL time.Duration, postgresURL string) (*roster, error) {
	r := &roster{jobs: make(map[string]*job, len(list))}
	timetables := map[string]*timetable{}
	var mistakes []error
	for _, definition := range list {
		j := &job{Job: withDefaults(definition, leaseTTL)}
		err := errors.Join(j.check(postgresURL), j.examineWork(postgresURL), j.findTimetable(timetables))
		if r.jobs[j.Name] != nil {
			err = errors.New("the name is used twice")
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("job %q: %w", j.Name, err))
		}
		r.jobs[j.Name] = j
	}
	if err := errors.Join(append(mistakes, r.checkAfter())...); err != nil {
		return nil, err
	}

	var config []byte
	encoded := func(j *job) []byte {
		text, _ := json.Marshal(j.definition()) //nolint:errchkjson // plain strings and flags
		return append(text, j.Revision...)
	}
	for _, j := range r.byName() {
		config = append(config, store.Fingerprint(encoded(j))...)
	}
	r.config = store.Fingerprint(config)
	return r, nil
}

func (r *roster) byName() []*job {
	return slices.SortedFunc(maps.Values(r.jobs), func(a, b *job) int { return strings.Compare(a.Name, b.Name) })
}

func withDefaults(j jobs.Job, leaseTTL time.Duration) jobs.Job {
	j.CatchUp = max(cmp.Or(j.CatchUp, time.Hour), time.Second)
	j.StopGrace = cmp.Or(j.StopGrace, 10*time.Second)
	j.RetryDelay = cmp.Or(j.RetryDelay, 10*time.Second)
	j.LeaseTTL = cmp.Or(j.LeaseTTL, leaseTTL)
	j.OnLost = cmp.Or(j.OnLost, jobs.OnLostContinue)
	// One order for all, so that jobs cannot deadlock on their mutexes.
	j.Mutexes = slices.SortedFunc(slices.Values(j.Mutexes), func(a, b lease.Mutex) int { return strings.Compare(a.Name, b.Name) })
	j.Mutexes = slices.CompactFunc(j.Mutexes, func(a, b lease.Mutex) bool { return a.Name == b.Name })
	return j
}

func (j *job) check(postgresURL string) error {
	switch {
	case j.Name == "" || len(j.Name) > longestName || j.Name != store.Storable(j.Name):
		return fmt.Errorf("a name is 1 to %d bytes of text", longestName)
	case j.LeaseTTL < shortestLeaseTTL:
		return fmt.Errorf("the lease must last at least %s", shortestLeaseTTL)
	case j.Retries < 0 || min(j.Timeout, j.StopGrace, j.RetryDelay, j.MutexWait) < 0:
		return errors.New("retries and durations cannot be negative")
	case !slices.Contains([]jobs.OnLost{jobs.OnLostContinue, jobs.OnLostRetry, jobs.OnLostHold}, j.OnLost):
		return fmt.Errorf("%q is no policy for lost runs: use continue, retry or hold", j.OnLost)
	}
	for _, mutex := range j.Mutexes {
		if row, ok := mutex.Backend.(lease.Row); ok && row.Database == "" && postgresURL == "" {
			return fmt.Errorf("the row mutex %q needs PostgreSQL: give it a database", mutex.Name)
		}
	}
	return nil
}

func (j *job) findTimetable(known map[string]*timetable) error {
	spec := schedule.Spec{
		Expressions: j.Schedules, Timezone: cmp.Or(j.Timezone, "UTC"), Window: j.Window,
		Calendar: (*schedule.Calendar)(j.Calendar),
	}
	// Calendars can be long and are shared, so they are told apart by address.
	key := fmt.Sprintf("%q %q %q %p", spec.Expressions, spec.Timezone, spec.Window, spec.Calendar)
	if j.timetable = known[key]; j.timetable != nil {
		return nil
	}
	compiled, err := schedule.Compile(spec)
	if err != nil {
		return err
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return fmt.Errorf("encode the schedule: %w", err)
	}
	j.timetable = &timetable{Schedule: compiled, spec: string(text), fingerprint: store.Fingerprint(text)}
	known[key] = j.timetable
	return nil
}

// checkAfter refuses a cycle, which would run for ever. A name from outside the
// roster is let be: another program may have that job.
func (r *roster) checkAfter() error {
	cleared, onPath := map[string]bool{}, map[string]bool{}
	var visit func(name string) error
	visit = func(name string) error {
		j := r.jobs[name]
		if j == nil || len(j.After) == 0 || cleared[name] {
			return nil
		}
		if onPath[name] {
			return fmt.Errorf("job %q: it comes after itself, in a cycle", name)
		}
		onPath[name] = true
		for _, upstream := range j.After {
			if err := visit(upstream); err != nil {
				return err
			}
		}
		cleared[name] = true
		return nil
	}
	for name := range r.jobs {
		if err := visit(name); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) definition() store.Definition {
	return store.Definition{
		Name: j.Name, Description: store.Storable(j.Description), Kind: j.kind, Schedule: j.timetable.fingerprint,
		Always: j.timetable.Always(), FollowUp: j.FollowUp, Paused: j.Paused, OnLost: string(j.OnLost), After: j.After,
	}
}
