package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/singletond/singletond/internal/kickoff"
	"github.com/singletond/singletond/internal/notify"
	"github.com/singletond/singletond/internal/schedule"
	"github.com/singletond/singletond/internal/textfile"
	"github.com/singletond/singletond/jobs"
	"github.com/singletond/singletond/lease"
)

// defaults is what a job starts from.
type defaults struct {
	Spec
	// digest stands for the keys that were written.
	digest []byte
}

func (l *loader) readJobs(files []*file, crontab string) {
	inherited := defaults{Spec: Spec{
		Timezone: cmp.Or(l.Settings.Timezone, "UTC"), OnLost: "continue", LeaseTTL: length(cmp.Or(l.Settings.LeaseTTL, defaultLease)),
		StopGrace: length(10 * time.Second), RetryDelay: length(10 * time.Second), CatchUp: length(time.Hour),
	}}
	meantToBeEmpty := false
	for i, f := range files {
		own := inherited.with(f.sections["defaults"])
		if i == 0 {
			inherited = own
		}
		sections := slices.DeleteFunc([]value{f.sections["jobs"], f.sections["interfaces"]}, func(v value) bool { return !v.present() })
		slices.SortFunc(sections, func(a, b value) int { return cmp.Compare(a.line, b.line) })
		for _, section := range sections {
			meantToBeEmpty = meantToBeEmpty || section.node.Kind == yaml.MappingNode
			l.readSection(section.entries(), own)
		}
	}
	if crontab != "" {
		l.readCrontab(crontab, inherited)
	} else if len(l.Jobs)+len(l.mistakes) == 0 && !meantToBeEmpty && (l.purpose == ForRun || len(l.Mutexes) == 0) {
		l.mistakes = Mistakes{{File: files[0].name, Line: 1, Text: "there are no jobs: add some under `jobs:`, or write `jobs: {}` for none"}}
	}
	l.checkFollowers()
}

func (d defaults) with(v value) defaults {
	if v.present() {
		found := jobKeys.read(&d.Spec, v)
		for _, key := range notInDefaults {
			if found[key].present() {
				found[key].fail("%s cannot be a default: give it to each job, or share it with an anchor", key)
			}
		}
		d.Command, d.HTTP, d.SQL, d.After, d.Kickoff, d.digest = nil, nil, "", nil, nil, d.digestWith(v)
	}
	return d
}

// digestWith covers values as they were written, so that replicas agree on it
// though their variables differ. Comments and layout play no part.
func (d defaults) digestWith(v value) []byte {
	sum := sha256.New()
	sum.Write(d.digest)
	addNode(sum, v.node)
	return sum.Sum(nil)
}

func addNode(sum hash.Hash, node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	_, _ = fmt.Fprintf(sum, "%d %d %s", len(node.Content), len(node.Value), node.Value)
	for _, child := range node.Content {
		addNode(sum, child)
	}
}

func (l *loader) readSection(entries []value, inherited defaults) {
	if len(l.Jobs)+len(entries) > MostJobs {
		entries[max(MostJobs-len(l.Jobs), 0)].fail("this is past the limit of %d jobs", MostJobs)
		return
	}
	l.Jobs = slices.Grow(l.Jobs, len(entries))
	for _, v := range entries {
		if first, repeated := l.places[v.key]; repeated {
			v.fail("the name %q is already used at %s:%d; jobs and interfaces share their names", v.key, first.File, first.Line)
			continue
		}
		l.places[v.key] = textfile.Remark{File: v.file.name, Line: v.line}
		if err := checkName(v.key); err != nil {
			v.fail("%q cannot name a job: %v", v.key, err)
		}
		l.readJob(v, inherited)
	}
}

func (l *loader) readJob(v value, inherited defaults) {
	s := inherited.Spec
	found := jobKeys.read(&s, v)
	job := jobs.Job{
		Name: v.key, Description: s.Description, Revision: hex.EncodeToString(inherited.digestWith(v)[:8]),
		Schedules: s.Schedule, Timezone: s.Timezone, Window: s.Window, Calendar: l.calendars[s.Calendar],
		After: s.After, FollowUp: s.FollowUp, Paused: s.Paused, OnLost: jobs.OnLost(s.OnLost),
		Timeout: time.Duration(s.Timeout), Retries: s.Retries, LeaseTTL: time.Duration(s.LeaseTTL),
		CatchUp: s.CatchUp.explicit(), StopGrace: s.StopGrace.explicit(), RetryDelay: s.RetryDelay.explicit(),
	}
	if kind := kindOf(v, found, "command", "http", "sql", "steps"); kind == "steps" {
		job.Work = s.buildSteps(found["steps"])
	} else {
		job.Work = s.build(kind, found)
	}
	cmp.Or(found["schedule"], v).compiles(schedule.Spec{
		Expressions: s.Schedule, Timezone: s.Timezone, Window: s.Window, Calendar: (*schedule.Calendar)(job.Calendar),
	})
	for _, name := range s.Mutex {
		job.Mutexes = append(job.Mutexes, lease.Mutex{Name: name, Backend: l.Mutexes[name].Backend})
	}
	if s.MutexWait != nil {
		job.MutexWait = s.MutexWait.explicit()
	}
	l.Jobs = append(l.Jobs, job)
	l.noteEdges(v.key, &s, found)
}

// explicit keeps a written zero from being taken for the default.
func (l length) explicit() time.Duration { return max(time.Duration(l), time.Nanosecond) }

// noteEdges keeps the keys that are not the scheduler's business.
func (l *loader) noteEdges(name string, s *Spec, found map[string]value) {
	for _, r := range s.Notify {
		l.Notify[name] = append(l.Notify[name], notify.Rule{On: r.On, Webhook: r.Webhook.filled, Email: r.Email, From: r.From})
	}
	if len(s.After) > 0 {
		l.followers = append(l.followers, follower{name, s.After, found["after"]})
	}
	if s.Kickoff != nil {
		source := kickoff.Queue{URL: s.Kickoff.URL.written, Queue: s.Kickoff.Queue}
		if other, taken := l.queues[source]; taken {
			found["kickoff"].fail("%q reads this queue too, and each message would reach only one of them: use `after`, or another queue", other)
		}
		l.queues[source] = name
		l.Kickoffs = append(l.Kickoffs, kickoff.Queue{Job: name, URL: s.Kickoff.URL.filled, Queue: s.Kickoff.Queue})
	}
	if l.purpose == ForCheck {
		l.Resolved[name] = s
	}
}

type scheduleKey struct {
	expressions, timezone, window string
	calendar                      *schedule.Calendar
}

// compiles reports whether a spec is good, trying each distinct one once.
func (v value) compiles(spec schedule.Spec) bool {
	key := scheduleKey{strings.Join(spec.Expressions, "\n"), spec.Timezone, spec.Window, spec.Calendar}
	err, tried := v.file.schedules[key]
	if !tried {
		_, err = schedule.Compile(spec)
		v.file.schedules[key] = err
	}
	return v.check(err)
}
