// Command replica is one replica of a scheduler under test, whose jobs do nothing
// but note when they started. It prints "ready", and on SIGTERM a line for each start.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// load is jobs that all fall due together.
type load struct {
	database     string
	jobs         int
	every, phase time.Duration

	mu     sync.Mutex
	starts []start
}

type start struct {
	job      string
	tick, at time.Time
}

// Next is the first tick after a time.
func (l *load) Next(after time.Time) time.Time {
	return time.Unix(0, after.UnixNano()-(after.UnixNano()-int64(l.phase))%int64(l.every)).Add(l.every)
}

func (l *load) names() []string {
	names := make([]string, l.jobs)
	for i := range names {
		names[i] = "job-" + strconv.Itoa(i)
	}
	return names
}

func (l *load) note(job string, tick, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.starts = append(l.starts, start{job, tick, at})
}

func ready() { fmt.Println("ready") }

var schedulers = map[string]func(context.Context, *load) error{
	"singletond": runSingletond, "river": runRiver, "river-tuned": runTunedRiver, "gocron": runGocron, "floor": runFloor,
}

func main() {
	var l load
	flag.StringVar(&l.database, "database", "", "PostgreSQL URL")
	flag.IntVar(&l.jobs, "jobs", 1, "number of jobs")
	flag.DurationVar(&l.every, "every", time.Second, "time between ticks")
	flag.DurationVar(&l.phase, "phase", 0, "offset of the ticks")
	flag.Parse()
	run := schedulers[flag.Arg(0)]
	if run == nil {
		log.Fatalf("%q is no scheduler", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx, &l)
	if stop(); err != nil {
		log.Fatal(err)
	}
	l.mu.Lock()
	out := bufio.NewWriter(os.Stdout)
	for _, s := range l.starts {
		_, _ = fmt.Fprintln(out, "start", s.job, s.tick.UnixNano(), s.at.UnixNano())
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
