package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// This fails until a new major is in every table that docs/architecture.md lists.
func TestEveryMajorIsWhole(t *testing.T) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			name := "all-" + v.String()
			if !slices.Contains(goldenCases, name) {
				t.Errorf("goldenCases lacks %s", name)
			}
			for _, op := range craftedMissing(t, v) {
				if _, ok := craftedTypes[op]; !ok {
					t.Errorf("neither a fixture nor a crafted record is of type %s", op)
				}
			}
			dir := captured(t, name).Dir
			if text := walsift(t, "dump", "--stats=record", dir).OK(t); strings.Contains(text, "UNKNOWN") {
				t.Errorf("xlog/rmgr lacks a row:\n%s", text)
			}
			if text := walsift(t, "dump", "-r", "Storage", dir).OK(t); !strings.Contains(text, fmt.Sprintf("/PG_%v_", v)) {
				t.Error("xlog/rmgr lacks the name of a tablespace's directory")
			}
			if len(findEvents(t, dir, "--kind", "drop", "--table", "elsewhere")) != 1 {
				t.Error("xlog/catalog does not name the table that was dropped")
			}

			made := filepath.Join(t.TempDir(), "wal")
			walsift(t, "gen", "--out", made, "--pg", v.String(), "--workload", "tpcb", "--duration", "100ms", "--segment-size", "1MB").OK(t)
			walsift(t, "verify", made).OK(t)
			text := walsift(t, "dump", made).OK(t)
			if !regexp.MustCompile(`; xid 0:1\d\d\d; oid 24576; multi 1; offset \d; oldest xid 700 in DB 1; `).MatchString(text) {
				t.Error("xlog/xloggen and xlog/rmgr disagree about a checkpoint")
			}
			if v >= 16 && !strings.Contains(text, "nredirected: 1, ndead: 0, nunused: 0, redirected: [") {
				t.Error("xlog/xloggen and xlog/rmgr disagree about a prune")
			}
		})
	}
}

// A beta's records differ from the release's, and nothing is known of a later major's.
func TestBetasAndLaterMajorsAreOnlyFramed(t *testing.T) {
	for magic, version := range map[uint16]string{0xD119: "19 beta", 0xD121: "19 beta", 0xD123: "20 or later"} {
		c := unpacked(t, "overwrite-19")
		for _, name := range []string{c.FirstSegment, c.LastSegment} {
			data, err := os.ReadFile(c.path(name))
			check(t, err)
			for page := range slices.Chunk(data, xlog.DefaultPageSize) {
				if page[1] != 0 {
					page[0] = byte(magic)
				}
			}
			check(t, os.WriteFile(c.path(name), data, 0o644))
		}
		dump := walsift(t, "dump", c.Dir)
		if n := strings.Count(dump.OK(t), "desc: UNKNOWN"); int64(n) != c.Records || !strings.Contains(dump.Stderr, "PostgreSQL "+version+",") {
			t.Errorf("%X: %d of %d records are only framed, with the notes %q", magic, n, c.Records, dump.Stderr)
		}
		walsift(t, "verify", c.Dir).OK(t)
		if r := walsift(t, "find", c.Dir); r.Exit != 2 || !strings.Contains(r.Stderr, version) {
			t.Errorf("%X: find gives %+v", magic, r)
		}
	}
}

// REPACK (CONCURRENTLY) copies rows with inserts, and repeats in its copy what others do
// meanwhile. None of that is a user's change.
func TestRepackIsOnlyARewrite(t *testing.T) {
	t.Parallel()
	c := captured(t, "repack-19")
	var truth struct {
		Events []struct {
			XID         xlog.XID
			Kind, Table string
			Rows        int64
		}
		Counts map[string]int64 `json:"pg_stat_user_tables"`
	}
	text, err := os.ReadFile(c.path("case.json"))
	check(t, err)
	check(t, json.Unmarshal(text, &truth))
	var want []string
	for _, e := range truth.Events {
		want = append(want, fmt.Sprintln(e.XID, e.Kind, e.Table, e.Rows))
	}
	slices.Sort(want)
	for _, jobs := range []string{"-j1", "-j5"} {
		var got []string
		events := findEvents(t, c.Dir, "--min-rows", "1", jobs)
		for _, e := range events {
			got = append(got, fmt.Sprintln(e.XID, e.Kind, e.Relations[0].Name, e.Rows))
		}
		slices.Sort(got)
		sameText(t, "find", strings.Join(got, ""), strings.Join(want, ""))

		type counts struct {
			Key                       string
			Inserts, Updates, Deletes int64
			HOT                       int64 `json:"hot_updates"`
		}
		rows := walsiftJSON[struct{ Rows []counts }](t, 0, "stats", c.Dir, "--by", "table", "--table", "t", jobs).Rows
		if len(rows) != 1 {
			t.Fatalf("stats gives %+v", rows)
		}
		r := rows[0]
		if got := map[string]int64{"inserts": r.Inserts, "updates": r.Updates, "hot_updates": r.HOT, "deletes": r.Deletes}; !maps.Equal(got, truth.Counts) {
			t.Errorf("stats counts %v, and the server %v", got, truth.Counts)
		}
	}

	// Nor are they where the WAL ends before REPACK commits.
	other := findOne(t, c.Dir, "--kind", "delete", "--min-rows", "1")
	rewrites := findEvents(t, c.Dir, "--kind", "rewrite")
	repack := rewrites[slices.IndexFunc(rewrites, func(e findEvent) bool { return e.CommitLSN > other.CommitLSN })]
	if text := walsift(t, "find", c.Dir, "--min-rows", "100", "--end", repack.CommitLSN.String()).OK(t); strings.Contains(text, "Unfinished") {
		t.Errorf("the unfinished REPACK is named:\n%s", text)
	}
}
