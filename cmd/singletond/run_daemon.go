package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/singletond/singletond/internal/config"
	"github.com/singletond/singletond/internal/guard"
	"github.com/singletond/singletond/internal/kickoff"
	"github.com/singletond/singletond/internal/metrics"
	"github.com/singletond/singletond/internal/notify"
	"github.com/singletond/singletond/internal/redact"
	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/store/connect"
	"github.com/singletond/singletond/internal/web"
	"github.com/singletond/singletond/scheduler"
)

// noticePatience is how long a replica that has stopped waits for its last notices.
const noticePatience = 5 * time.Second

// daemon joins the scheduler to the edges that hear it.
type daemon struct {
	settings config.Settings
	log      zerolog.Logger
	// database has connections of its own, so that no visitor holds up the scheduler.
	database  *store.Store
	scheduler *scheduler.Scheduler
	metrics   *metrics.Metrics
	notifier  *notify.Notifier
	kickoffs  *kickoff.Consumers

	databaseUp, hasJobs atomic.Bool
	// registered is closed when the database first knows this replica's jobs.
	registered chan struct{}
}

func runDaemon(ctx context.Context, flags *pflag.FlagSet) error {
	stops, hangups := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(hangups, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log reader that has gone must not end the runs
	loaded, err := config.Load(flags, config.ForRun)
	if err != nil {
		return err
	}
	if loaded.Path != "" {
		_ = os.Setenv("SINGLETOND_CONFIG", loaded.Path) // for commands; a path is a valid value
	}
	guard.AdoptOrphans()
	d, err := newDaemon(loaded.Settings)
	if err != nil {
		return err
	}
	defer d.database.Close()
	if err := d.apply(loaded); err != nil {
		return exit{2, err}
	}
	if d.settings.Listen != "" {
		server, err := d.listen(ctx)
		if err != nil {
			return err
		}
		defer server.Close()
	}

	life, end := context.WithCancel(ctx)
	scheduling, drain := context.WithCancel(life)
	var tasks sync.WaitGroup
	tasks.Go(func() { d.obey(life, stops, drain) })
	tasks.Go(func() { d.follow(scheduling, flags, loaded, hangups) })
	err = d.scheduler.Run(scheduling)
	end()
	tasks.Wait()

	parting, cancel := context.WithTimeout(ctx, noticePatience)
	defer cancel()
	if d.notifier.Close(parting); err == nil {
		d.log.Info().Msg("stopped")
	}
	return err
}

func newDaemon(s config.Settings) (d *daemon, err error) {
	d = &daemon{settings: s, log: newLogger(s), registered: make(chan struct{})}
	d.log.Info().Str("version", buildVersion()).Str("database", redact.URL(s.Database)).Msg("starting")
	if s.DatabaseDefaulted {
		d.log.Warn().Msg(defaultedWarning)
	}
	if d.database, err = connect.Lazy(s.Database); err != nil {
		return nil, err
	}
	d.metrics, d.notifier = metrics.New(d.database, buildVersion(), s.Replica), notify.New(s.SMTP, s.Replica, d.log)
	d.kickoffs = kickoff.New(d.database, d.log)
	d.scheduler, err = scheduler.Open(scheduler.Options{
		Database: s.Database, Replica: s.Replica, Version: buildVersion(), LeaseTTL: s.LeaseTTL, MaxRuns: s.MaxRuns,
		LedgerRetention: s.LedgerRetention, OutputRetention: s.OutputRetention, OnEvent: d.hear,
	})
	return d, err
}

func (d *daemon) listen(ctx context.Context) (*web.Server, error) {
	server, err := web.Listen(ctx, web.Options{
		Address: d.settings.Listen, CertFile: d.settings.CertFile, KeyFile: d.settings.KeyFile,
		Database: d.database, Metrics: d.metrics, Replica: d.settings.Replica, Log: d.log,
		Ready: func() bool { return d.databaseUp.Load() && d.hasJobs.Load() },
	})
	if err == nil {
		d.log.Info().Str("address", server.Addr()).Msg("listening")
	}
	return server, err
}

func (d *daemon) hear(event scheduler.Event) {
	d.metrics.Hear(event)
	d.notifier.Hear(event)
	switch event.Kind {
	case scheduler.DatabaseUp, scheduler.DatabaseDown:
		d.databaseUp.Store(event.Kind == scheduler.DatabaseUp)
	case scheduler.JobsInForce:
		if d.hasJobs.Swap(true) {
			d.log.Info().Int64("jobs", event.Count).Msg("reloaded")
		} else {
			d.log.Info().Int64("jobs", event.Count).Msg("ready")
			close(d.registered)
		}
	default:
	}
	logEvent(&d.log, event)
}

// apply changes nothing unless the scheduler takes the jobs.
func (d *daemon) apply(loaded *config.Config) error {
	if err := d.scheduler.SetJobs(loaded.Jobs...); err != nil {
		return err
	}
	d.metrics.SetJobs(loaded.Jobs)
	d.notifier.SetRules(loaded.Notify)
	for _, warning := range loaded.Warnings {
		d.log.Warn().Msg(warning.Error())
	}
	loaded.Jobs = nil // the scheduler has its own copy
	return nil
}

// follow reloads, and reads the kick-off queues, until the replica drains.
func (d *daemon) follow(ctx context.Context, flags *pflag.FlagSet, first *config.Config, hangups <-chan os.Signal) {
	select {
	case <-d.registered:
	case <-ctx.Done():
		return
	}
	defer d.kickoffs.Close()
	d.kickoffs.Set(first.Kickoffs)
	config.Watch(ctx, flags, first, hangups, func(loaded *config.Config, err error) {
		if err == nil {
			err = d.apply(loaded)
		}
		if d.metrics.Reloaded(err == nil); err != nil {
			d.log.Error().Err(err).Msg("the reload failed, so the last good configuration stays in force")
			return
		}
		d.kickoffs.Set(loaded.Kickoffs)
		// These two have gone into the jobs.
		if loaded.Settings.Timezone, loaded.Settings.LeaseTTL = d.settings.Timezone, d.settings.LeaseTTL; loaded.Settings != d.settings {
			d.log.Warn().Msg("a setting has changed that takes effect only at the next start")
		}
	})
}

func (d *daemon) obey(ctx context.Context, stops <-chan os.Signal, drain func()) {
	for _, step := range []struct {
		message string
		take    func()
	}{
		{"draining: waiting for the runs in progress; a second signal cancels them", drain},
		{"cancelling the runs in progress", d.scheduler.CancelRuns},
	} {
		select {
		case <-stops:
			step.take()
			d.log.Info().Msg(step.message)
		case <-ctx.Done():
			return
		}
	}
}
