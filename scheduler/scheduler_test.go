package scheduler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/singletond/singletond/internal/testenv"
	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/lease"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// serve runs a scheduler until the test ends, and returns the ends of its runs.
func serve(t *testing.T, options Options, list ...jobs.Job) <-chan Event {
	t.Helper()
	ended := make(chan Event, 10_000)
	options.OnEvent = func(e Event) {
		if e.Kind == RunEnded {
			ended <- e
		}
	}
	s, err := Open(options)
	testenv.Must(t, err)
	testenv.Must(t, s.SetJobs(list...))
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		s.CancelRuns()
		running.Wait()
	})
	return ended
}

func everySecond(name string, work jobs.Func) jobs.Job {
	return jobs.Job{Name: name, Schedules: []string{"@every 1s"}, Work: work}
}

func TestLossOfTheLeaseIsDeliveredAsCancellation(t *testing.T) {
	t.Parallel()
	link, cause := testenv.NewLink(t, testenv.Database(t)), make(chan error, 10)
	ended := serve(t, Options{Database: link.URL, LeaseTTL: 2 * time.Second}, everySecond("job", func(ctx context.Context, run jobs.Run) error {
		link.Silence(run.Token == 1)
		<-ctx.Done()
		link.Silence(false)
		cause <- context.Cause(ctx)
		return nil
	}))
	if err, state := <-cause, (<-ended).State; !errors.Is(err, lease.ErrLost) || state != Lost {
		t.Errorf("the function saw %v, and its run ended as %s", err, state)
	}
}

func TestAPanicFailsOnlyItsRun(t *testing.T) {
	t.Parallel()
	ended := serve(t, Options{Database: testenv.SQLite(t)}, everySecond("job", func(_ context.Context, run jobs.Run) error {
		if run.Token == 1 {
			panic("out of paper")
		}
		return nil
	}))
	if first, second := <-ended, <-ended; first.State != Failed || !strings.Contains(first.Err.Error(), "out of paper") || !second.Recovered {
		t.Errorf("the runs ended as %+v and %+v", first, second)
	}
}

func TestABurstLargerThanAClaimStartsEachJobOnce(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, database string) {
		const count = 3 * asksPerClaim / 2
		starts := make(chan string, 2*count)
		list := []jobs.Job{{Name: "first", Schedules: []string{"@reboot"}, Work: jobs.Func(func(context.Context, jobs.Run) error { return nil })}}
		for i := range count {
			list = append(list, jobs.Job{Name: fmt.Sprint(i), After: []string{"first"}, Work: jobs.Func(func(_ context.Context, run jobs.Run) error {
				starts <- run.Job
				return nil
			})})
		}
		ended, seen := serve(t, Options{Database: database, MaxRuns: 100}, list...), map[string]bool{}
		for range list {
			<-ended
		}
		for len(starts) > 0 {
			seen[<-starts] = true
		}
		if len(seen) != count {
			t.Errorf("%d of %d jobs started", len(seen), count)
		}
	})
}

func TestBadJobsAreRefused(t *testing.T) {
	t.Parallel()
	s, err := Open(Options{Database: testenv.SQLite(t)})
	testenv.Must(t, err)
	work := jobs.Command{Line: "true"}
	for want, list := range map[string][]jobs.Job{
		"no work":     {{Name: "a"}},
		"used twice":  {{Name: "a", Work: work}, {Name: "a", Work: work}},
		"cycle":       {{Name: "a", Work: work, After: []string{"b"}}, {Name: "b", Work: work, After: []string{"a"}}},
		"never fire":  {{Name: "a", Work: work, Schedules: []string{"0 0 31 2 *"}}},
		"at least 2s": {{Name: "a", Work: work, LeaseTTL: time.Second}},
		"PostgreSQL":  {{Name: "a", Work: jobs.SQL{Statements: "SELECT 1"}}},
	} {
		if err := s.SetJobs(list...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
