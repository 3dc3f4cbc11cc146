// Package scheduler runs jobs once a tick across all the processes that share a
// database. Each tick is won under its job's row lock and gets one ledger row. A
// tick that falls inside a run is absorbed by it, never queued.
//
// Two runs of a job do not overlap as long as work stops when its context ends.
// Commands are killed by a guard process if need be. A [jobs.Func] cannot be: one
// that ignores its context, or whose process is frozen past its lease, can overlap
// the next run. Have what it writes to check [jobs.Run.Token].
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/singletond/singletond/internal/store"
	"github.com/singletond/singletond/internal/store/connect"
	"github.com/singletond/singletond/jobs"
)

// Options set up a [Scheduler]. Only Database is required.
type Options struct {
	// Database is a postgres:// URL, or sqlite:PATH for one machine.
	Database string
	// Replica names this process in history. The default is the host's name.
	Replica string
	// Version is shown beside the replica's name.
	Version string
	// LeaseTTL is how long a job stays locked after its holder was last heard
	// from: at least 2 seconds, and by default 2 minutes.
	LeaseTTL time.Duration
	// MaxRuns limits the runs in progress here, those waiting for a mutex aside.
	// The default suits the limit on open files.
	MaxRuns int
	// LedgerRetention is 400 days by default, and OutputRetention 30.
	LedgerRetention, OutputRetention time.Duration
	// OnEvent is called from many goroutines, and must not block.
	OnEvent func(Event)
}

const (
	day              = 24 * time.Hour
	shortestLeaseTTL = 2 * time.Second
)

func (o Options) withDefaults() (Options, error) {
	if o.Replica == "" {
		host, err := os.Hostname()
		if err != nil {
			return o, fmt.Errorf("name the replica: %w", err)
		}
		o.Replica = host
	}
	if o.OnEvent == nil {
		o.OnEvent = func(Event) {}
	}
	o.LeaseTTL = cmp.Or(o.LeaseTTL, 2*time.Minute)
	o.MaxRuns = cmp.Or(o.MaxRuns, runsThatFit())
	o.LedgerRetention = cmp.Or(o.LedgerRetention, 400*day)
	o.OutputRetention = cmp.Or(o.OutputRetention, 30*day)
	if o.LeaseTTL < shortestLeaseTTL {
		return o, fmt.Errorf("the lease must last at least %s", shortestLeaseTTL)
	}
	if o.MaxRuns < 0 || o.LedgerRetention < 0 || o.OutputRetention < 0 {
		return o, errors.New("MaxRuns and the retentions cannot be negative")
	}
	return o, nil
}

// runsThatFit allows each run four open files, after some for the replica itself.
func runsThatFit() int {
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // on failure, the usual limit stands
	return max(int(min(files.Cur, 1<<20))/4-32, 1)       //nolint:gosec // capped
}

// Scheduler is one replica.
type Scheduler struct {
	options  Options
	database *store.Store
	runs     *runs
	// wanted is the latest set of jobs, and changed says that it is new.
	wanted  atomic.Pointer[roster]
	changed signal
	used    atomic.Bool
}

// Open checks the options. The database is first contacted by Run.
func Open(options Options) (*Scheduler, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	database, err := connect.Lazy(options.Database)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{options: options, database: database, runs: newRuns(options.MaxRuns), changed: newSignal()}
	return s, s.SetJobs()
}

// SetJobs replaces the set of jobs, before or during Run. On an error the old set
// stays in force. Runs in progress go on, but for those of @always jobs that have
// changed or gone.
func (s *Scheduler) SetJobs(list ...jobs.Job) error {
	wanted, err := newRoster(list, s.options.LeaseTTL, s.database.PostgresURL())
	if err != nil {
		return err
	}
	s.wanted.Store(wanted)
	s.changed.raise()
	return nil
}

// Run schedules until ctx ends. It then starts nothing new, waits for the runs in
// progress, and returns nil. It waits for a database that is not up, and returns
// an error if that refuses it at first contact. It can be called once.
func (s *Scheduler) Run(ctx context.Context) error {
	if s.used.Swap(true) {
		return errors.New("a Scheduler runs only once")
	}
	defer s.database.Close()
	r, err := newReplica(s)
	if err != nil {
		return err
	}
	return r.serve(ctx)
}

// CancelRuns stops the runs in progress and starts no more, which cuts short the
// wait at the end of Run.
func (s *Scheduler) CancelRuns() { s.runs.abort() }
