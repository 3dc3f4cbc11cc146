package schedule

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-ical"
	"github.com/teambition/rrule-go"
)

const (
	mostHolidays = 50_000
	// Recurrences stop at a fixed year, so that every replica gets the same days.
	lastHolidayYear = 2075
)

// ReadICS returns, in order, every day that an iCalendar file's events touch.
// Dates are taken as written, whatever their time zone.
func ReadICS(text string) (holidays []string, err error) {
	defer func() { // the decoder panics on some broken lines
		if recover() != nil {
			holidays, err = nil, errors.New("it is not an iCalendar file: a line is cut short")
		}
	}()
	days := map[string]bool{}
	for decoder := ical.NewDecoder(strings.NewReader(text)); ; {
		calendar, err := decoder.Decode()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("it is not an iCalendar file: %w", err)
		}
		if err := addEvents(days, calendar.Events()); err != nil {
			return nil, err
		}
	}
	if len(days) == 0 {
		return nil, errors.New("it has no events, or is cut short")
	}
	return slices.Sorted(maps.Keys(days)), nil
}

func addEvents(days map[string]bool, events []ical.Event) error {
	// An event with a RECURRENCE-ID replaces one occurrence of its series.
	replaced := map[string][]ical.Prop{}
	for _, event := range events {
		uid := valueOf(event, ical.PropUID)
		replaced[uid] = append(replaced[uid], event.Props.Values(ical.PropRecurrenceID)...)
	}
	for _, event := range events {
		if strings.EqualFold(valueOf(event, ical.PropStatus), "CANCELLED") {
			continue
		}
		excluded := event.Props.Values(ical.PropExceptionDates)
		if event.Props.Get(ical.PropRecurrenceID) == nil {
			excluded = slices.Concat(excluded, replaced[valueOf(event, ical.PropUID)])
		}
		if err := addEvent(days, event, excluded); err != nil {
			return fmt.Errorf("the event %q: %w", valueOf(event, ical.PropSummary), err)
		}
	}
	return nil
}

func addEvent(days map[string]bool, event ical.Event, excluded []ical.Prop) error {
	start, length, err := extent(event)
	if err != nil {
		return err
	}
	starts, err := occurrences(start, valueOf(event, ical.PropRecurrenceRule))
	extra, extraErr := wallTimes(event.Props.Values(ical.PropRecurrenceDates))
	skipped, skippedErr := wallTimes(excluded)
	if err := errors.Join(err, extraErr, skippedErr); err != nil {
		return err
	}
	const day = 24 * time.Hour
	for _, from := range slices.Concat(starts, extra) {
		if slices.ContainsFunc(skipped, func(t time.Time) bool { return t.Truncate(day).Equal(from.Truncate(day)) }) {
			continue
		}
		// The end is not part of the event.
		for t := from.Truncate(day); t.Before(from.Add(max(length, time.Second))); t = t.Add(day) {
			if days[t.Format(time.DateOnly)] = true; len(days) > mostHolidays {
				return fmt.Errorf("the calendar has more than %d holidays", mostHolidays)
			}
		}
	}
	return nil
}

func extent(event ical.Event) (start time.Time, length time.Duration, err error) {
	times, err := wallTimes(slices.Concat(event.Props.Values(ical.PropDateTimeStart), event.Props.Values(ical.PropDateTimeEnd)))
	switch lasts := event.Props.Get(ical.PropDuration); {
	case err != nil:
		return start, 0, err
	case event.Props.Get(ical.PropDateTimeStart) == nil:
		return start, 0, errors.New("it has no DTSTART")
	case len(times) > 1:
		length = times[1].Sub(times[0])
	case lasts != nil:
		length, err = lasts.Duration()
	}
	if length > 366*24*time.Hour {
		err = errors.New("it lasts more than a year")
	}
	return times[0], length, err
}

func occurrences(start time.Time, rule string) ([]time.Time, error) {
	if rule == "" {
		return []time.Time{start}, nil
	}
	options, err := rrule.StrToROption(strings.ToUpper(rule))
	if err != nil || options.Freq > rrule.DAILY || len(options.Byhour)+len(options.Byminute)+len(options.Bysecond) > 0 {
		return nil, fmt.Errorf("its rule %q is not a yearly, monthly, weekly or daily one", rule)
	}
	options.Dtstart = start
	if end := time.Date(lastHolidayYear+1, time.January, 0, 0, 0, 0, 0, time.UTC); options.Until.IsZero() || options.Until.After(end) {
		options.Until = end
	}
	recurrence, err := rrule.NewRRule(*options)
	if err != nil {
		return nil, fmt.Errorf("its rule %q: %w", rule, err)
	}
	return recurrence.All(), nil
}

// wallTimes reads lists of dates, or of dates and times, as if they were in UTC.
func wallTimes(properties []ical.Prop) (times []time.Time, err error) {
	for _, property := range properties {
		for value := range strings.SplitSeq(property.Value, ",") {
			written := strings.TrimSuffix(strings.TrimSpace(value), "Z")
			if !strings.Contains(written, "T") {
				written += "T000000"
			}
			t, err := time.Parse("20060102T150405", written)
			if err != nil {
				return nil, fmt.Errorf("its %s, %q, is not a date", property.Name, value)
			}
			times = append(times, t)
		}
	}
	return times, nil
}

func valueOf(event ical.Event, name string) string {
	if property := event.Props.Get(name); property != nil {
		return strings.TrimSpace(property.Value)
	}
	return ""
}
