package schedule

import (
	"math/bits"
	"time"
)

// every ticks at multiples of so many seconds since the Unix epoch.
type every int64

func (e every) next(from, limit int64) (int64, bool) {
	tick := from + floorMod(-from, int64(e))
	return tick, tick <= limit
}

func (e every) secondsOf(minute int64) (seconds uint64) {
	for second := floorMod(-minute, int64(e)); second < 60; second += int64(e) {
		seconds |= 1 << second
	}
	return seconds
}

// cronRule ticks when a zone's wall clock matches its fields.
type cronRule struct {
	seconds, minutes, hours, months uint64
	days                            days
	zone                            *time.Location
	// fixed is set when neither the minute nor the hour is a wildcard. Such a rule
	// ticks once for a time that the clocks repeat, and at the change for one that
	// they skip.
	fixed bool
}

func (r *cronRule) next(from, limit int64) (int64, bool) {
	for from <= limit {
		p := periodAt(r.zone, from)
		if _, skipped := r.skippedAt(p); skipped && r.fixed && from == p.start {
			return from, true
		}
		wall := from + p.offset
		if r.fixed {
			wall = max(wall, p.start+p.offsetBefore)
		}
		if match, ok := r.nextOnWall(wall, min(limit, p.end-1)+p.offset); ok {
			return match - p.offset, true
		}
		from = p.end
	}
	return 0, false
}

// skippedAt finds a matching wall-clock time that the start of a period jumped over.
func (r *cronRule) skippedAt(p period) (wall int64, ok bool) {
	return r.nextOnWall(p.start+p.offsetBefore, p.start+p.offset-1)
}

func (r *cronRule) secondsOf(minute int64) uint64 {
	p := periodAt(r.zone, minute)
	wall := minute + p.offset
	if _, ok := r.nextOnWall(wall, wall+59); !ok || r.fixed && wall < p.start+p.offsetBefore {
		return 0
	}
	return r.seconds
}

// nextOnWall is the first match between two wall-clock times, both included.
func (r *cronRule) nextOnWall(from, limit int64) (int64, bool) {
	if from > limit {
		return 0, false
	}
	for day, second := splitDay(from); day*secondsPerDay <= limit; day, second = day+1, 0 {
		d := dateOf(day)
		if !has(r.months, d.month) {
			day += int64(d.monthLength - d.day)
		} else if found, ok := r.nextInDay(int(second)); ok && r.days.has(d) {
			wall := day*secondsPerDay + int64(found)
			return wall, wall <= limit
		}
	}
	return 0, false
}

func (r *cronRule) nextInDay(from int) (int, bool) {
	for hour := firstFrom(r.hours, from/3600); hour < 24; hour = firstFrom(r.hours, hour+1) {
		inHour := max(from-hour*3600, 0)
		for minute := firstFrom(r.minutes, inHour/60); minute < 60; minute = firstFrom(r.minutes, minute+1) {
			if second := firstFrom(r.seconds, max(inHour-minute*60, 0)); second < 60 {
				return hour*3600 + minute*60 + second, true
			}
		}
	}
	return 0, false
}

func has(set uint64, value int) bool { return set>>value&1 == 1 }

// firstFrom is the least member of a set from a value on, or 64.
func firstFrom(set uint64, value int) int { return bits.TrailingZeros64(set >> value << value) }
