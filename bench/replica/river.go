package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type riverArgs struct {
	Name string `json:"name"`
}

func (riverArgs) Kind() string { return "note" }

// River has no default for the workers; 100 is the number in its own examples.
func runRiver(ctx context.Context, l *load) error { return serveRiver(ctx, l, 100, 0) }

func runTunedRiver(ctx context.Context, l *load) error {
	return serveRiver(ctx, l, 1000, 5*time.Millisecond)
}

func serveRiver(ctx context.Context, l *load, mostWorkers int, cooldown time.Duration) error {
	pool, err := pgxpool.New(ctx, l.database)
	if err != nil {
		return err
	}
	defer pool.Close()
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}

	config := &river.Config{
		FetchCooldown: cooldown, Workers: river.NewWorkers(),
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: mostWorkers}},
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverArgs]) error {
		l.note(job.Args.Name, job.ScheduledAt, time.Now())
		return nil
	}))
	for _, name := range l.names() {
		config.PeriodicJobs = append(config.PeriodicJobs,
			river.NewPeriodicJob(l, func() (river.JobArgs, *river.InsertOpts) { return riverArgs{name}, nil }, nil))
	}
	client, err := river.NewClient(driver, config)
	if err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	if err := client.Start(lasting); err != nil {
		return err
	}
	ready()
	<-ctx.Done()
	return client.Stop(lasting)
}
