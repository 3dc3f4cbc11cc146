package scheduler_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/scheduler"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	s, err := scheduler.Open(scheduler.Options{Database: "sqlite:" + dir + "/jobs.db"}) // or postgres://…
	if err != nil {
		log.Panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	export := jobs.Func(func(_ context.Context, run jobs.Run) error { // the context ends if the lease is lost
		fmt.Println(run.Job, "has the fencing token", run.Token)
		stop()
		return nil
	})
	if err := s.SetJobs(jobs.Job{Name: "export", Schedules: []string{"@every 1s"}, Work: export}); err != nil {
		log.Panic(err)
	}
	if err := s.Run(ctx); err != nil {
		log.Panic(err)
	}
	// Output: export has the fencing token 1
}
