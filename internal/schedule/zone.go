package schedule

import (
	"fmt"
	"math"
	"sync"
	"time"
	_ "time/tzdata" // for machines and images that have none
)

var zones sync.Map // of name to *time.Location

// Zone finds a time zone by its IANA name. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	if cached, ok := zones.Load(name); ok {
		zone, _ := cached.(*time.Location)
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone: use an IANA name such as Europe/London, in that letter case", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// period is a stretch of time in which a zone's clocks do not change.
type period struct {
	start, end, offset int64
	// offsetBefore is the offset of the period before.
	offsetBefore int64
}

func periodAt(zone *time.Location, t int64) period {
	local := time.Unix(t, 0).In(zone)
	_, offset := local.Zone()
	p := period{start: math.MinInt64 / 2, end: math.MaxInt64 / 2, offset: int64(offset), offsetBefore: int64(offset)}
	start, end := local.ZoneBounds()
	if !start.IsZero() {
		_, before := start.Add(-time.Second).Zone()
		p.start, p.offsetBefore = start.Unix(), int64(before)
	}
	if !end.IsZero() {
		p.end = end.Unix()
	}
	if p.end <= t { // on the last day of a leap year, Go ends the period a day early
		p.end += secondsPerDay
	}
	return p
}
