// Package metrics serves Prometheus. Counters count what this replica decided, so
// they add up across a cluster. Gauges are read from the database at each scrape,
// so every replica gives the same.
package metrics

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/scheduler"
)

// mostScrapes is few, since each reads every job.
const mostScrapes = 8

// Metrics hears the scheduler, and answers scrapes.
type Metrics struct {
	database  *store.Store
	reachable atomic.Bool
	scrapes   chan struct{}
	counters  counters

	// registry has the metrics that do not grow with the jobs.
	registry             *prometheus.Registry
	startDelay           prometheus.Histogram
	databaseUp, reloadOK prometheus.Gauge
}

// New returns metrics for a replica that has no jobs yet.
func New(database *store.Store, version, replica string) *Metrics {
	m := &Metrics{
		database: database, scrapes: make(chan struct{}, mostScrapes),
		counters: counters{byJob: map[string]tally{}}, registry: prometheus.NewRegistry(),
	}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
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

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case m.scrapes <- struct{}{}:
		defer func() { <-m.scrapes }()
	default:
		http.Error(w, "too many scrapes are in progress", http.StatusServiceUnavailable)
		return
	}
	families, err := m.registry.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	body := io.Writer(w)
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for a wrong level
		defer func() { _ = compressed.Close() }()
		body = compressed
	}
	to := &exposition{out: bufio.NewWriterSize(body, 32<<10)}
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(to.out, family)
	}
	if m.counters.write(to); m.reachable.Load() {
		writeCluster(r.Context(), m.database, to)
	}
	_ = to.out.Flush() // fails only if the client has gone
}

// SetJobs starts each new job's counters at zero. Those of a job that has gone
// stay if they have counted anything.
func (m *Metrics) SetJobs(list []jobs.Job) { m.counters.setJobs(list) }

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
		m.reachable.Store(event.Kind == scheduler.DatabaseUp)
	default:
	}
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
