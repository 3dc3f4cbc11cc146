package scheduler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/singletond/singletond/internal/guard"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/lease"
)

const (
	registerBatch = 500
	// After this long, jobs whose rows stay locked no longer hold back the rest.
	registerPatience = time.Second
)

// enrolment is a roster with the rows of its jobs, of which some may be missing yet.
type enrolment struct {
	roster *roster
	rows   map[string]store.Registered
}

// register stores each new set of jobs and hands it to the claim loop.
func (r *replica) register(ctx context.Context, joined func()) {
	var inForce *roster
	for {
		select {
		case <-r.changed:
		case <-r.outdated:
		case <-ctx.Done():
			return
		}
		var wanted *roster
		for wait := backoff(0); ; {
			wanted = r.wanted.Load()
			err := r.enrol(ctx, wanted, joined)
			if err == nil && inForce == nil {
				err = r.kickOffRebootJobs(ctx, wanted)
			}
			if r.health.report(ctx, registering, err) {
				break
			}
			if !sleep(ctx, wait.next()) {
				return
			}
		}
		if wanted != inForce {
			inForce = wanted
			r.emit(Event{Kind: JobsInForce, Count: int64(len(wanted.jobs))})
		}
	}
}

func (r *replica) enrol(ctx context.Context, wanted *roster, joined func()) error {
	identity := r.identity(wanted.config)
	missing := wanted.byName()
	if err := r.prepare(ctx, missing); err != nil {
		return err
	}
	rows := make(map[string]store.Registered, len(missing))
	began := time.Now()
	for wait := backoff(0); ; {
		if err := r.registerJobs(ctx, identity, missing, rows); err != nil {
			return err
		}
		missing = slices.DeleteFunc(missing, func(j *job) bool { return rows[j.Name].Job != 0 })
		if len(missing) == 0 {
			break
		}
		if time.Since(began) > registerPatience && wait >= backoff(100*time.Millisecond) {
			if err := r.join(ctx, identity, enrolment{wanted, maps.Clone(rows)}, joined); err != nil {
				return err
			}
		}
		if !sleep(ctx, wait.next()) {
			return ctx.Err()
		}
	}
	if err := r.join(ctx, identity, enrolment{wanted, rows}, joined); err != nil {
		return err
	}
	kept := make([]store.JobID, 0, len(rows))
	for _, row := range rows {
		kept = append(kept, row.Job)
	}
	return r.database.Retire(ctx, identity.Program, kept)
}

// prepare stores the jobs' schedules, and starts the guard if they will need it.
func (r *replica) prepare(ctx context.Context, list []*job) error {
	if slices.ContainsFunc(list, func(j *job) bool { return j.spawns }) {
		if err := guard.Start(); err != nil { // each run tries again
			r.emit(Event{Kind: Warning, Text: "the guard could not be started", Err: err})
		}
	}
	specs, sticks := map[string]string{}, map[string]bool{}
	for _, j := range list {
		specs[j.timetable.fingerprint] = j.timetable.spec
		for _, mutex := range j.Mutexes {
			if mutex.Backend == (lease.Row{}) {
				sticks[mutex.Name] = true
			}
		}
	}
	for name := range sticks { // other programs may lock these before any job does
		if err := r.database.AddStick(ctx, name); err != nil {
			return err
		}
	}
	return r.database.SaveSchedules(ctx, specs)
}

func (r *replica) registerJobs(ctx context.Context, identity store.Identity, list []*job, rows map[string]store.Registered) error {
	for batch := range slices.Chunk(list, registerBatch) {
		definitions := make([]store.Definition, len(batch))
		for i, j := range batch {
			definitions[i] = j.definition()
		}
		registered, err := r.database.Register(ctx, identity, definitions)
		if err != nil {
			return fmt.Errorf("register jobs: %w", err)
		}
		for _, row := range registered {
			rows[row.Name] = row
		}
	}
	return nil
}

func (r *replica) join(ctx context.Context, identity store.Identity, enrolled enrolment, joined func()) error {
	if err := r.database.Join(ctx, identity); err != nil {
		return fmt.Errorf("join the cluster: %w", err)
	}
	r.enrolled.put(enrolled)
	joined()
	return nil
}

func (r *replica) kickOffRebootJobs(ctx context.Context, wanted *roster) error {
	for _, j := range wanted.jobs {
		if !j.timetable.Reboot() {
			continue
		}
		// The key makes it harmless to come here again after a failure.
		kickoff := store.Kickoff{Job: j.Name, Source: store.SourceReboot, Key: fmt.Sprintf("reboot-%x", r.holder)}
		if _, _, err := r.database.Trigger(ctx, kickoff); err != nil {
			return err
		}
	}
	return nil
}
