package metrics

import (
	"context"
	"strconv"
	"time"

	"github.com/singletond/singletond/internal/store"
)

// sample is one job's turn at one gauge.
type sample struct {
	*store.Job
	now time.Time
	to  *exposition
}

func (s sample) set(value float64, labels ...label) {
	s.to.series(value, append([]label{{"job_name", s.Name}}, labels...)...)
}

// unlessZero is for what there is seldom anything to say about.
func (s sample) unlessZero(value float64, labels ...label) {
	if value != 0 {
		s.set(value, labels...)
	}
}

var jobGauges = []struct {
	name, help string
	write      func(sample)
}{
	{"running", "Whether a run is in progress, on any replica.",
		func(j sample) { j.set(truth(j.Run != nil && !j.Run.State.Final())) }},
	{"last_success_timestamp_seconds", "When the latest good run ended, or 0.",
		func(j sample) { j.set(timestamp(j.LastSuccessAt)) }},
	{"next_tick_timestamp_seconds", "When the next scheduled tick falls due.", func(j sample) {
		if j.NextAt != nil {
			j.set(timestamp(*j.NextAt))
		}
	}},
	{"interval_seconds", "Time from the next tick to the one after.",
		func(j sample) { j.unlessZero(j.Interval.Seconds()) }},
	{"skipped_ticks", "Ticks that the whole cluster has ever skipped.", func(j sample) {
		j.set(float64(j.Totals.Absorbed), label{"outcome", string(store.Absorbed)})
		j.set(float64(j.Totals.Paused), label{"outcome", string(store.Paused)})
		j.set(float64(j.Totals.Missed), label{"outcome", string(store.Missed)})
	}},
	{"failed_runs", "Runs that have ever failed, timed out, been blocked or been lost.",
		func(j sample) { j.set(float64(j.Totals.FailedRuns)) }},
	{"run_seconds", "Length of the run in progress, or else of the latest.", func(j sample) {
		if j.Run != nil {
			j.set(j.Run.Length(j.now).Seconds())
		}
	}},
	{"run_absorbed_ticks", "Ticks absorbed by the run in progress, or else by the latest.", func(j sample) {
		if j.Run != nil {
			j.unlessZero(float64(j.Run.Absorbed), label{"run_id", strconv.FormatInt(j.Run.ID, 10)}, label{"run_replica", j.Run.Replica})
		}
	}},
	{"paused", "1 while the job is paused.",
		func(j sample) { j.unlessZero(truth(j.Pause != nil)) }},
	{"failing", "1 while the latest run to end did so badly.",
		func(j sample) { j.unlessZero(truth(j.LastState.Failure()), label{"state", string(j.LastState)}) }},
	{"overdue_seconds", "Age of the oldest tick that no replica has decided, or how long an @always job has been down.",
		func(j sample) { j.unlessZero(j.Overdue(j.now).Truncate(time.Second).Seconds()) }},
	{"longest_success_seconds", "Length of the longest good run.",
		func(j sample) { j.unlessZero(float64(j.Totals.LongestSuccess)) }},
	{"last_missed_timestamp_seconds", "When ticks were last found to be missed.",
		func(j sample) { j.unlessZero(timestamp(j.Totals.MissedAt)) }},
	{"last_lost_timestamp_seconds", "When a run was last found to be lost.",
		func(j sample) { j.unlessZero(timestamp(j.Totals.LostAt)) }},
	{"always", "1 for a job that is to be kept running.",
		func(j sample) { j.unlessZero(truth(j.Schedule != nil && j.Schedule.Always())) }},
}

// Within Prometheus's usual limit of ten seconds.
const readTimeout = 5 * time.Second

// writeCluster says nothing if it cannot read the database: stale figures would
// spoil a max over the replicas.
func writeCluster(ctx context.Context, database *store.Store, to *exposition) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	status, err := database.Status(ctx)
	if err != nil {
		return
	}
	for _, gauge := range jobGauges {
		to.begin("singletond_job_"+gauge.name, "gauge", gauge.help)
		for i := range status.Jobs {
			gauge.write(sample{&status.Jobs[i], status.Now, to})
		}
	}
	to.begin("singletond_replicas", "gauge", "Replicas that are up.")
	to.series(float64(store.CountLive(status.Replicas)))
	to.begin("singletond_configs_differ", "gauge", "Whether replicas that are up disagree on their jobs.")
	to.series(truth(status.ConfigsDiffer))
	to.begin("singletond_mutex_waiters", "gauge", "Those who wait for a mutex.")
	for _, m := range status.Mutexes {
		if len(m.Waiters) > 0 {
			to.series(float64(len(m.Waiters)), label{"mutex", m.Name})
		}
	}
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}
