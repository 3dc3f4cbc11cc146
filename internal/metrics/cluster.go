package metrics

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/singletond/singletond/internal/store"
)

var (
	running     = perJob("singletond_job_running", "Whether a run is in progress, on any replica.")
	lastSuccess = perJob("singletond_job_last_success_timestamp_seconds", "When the latest good run ended, or 0.")
	nextTick    = perJob("singletond_job_next_tick_timestamp_seconds", "When the next scheduled tick falls due.")
	skipped     = perJob("singletond_job_skipped_ticks", "Ticks that the whole cluster has ever skipped.", "outcome")
	failedRuns  = perJob("singletond_job_failed_runs", "Runs that have ever failed, timed out, been blocked or been lost.")
	interval    = perJob("singletond_job_interval_seconds", "Time from the next tick to the one after.")
	runLength   = perJob("singletond_job_run_seconds", "Length of the run in progress, or else of the latest.")

	// These are left out when there is nothing to say, which for most jobs is always.
	paused     = perJob("singletond_job_paused", "1 while the job is paused.")
	failing    = perJob("singletond_job_failing", "1 while the latest run to end did so badly.", "state")
	overdue    = perJob("singletond_job_overdue_seconds", "Age of the oldest tick that no replica has decided, or how long an @always job has been down.")
	longest    = perJob("singletond_job_longest_success_seconds", "Length of the longest good run.")
	lastMissed = perJob("singletond_job_last_missed_timestamp_seconds", "When ticks were last found to be missed.")
	lastLost   = perJob("singletond_job_last_lost_timestamp_seconds", "When a run was last found to be lost.")
	always     = perJob("singletond_job_always", "1 for a job that is to be kept running.")
	absorbedBy = perJob("singletond_job_run_absorbed_ticks", "Ticks absorbed by the run in progress, or else by the latest.", "run_id", "run_replica")

	liveReplicas  = prometheus.NewDesc("singletond_replicas", "Replicas that are up.", nil, nil)
	configsDiffer = prometheus.NewDesc("singletond_configs_differ", "Whether replicas that are up disagree on their jobs.", nil, nil)
	mutexWaiters  = prometheus.NewDesc("singletond_mutex_waiters", "Those who wait for a mutex.", []string{"mutex"}, nil)
)

// Within Prometheus's usual limit of ten seconds.
const readTimeout = 5 * time.Second

// cluster says nothing while it cannot read the database: stale figures would
// spoil a max over the replicas.
type cluster struct {
	database  *store.Store
	reachable atomic.Bool
}

func (*cluster) Describe(chan<- *prometheus.Desc) {}

func (c *cluster) Collect(to chan<- prometheus.Metric) {
	if !c.reachable.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	now, err := c.database.Now(ctx)
	if err != nil {
		return
	}
	status, err := c.database.Status(ctx)
	if err != nil {
		return
	}
	g := gauges(to)
	for i := range status.Jobs {
		g.job(&status.Jobs[i], now)
	}
	g.set(liveReplicas, float64(store.CountLive(status.Replicas)))
	g.set(configsDiffer, truth(status.ConfigsDiffer))
	for _, m := range status.Mutexes {
		g.unlessZero(mutexWaiters, float64(len(m.Waiters)), m.Name)
	}
}

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (g gauges) unlessZero(desc *prometheus.Desc, value float64, labels ...string) {
	if value != 0 {
		g.set(desc, value, labels...)
	}
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}

func (g gauges) job(j *store.Job, now time.Time) {
	g.set(running, truth(j.Run != nil && !j.Run.State.Final()), j.Name)
	g.set(lastSuccess, timestamp(j.LastSuccessAt), j.Name)
	g.set(skipped, float64(j.Totals.Absorbed), j.Name, string(store.Absorbed))
	g.set(skipped, float64(j.Totals.Paused), j.Name, string(store.Paused))
	g.set(skipped, float64(j.Totals.Missed), j.Name, string(store.Missed))
	g.set(failedRuns, float64(j.Totals.FailedRuns), j.Name)
	if j.NextAt != nil {
		g.set(nextTick, timestamp(*j.NextAt), j.Name)
		g.set(interval, j.Interval.Seconds(), j.Name)
	}
	if run := j.Run; run != nil {
		g.set(runLength, run.Length(now).Seconds(), j.Name)
		g.unlessZero(absorbedBy, float64(run.Absorbed), j.Name, strconv.FormatInt(run.ID, 10), run.Replica)
	}
	g.unlessZero(paused, truth(j.Pause != nil), j.Name)
	g.unlessZero(failing, truth(j.LastState.Failure()), j.Name, string(j.LastState))
	g.unlessZero(overdue, j.Overdue(now).Truncate(time.Second).Seconds(), j.Name)
	g.unlessZero(longest, float64(j.Totals.LongestSuccess), j.Name)
	g.unlessZero(lastMissed, timestamp(j.Totals.MissedAt), j.Name)
	g.unlessZero(lastLost, timestamp(j.Totals.LostAt), j.Name)
	g.unlessZero(always, truth(j.Schedule != nil && j.Schedule.Always()), j.Name)
}
