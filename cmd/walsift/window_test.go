package main

import (
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func TestTimesCountBackFromOneNow(t *testing.T) {
	t.Setenv("TZ", "UTC")
	defer func(real time.Time) { started = real }(started)
	started = time.Date(2026, 10, 1, 15, 0, 0, 0, time.UTC)
	var steps []xloggen.Step
	for _, minutes := range []time.Duration{150, 90, 70, 30, 5} {
		steps = append(steps, commitAt(started.Add(-minutes*time.Minute)))
	}
	dir := xlogtest.New(t, xloggen.Options{}, steps...).Dir(t)
	for _, tc := range []struct {
		args    []string
		commits int
		note    string
	}{
		{[]string{"--since", "2h", "--until", "1h"}, 2, ""},
		{[]string{"--since", "10 minutes ago"}, 1, ""},
		{[]string{"--since", "13:40", "--until", "23:00"}, 3, ""},
		{[]string{"--since", "23:50"}, 0, "2026-10-01 23:50:00 UTC, which is yet to come"},
	} {
		got := runWalsift(t, append([]string{"dump", dir}, tc.args...)...)
		noted := strings.Contains(got.stderr, tc.note) && (got.stderr == "") == (tc.note == "")
		if got.status != 0 || strings.Count(got.stdout, "desc: COMMIT") != tc.commits || !noted {
			t.Errorf("%v: got %+v, want %d commits and the note %q", tc.args, got, tc.commits, tc.note)
		}
	}
	if got := runWalsift(t, "find", dir, "--at", "1h", "--format", "json"); got.status != 0 || !strings.Contains(got.stdout, "2026-10-01T14:00:00.000000Z") {
		t.Errorf("find --at: %+v", got)
	}
}
