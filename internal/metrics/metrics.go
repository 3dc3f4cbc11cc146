// Package metrics serves Prometheus. Counters count what this replica decided, so
// they add up across a cluster. Gauges are read from the database at each scrape,
// so every replica gives the same.
package metrics

import (
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/scheduler"
)

// Metrics hears the scheduler.
type Metrics struct {
	registry             *prometheus.Registry
	counters             *counters
	cluster              *cluster
	startDelay           prometheus.Histogram
	databaseUp, reloadOK prometheus.Gauge
}

// New returns metrics for a replica that has no jobs yet.
func New(database *store.Store, version, replica string) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), counters: &counters{}, cluster: &cluster{database: database}}
	m.registry.MustRegister(m.counters, m.cluster, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	m.startDelay = with.NewHistogram(prometheus.HistogramOpts{
		Name: "singletond_start_delay_seconds", Help: "Time from a tick to the start of its run's work.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60, 600, 3600},
	})
	m.databaseUp = with.NewGauge(prometheus.GaugeOpts{Name: "singletond_database_up", Help: "Whether this replica can use the database."})
	m.reloadOK = with.NewGauge(prometheus.GaugeOpts{
		Name: "singletond_config_last_reload_successful", Help: "Whether this replica's latest reading of its configuration was good.",
	})
	m.reloadOK.Set(1)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "singletond_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version, "replica": replica},
	}).Set(1)
	return m
}

// Handler serves few scrapes at once, since each reads every job.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// SetJobs starts each new job's counters at zero. Those of a job that has gone
// stay if they have counted anything.
func (m *Metrics) SetJobs(list []jobs.Job) {
	m.counters.mu.Lock()
	defer m.counters.mu.Unlock()
	for name, t := range m.counters.byJob {
		if *t == (tally{}) {
			delete(m.counters.byJob, name)
		}
	}
	for _, job := range list {
		m.counters.of(job.Name)
	}
}

// Reloaded notes how a reload went.
func (m *Metrics) Reloaded(ok bool) { m.reloadOK.Set(truth(ok)) }

// Hear counts an event.
func (m *Metrics) Hear(event scheduler.Event) {
	switch event.Kind {
	case scheduler.TickDecided, scheduler.RunEnded:
		m.counters.add(event)
	case scheduler.RunStarted:
		m.startDelay.Observe(event.Elapsed.Seconds())
	case scheduler.DatabaseUp, scheduler.DatabaseDown:
		m.databaseUp.Set(truth(event.Kind == scheduler.DatabaseUp))
		m.cluster.reachable.Store(event.Kind == scheduler.DatabaseUp)
	default:
	}
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

var (
	outcomes = [...]scheduler.Outcome{scheduler.Ran, scheduler.Absorbed, scheduler.Paused, scheduler.Missed}
	states   = [...]scheduler.State{
		scheduler.Succeeded, scheduler.Failed, scheduler.TimedOut, scheduler.Cancelled, scheduler.Blocked, scheduler.Lost,
	}

	ticksTotal = perJob("singletond_ticks_total", "Ticks that this replica decided. All but ran are skipped ticks.", "outcome")
	runsTotal  = perJob("singletond_runs_total", "Runs whose end this replica recorded.", "state")
)

func perJob(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"job_name"}, labels...), nil)
}

// tally is a job's ten counters in 80 bytes, where the library's would take 4 kB.
type tally struct {
	ticks [len(outcomes)]int64
	runs  [len(states)]int64
}

type counters struct {
	mu    sync.Mutex
	byJob map[string]*tally
}

func (c *counters) of(job string) *tally {
	if c.byJob == nil {
		c.byJob = map[string]*tally{}
	}
	if c.byJob[job] == nil {
		c.byJob[job] = &tally{}
	}
	return c.byJob[job]
}

func (c *counters) add(event scheduler.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(outcomes[:], event.Outcome); i >= 0 {
		c.of(event.Job).ticks[i] += event.Count
	} else if i := slices.Index(states[:], event.State); i >= 0 {
		c.of(event.Job).runs[i]++
	}
}

// Describe sends nothing, which spares each scrape a check of every series.
func (*counters) Describe(chan<- *prometheus.Desc) {}

func (c *counters) Collect(to chan<- prometheus.Metric) {
	c.mu.Lock()
	snapshot := make(map[string]tally, len(c.byJob)) // so that a slow scrape holds up no tick
	for name, t := range c.byJob {
		snapshot[name] = *t
	}
	c.mu.Unlock()
	for name, t := range snapshot {
		for i, outcome := range outcomes {
			to <- prometheus.MustNewConstMetric(ticksTotal, prometheus.CounterValue, float64(t.ticks[i]), name, string(outcome))
		}
		for i, state := range states {
			to <- prometheus.MustNewConstMetric(runsTotal, prometheus.CounterValue, float64(t.runs[i]), name, string(state))
		}
	}
}
