package units

import (
	"strings"
	"testing"
	"time"
)

func TestParseTimeFrom(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Skip(err)
	}
	// It is still the 25th in UTC, on which the clocks of Paris went back.
	now := time.Date(2026, 10, 26, 0, 30, 0, 0, paris)
	for text, want := range map[string]string{
		"now":                    "10-25 23:30:00",
		"1h":                     "10-25 22:30:00",
		"1.5 h":                  "10-25 22:00:00",
		"1h30m":                  "10-25 22:00:00",
		"500ms":                  "10-25 23:29:59.5",
		"30s":                    "10-25 23:29:30",
		" 10 Minutes ago ":       "10-25 23:20:00",
		"1 hour 5 mins ago":      "10-25 22:25:00",
		"1 day ago":              "10-24 23:30:00",
		"2 weeks":                "10-11 23:30:00",
		"0:10":                   "10-25 23:10:00",
		"14:03:27.5":             "10-26 13:03:27.5",
		"14:03 CET":              "10-26 13:03:00",
		"14:03Z":                 "10-25 14:03:00",
		"14:03 UTC":              "10-25 14:03:00",
		"14:03-05":               "10-25 19:03:00",
		"14:03+09":               "10-26 05:03:00",
		"14:03 America/New_York": "10-25 18:03:00",
		"today":                  "10-25 23:00:00",
		"yesterday":              "10-24 22:00:00",
		"Yesterday 23:50":        "10-25 22:50:00",
		"yesterday 23:50 UTC":    "10-24 23:50:00",
		"2026-10-01 14:00":       "10-01 12:00:00",
	} {
		if got, err := ParseTimeFrom(text, now); err != nil || got.Format("2006-01-02 15:04:05.999 MST") != "2026-"+want+" UTC" {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a time", "10": "not a time", "ago": "not a time", "-1h": "not a time", "1 month ago": "not a time",
		"1h hence": "not a time", "99999 weeks": "not a time", "15000w 15000w": "not a time", "25:00": "not a time", "14:03\nx": "not a time",
		"2026-13-01": "not a time", "14:03 CST": "several meanings", "2:30 pm": "unknown", "yesterday 02:30": "came twice",
	} {
		if got, err := ParseTimeFrom(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"1h", "14:03", "now"} {
		if got, err := ParseTime(text, paris); err == nil {
			t.Errorf("ParseTime takes %q for %v", text, got)
		}
	}
}
