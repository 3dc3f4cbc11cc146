package config

import (
	"maps"
	"slices"
	"time"

	"github.com/singletond/singletond/internal/broker"
	"github.com/singletond/singletond/internal/notify"
	"github.com/singletond/singletond/internal/schedule"
	"github.com/singletond/singletond/internal/suggest"
)

var jobKeys = withWorkKeys(keys[*Spec]{
	"description": func(s *Spec, v value) { s.Description = v.verbatim() },
	"schedule": func(s *Spec, v value) {
		s.Schedule = nil
		for _, item := range v.items() {
			if text := item.text(); text != "" && item.compiles(schedule.Spec{Expressions: []string{text}}) {
				s.Schedule = append(s.Schedule, text)
			}
		}
	},
	"timezone": func(s *Spec, v value) {
		if text := v.text(); v.compiles(schedule.Spec{Timezone: text}) {
			s.Timezone = text
		}
	},
	"window": func(s *Spec, v value) {
		if text := v.text(); v.compiles(schedule.Spec{Window: text}) {
			s.Window = text
		}
	},
	"calendar": func(s *Spec, v value) {
		if s.Calendar = v.text(); s.Calendar != "" && v.file.calendars[s.Calendar] == nil {
			v.fail("there is no calendar %q under `calendars`%s", s.Calendar, suggest.Hint(s.Calendar, slices.Sorted(maps.Keys(v.file.calendars))))
		}
	},
	"steps":       func(*Spec, value) {}, // read last, since they inherit from the other keys
	"timeout":     func(s *Spec, v value) { s.Timeout = v.length(0) },
	"stop_grace":  func(s *Spec, v value) { s.StopGrace = v.length(0) },
	"retry_delay": func(s *Spec, v value) { s.RetryDelay = v.length(0) },
	"catch_up":    func(s *Spec, v value) { s.CatchUp = v.length(0) },
	"lease_ttl":   func(s *Spec, v value) { s.LeaseTTL = v.length(shortestLease) },
	"mutex_wait":  func(s *Spec, v value) { s.MutexWait = new(v.length(0)) },
	"retries": func(s *Spec, v value) {
		s.Retries = parsed(v, func(text string) (int, error) { return parseCount(text, 0, 100_000) })
	},
	"on_lost": func(s *Spec, v value) { s.OnLost = v.oneOf("continue", "retry", "hold") },
	"mutex": func(s *Spec, v value) {
		s.Mutex = v.texts()
		for _, name := range s.Mutex {
			v.check(CheckMutexName(name))
		}
	},
	"after":     func(s *Spec, v value) { s.After = v.texts() },
	"follow_up": func(s *Spec, v value) { s.FollowUp = v.boolean() },
	"paused":    func(s *Spec, v value) { s.Paused = v.boolean() },
	"kickoff": func(s *Spec, v value) {
		s.Kickoff = &kickoffSpec{}
		if len(kickoffKeys.read(s.Kickoff, v)) < len(kickoffKeys) {
			v.fail("kickoff needs the `url` of a broker and the name of a `queue`")
		}
	},
	"notify": func(s *Spec, v value) {
		s.Notify = nil
		for _, item := range v.items() {
			s.Notify = append(s.Notify, readRule(item))
		}
	},
})

// notInDefaults are the keys that make a job what it is.
var notInDefaults = []string{"command", "http", "sql", "steps", "after", "kickoff"}

func withWorkKeys(own keys[*Spec]) keys[*Spec] {
	for key, take := range workKeys {
		own[key] = func(s *Spec, v value) { take(&s.workSpec, v) }
	}
	return own
}

func (v value) length(least time.Duration) length {
	return length(parsed(v, func(text string) (time.Duration, error) { return parseLength(text, least) }))
}

var kickoffKeys = keys[*kickoffSpec]{
	"url":   func(k *kickoffSpec, v value) { k.URL = address(v.address(broker.CheckURL)) },
	"queue": func(k *kickoffSpec, v value) { k.Queue = parsed(v, parseQueueName) },
}

var ruleKeys = keys[*ruleSpec]{
	"on": func(r *ruleSpec, v value) {
		r.On = nil
		for _, item := range v.items() {
			r.On = append(r.On, notify.Occasion(item.oneOf("failure", "recovery", "overrun", "missed", "output")))
		}
	},
	"webhook": func(r *ruleSpec, v value) { r.Webhook = address(v.address(checkWebURL)) },
	"email": func(r *ruleSpec, v value) {
		for _, item := range v.items() {
			r.Email = append(r.Email, item.address(notify.CheckAddress).filled)
		}
	},
	"from": func(r *ruleSpec, v value) { r.From = v.address(notify.CheckAddress).filled },
}

func readRule(v value) ruleSpec {
	r := ruleSpec{On: []notify.Occasion{notify.Failure, notify.Recovery}}
	if found := ruleKeys.read(&r, v); found["webhook"].present() == (len(r.Email) > 0) {
		v.fail("each entry of notify needs either a `webhook` or an `email`")
	}
	return r
}
