package units

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// ParseTimeFrom is [ParseTime], and also reads the times that depend on now, whose
// zone is the local one:
//
//	1h    1h30min    10 minutes ago    now    14:03    14:03:27+02    yesterday 23:50
//
// A length of time is counted back from now, and a day in it is 24 hours. A time of
// day is today's, by the calendar of its own zone.
func ParseTimeFrom(s string, now time.Time) (time.Time, error) {
	text := strings.TrimSpace(s)
	if HasDate(text) {
		return ParseTime(s, now.Location())
	}
	if ago, ok := parseAgo(text); ok {
		return now.Add(-ago).UTC(), nil
	}
	m := regexp.MustCompile(`^(?i:(today|yesterday)\b)? *(\d\d?:[\d:.]+)? *(.*)$`).FindStringSubmatch(text)
	if m == nil || m[1] == "" && m[2] == "" {
		return time.Time{}, fmt.Errorf(`%q is not a time such as "2026-10-01 14:03:27+02", 14:03, 1h or "10 minutes ago"`, s)
	}
	day, clock, zone := m[1], m[2], m[3]
	if clock == "" {
		clock = "00:00"
	}
	year, month, date := now.In(calendarOf(zone, now)).Date()
	if strings.EqualFold(day, "yesterday") {
		date--
	}
	midnight := time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
	return ParseTime(strings.TrimSpace(midnight.Format(time.DateOnly)+" "+clock+" "+zone), now.Location())
}

// HasDate reports whether a time starts with a date, and so does not depend on when
// it is read.
func HasDate(s string) bool { return regexp.MustCompile(`^\s*\d{4}-`).MatchString(s) }

// calendarOf returns the zone that says which day it is. It leaves to [ParseTime]
// the refusal of a zone that is unknown.
func calendarOf(zone string, now time.Time) *time.Location {
	if local, _ := now.Zone(); strings.EqualFold(zone, local) {
		return now.Location()
	}
	if strings.Contains(zone, "/") {
		if named, err := time.LoadLocation(zone); err == nil {
			return named
		}
	}
	offset, ok := parseOffset(zone)
	if !ok {
		offset, ok = abbreviationOffset(strings.ToUpper(zone))
	}
	if !ok {
		return now.Location()
	}
	return time.FixedZone(zone, int(offset/time.Second))
}

// parseAgo reads "now", or numbers with units and perhaps "ago".
func parseAgo(s string) (total time.Duration, ok bool) {
	s = strings.ToLower(s)
	if s == "now" {
		return 0, true
	}
	s = strings.TrimSuffix(s, " ago")
	for {
		number, rest := cutNumber(s)
		s = strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyzµ")
		n, err := scaled(s, number, int64(spokenUnit(rest[:len(rest)-len(s)])), "")
		if err != nil || n > math.MaxInt64-int64(total) {
			return 0, false
		}
		total += time.Duration(n)
		if s = strings.TrimLeft(s, " "); s == "" {
			return total, true
		}
	}
}

// spokenUnit knows the units of [ParseDuration], and the words for them. It is zero
// for any other, such as a month, which has no one length.
func spokenUnit(word string) time.Duration {
	switch strings.TrimSuffix(word, "s") {
	case "sec", "second":
		return time.Second
	case "min", "minute":
		return time.Minute
	case "hr", "hour":
		return time.Hour
	case "day":
		return 24 * time.Hour
	case "w", "week":
		return 7 * 24 * time.Hour
	}
	unit, _ := ParseDuration("1" + word)
	return unit
}
