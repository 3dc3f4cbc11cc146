package schedule

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// days is the two day fields, with the forms that robfig/cron lacks.
type days struct {
	ofMonth uint64
	// beforeLast has bit n for L-n, and nearest has bit n for nW.
	beforeLast, nearest uint64
	lastWorking         bool
	working             *workingDays

	ofWeek uint64
	// nthOfWeek has, for each weekday, bit n for #n and bit 0 for L.
	nthOfWeek [7]uint64

	// either is set when neither field starts with a star: one match is then enough.
	either bool
}

type date struct {
	number                           int64 // days since 1970
	month, day, weekday, monthLength int
}

func dateOf(number int64) date {
	t := utc(number * secondsPerDay)
	year, month, day := t.Date()
	return date{number, int(month), day, int(t.Weekday()), time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()}
}

func (f *days) has(d date) bool {
	inMonth := has(f.ofMonth, d.day) || has(f.beforeLast, d.monthLength-d.day) || f.hasWorking(d)
	nth := f.nthOfWeek[d.weekday]
	inWeek := has(f.ofWeek, d.weekday) || has(nth, (d.day+6)/7) || has(nth, 0) && d.day+7 > d.monthLength
	if f.either {
		return inMonth || inWeek
	}
	return inMonth && inWeek
}

func (f *days) hasWorking(d date) bool {
	if f.lastWorking && f.nearestWorking(d, d.monthLength) == d.day {
		return true
	}
	for target := firstFrom(f.nearest, 1); target <= d.monthLength; target = firstFrom(f.nearest, target+1) {
		if f.nearestWorking(d, target) == d.day {
			return true
		}
	}
	return false
}

// nearestWorking is the working day of d's month nearest to a target: the earlier
// of two as near, or 0 if the month has none.
func (f *days) nearestWorking(d date, target int) int {
	for distance := range d.monthLength {
		for _, day := range [...]int{target - distance, target + distance} {
			if day >= 1 && day <= d.monthLength && f.working.has(d.number+int64(day-d.day)) {
				return day
			}
		}
	}
	return 0
}

var (
	beforeLastItem = regexp.MustCompile(`^l(?:-([12]?\d|30))?$`)
	nearestItem    = regexp.MustCompile(`^(0?[1-9]|[12]\d|3[01])w$`)
	nthItem        = regexp.MustCompile(`^([0-7])(?:l|#([1-5]))$`)
	openRange      = regexp.MustCompile(`^(\d+)/`)
	weekdayNumbers = strings.NewReplacer("sun-sun", "0", "-sun", "-7",
		"sun", "0", "mon", "1", "tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6", "*", "0-7", "?", "0-7")
)

// number reads digits that a pattern matched. None is 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func parseDays(ofMonth, ofWeek string, working *workingDays) (days, error) {
	f := days{either: !starred(ofMonth) && !starred(ofWeek), working: working}
	if working == nil {
		f.working = mondayToFriday
	}
	for item := range strings.SplitSeq(ofMonth, ",") {
		if match := beforeLastItem.FindStringSubmatch(item); match != nil {
			f.beforeLast |= 1 << number(match[1])
		} else if match := nearestItem.FindStringSubmatch(item); match != nil {
			f.nearest |= 1 << number(match[1])
		} else if item == "lw" {
			f.lastWorking = true
		} else if plain, err := parseField("day", cron.Dom, item); err == nil {
			f.ofMonth |= plain
		} else {
			return f, err
		}
	}
	for item := range strings.SplitSeq(ofWeek, ",") {
		numeric := openRange.ReplaceAllString(weekdayNumbers.Replace(item), "$1-7/")
		if match := nthItem.FindStringSubmatch(numeric); match != nil {
			f.nthOfWeek[number(match[1])%7] |= 1 << number(match[2])
		} else if plain, err := parseField("weekday", cron.Minute, numeric); err == nil && plain < 1<<8 {
			f.ofWeek |= plain&0x7f | plain>>7
		} else {
			return f, badField("weekday", item)
		}
	}
	return f, nil
}
