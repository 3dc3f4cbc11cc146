// Package schedule computes when jobs are due. It is pure arithmetic on whole
// seconds, so every replica gets the same ticks.
package schedule

import (
	"errors"
	"math/bits"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	// horizon is how far a search goes. A valid schedule can wait 40 years.
	horizon = 50 * 366 * secondsPerDay
	// MostExpressions limits the schedules of one job.
	MostExpressions = 100
)

// Spec is all that decides a job's ticks. It is stored in the database as JSON.
type Spec struct {
	Expressions []string  `json:"expressions,omitempty"`
	Timezone    string    `json:"timezone,omitempty"`
	Window      string    `json:"window,omitempty"`
	Calendar    *Calendar `json:"calendar,omitempty"`
}

// Schedule is a compiled Spec. It never changes, so it may be shared.
type Schedule struct {
	rules          []rule
	always, reboot bool
	// The window and the working days are in this zone.
	zone    *time.Location
	window  *window
	working *workingDays
}

// rule is one expression that ticks. Its times are Unix seconds.
type rule interface {
	// next is the first tick from one time up to a limit.
	next(from, limit int64) (int64, bool)
	// secondsOf has a bit for each tick in the minute that starts at a time.
	secondsOf(minute int64) uint64
	words() string
}

// Compile checks a spec. One with no expressions is valid and never ticks.
func Compile(spec Spec) (*Schedule, error) {
	if len(spec.Expressions) > MostExpressions {
		return nil, errors.New("a job may have at most 100 schedules")
	}
	s := &Schedule{}
	var errs [3]error
	s.zone, errs[0] = Zone(spec.Timezone)
	s.window, errs[1] = parseWindow(spec.Window)
	s.working, errs[2] = spec.Calendar.compile()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	zones := map[*time.Location]bool{}
	for _, text := range spec.Expressions {
		zone, err := s.add(text)
		if err != nil {
			return nil, err
		}
		zones[zone] = true
	}
	if len(zones) == 1 { // a zone named by every expression is the job's
		for s.zone = range zones {
			break
		}
	}
	return s, s.check(len(spec.Expressions))
}

func (s *Schedule) check(expressions int) error {
	if s.always && (expressions > 1 || s.window != nil || s.working != nil) {
		return errors.New("@always keeps a job running, so it takes no other schedule, window or calendar")
	}
	// From a fixed time, so that the answer is the same on any day.
	from := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
	for _, r := range s.rules {
		if _, ok := r.next(from, from+horizon); !ok {
			return errors.New("the schedule can never fire: no month has such a day")
		}
		if _, ok := s.nextOf(r, from, from+horizon); !ok {
			return errors.New("the schedule can never fire: all its times are outside the window or on non-working days")
		}
	}
	return nil
}

// Always reports whether the job is to be kept running.
func (s *Schedule) Always() bool { return s.always }

// Reboot reports whether a replica's start kicks the job off.
func (s *Schedule) Reboot() bool { return s.reboot }

// Location is the job's time zone.
func (s *Schedule) Location() *time.Location { return s.zone }

// Next is the first tick strictly after a time.
func (s *Schedule) Next(after time.Time) (time.Time, bool) {
	from := after.Unix() + 1
	tick, ok := s.next(from, from+horizon)
	if !ok {
		return time.Time{}, false
	}
	return utc(tick), true
}

// Previous is the last tick at or before a time.
func (s *Schedule) Previous(t time.Time) (time.Time, bool) {
	for reach := time.Minute; reach < 2*horizon*time.Second; reach *= 2 {
		if stretch := s.Between(t.Add(-reach), t); stretch.Count > 0 {
			return stretch.Last, true
		}
	}
	return time.Time{}, false
}

func (s *Schedule) next(from, limit int64) (tick int64, found bool) {
	for _, r := range s.rules {
		if t, ok := s.nextOf(r, from, limit); ok {
			tick, limit, found = t, t, true
		}
	}
	return tick, found
}

// nextOf is a rule's first tick that the window and the calendar allow.
func (s *Schedule) nextOf(r rule, from, limit int64) (int64, bool) {
	for {
		tick, ok := r.next(from, limit)
		if !ok || s.window == nil && s.working == nil {
			return tick, ok
		}
		period := periodAt(s.zone, tick)
		closedFor := s.closedFor(tick + period.offset)
		if closedFor == 0 {
			return tick, true
		}
		from = min(tick+closedFor, period.end)
	}
}

// closedFor is how many seconds from a wall-clock time are sure to have no tick.
func (s *Schedule) closedFor(wall int64) int64 {
	day, second := splitDay(wall)
	if s.working != nil && !s.working.has(day) {
		return secondsPerDay - second
	}
	return s.window.opensIn(second)
}

// Stretch is a run of consecutive ticks.
type Stretch struct {
	First, Last time.Time
	Count       int64
}

// Between finds the ticks after one time, up to and including another. It counts
// a minute at a time, so a per-second schedule costs no more than a per-minute one.
func (s *Schedule) Between(after, through time.Time) Stretch {
	var first, last, count int64
	for from, limit := after.Unix()+1, through.Unix(); ; {
		tick, ok := s.next(from, limit)
		if !ok {
			break
		}
		minute := tick - floorMod(tick, 60)
		seconds := uint64(1) << (tick - minute)
		for _, r := range s.rules {
			seconds |= r.secondsOf(minute)
		}
		seconds &= ^uint64(0) << (tick - minute) & (^uint64(0) >> (63 - min(limit-minute, 59)))
		if count == 0 {
			first = tick
		}
		count += int64(bits.OnesCount64(seconds))
		last, from = minute+int64(bits.Len64(seconds))-1, minute+60
	}
	if count == 0 {
		return Stretch{}
	}
	return Stretch{First: utc(first), Last: utc(last), Count: count}
}

func utc(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func floorMod(a, b int64) int64 { return (a%b + b) % b }

// splitDay splits a wall-clock time into days since 1970 and seconds since midnight.
func splitDay(wall int64) (day, second int64) {
	second = floorMod(wall, secondsPerDay)
	return (wall - second) / secondsPerDay, second
}
