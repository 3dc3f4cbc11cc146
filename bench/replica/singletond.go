package main

import (
	"context"
	"time"

	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/scheduler"
)

func runSingletond(ctx context.Context, l *load) error {
	s, err := scheduler.Open(scheduler.Options{Database: l.database, OnEvent: func(e scheduler.Event) {
		if e.Kind == scheduler.JobsInForce {
			ready()
		}
	}})
	if err != nil {
		return err
	}
	work := jobs.Func(func(_ context.Context, run jobs.Run) error {
		l.note(run.Job, run.Tick, time.Now())
		return nil
	})
	var list []jobs.Job
	for _, name := range l.names() {
		list = append(list, jobs.Job{Name: name, Schedules: []string{"@every " + l.every.String()}, Work: work})
	}
	if err := s.SetJobs(list...); err != nil {
		return err
	}
	return s.Run(ctx)
}
