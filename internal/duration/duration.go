// Package duration reads and writes lengths of time as people type them: Go's
// units, and days.
package duration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	longest = 36500 * day
)

var (
	days       = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
	bareNumber = regexp.MustCompile(`^\d+(\.\d+)?$`)
)

// Parse reads a length such as 90s, 1h30m or 30d. It is never negative.
func Parse(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if bareNumber.MatchString(rest) {
		return 0, fmt.Errorf("%q needs a unit: write %ss, %[2]sm, %[2]sh or %[2]sd", text, rest)
	}
	var whole time.Duration
	if match := days.FindStringSubmatch(rest); match != nil {
		count, _ := strconv.ParseFloat(match[1], 64) // matched as a number
		whole, rest = time.Duration(min(count, 40000)*float64(day)), "0s"+match[2]
	}
	part, err := time.ParseDuration(rest)
	switch {
	case err != nil || part < 0:
		return 0, fmt.Errorf("%q is not a length of time: write it like 90s, 15m, 4h or 30d", text)
	case part > longest-whole:
		return 0, fmt.Errorf("%q is too long: the limit is 100 years", text)
	}
	return whole + part, nil
}

// Format writes a length so that Parse reads it back, with no zero parts.
func Format(d time.Duration) string {
	var text string
	if d >= 2*day {
		if text, d = fmt.Sprintf("%dd", d/day), d%day; d == 0 {
			return text
		}
	}
	text += d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Rough writes a length for a person to glance at.
func Rough(d time.Duration) string {
	switch {
	case d < time.Second:
		return Format(d.Round(time.Millisecond))
	case d < time.Hour:
		return Format(d.Round(time.Second))
	case d < 2*day:
		return Format(d.Round(time.Minute))
	default:
		return Format(d.Round(day))
	}
}
