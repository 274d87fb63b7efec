package rows

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

func openCase(t *testing.T, name string, o Options) *Reader {
	t.Helper()
	dir := filepath.Join("../../testdata", name)
	a, err := reader.Open(dir, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	r := NewReader(a, o)
	if schema, err := os.ReadFile(filepath.Join(dir, "shop.schema")); err == nil {
		if err := r.Catalog().ReadSchema(bytes.NewReader(schema), a.Format()); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

type lines []string

func (l *lines) Add(c *Change) {
	*l = append(*l, fmt.Sprintln(c.Op, c.LSN, c.Transaction, c.Table.File, c.Table.Name, c.Old, c.New))
}

func (l *lines) Reset() { *l = (*l)[:0] }

func allChanges(t *testing.T, r *Reader) (all lines) {
	t.Helper()
	summary, err := r.Each(t.Context(), func(c *Change) error {
		all.Add(c)
		return nil
	})
	if err != nil || int(summary.Changes) != len(all) {
		t.Fatalf("%d changes are counted as %d, with the error %v", len(all), summary.Changes, err)
	}
	return all
}

func TestMemoryAndWorkersChangeNothing(t *testing.T) {
	for _, name := range []string{"confirmed/shop-18", "confirmed/redo-19", "incident-18", "pgbench-18", "all-13", "all-19", "promotion-18"} {
		want := allChanges(t, openCase(t, name, Options{Scan: reader.ScanOptions{Workers: 1}}))
		r := openCase(t, name, Options{Scan: reader.ScanOptions{Workers: 5}})
		r.pagesInMemory, r.chunksInMemory = 2, 1
		var got lines
		_, err := Scan(t.Context(), r, func() *lines { return new(lines) }, func(l *lines) error {
			got = append(got, *l...)
			return nil
		})
		if err != nil || len(want) < 100 || !slices.Equal(got, want) {
			t.Errorf("%s: %d changes differ from the %d of one worker, with the error %v", name, len(got), len(want), err)
		}
	}
}

// The second pass starts at a checkpoint and follows fewer files if it can. That must lose nothing.
func TestOneTransactionIsAsAmongAll(t *testing.T) {
	for _, name := range []string{"incident-18", "pgbench-18", "all-16"} {
		byXID, order := map[xlog.XID]*lines{}, []xlog.XID{}
		if _, err := openCase(t, name, Options{}).Each(t.Context(), func(c *Change) error {
			if xid := c.Transaction.XID; byXID[xid] == nil {
				byXID[xid], order = new(lines), append(order, xid)
			}
			byXID[c.Transaction.XID].Add(c)
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		late := 0
		for i := range 8 {
			xid := order[(len(order)-1)*i/7]
			r := openCase(t, name, Options{XIDs: []xlog.XID{xid}})
			if got := allChanges(t, r); !slices.Equal(got, *byXID[xid]) {
				t.Errorf("%s: xid %d alone has\n%.500s\nand among all\n%.500s", name, xid, strings.Join(got, ""), strings.Join(*byXID[xid], ""))
			}
			if r.surveyor.checkpoints.start() > r.surveyor.survey.WAL.First {
				late++
			}
		}
		if late == 0 && name == "pgbench-18" {
			t.Errorf("%s: no second pass began at a checkpoint", name)
		}
	}
}

func TestCheckpointsPromiseImagesOnlyWhileNothingIntervenes(t *testing.T) {
	first, second := mark{at: 150, redo: 100, nextXID: 10}, mark{at: 350, redo: 300, nextXID: 30}
	for name, c := range map[string]struct {
		marks    []mark
		xid      xlog.XID
		start    xlog.LSN
		renewals []xlog.LSN
	}{
		"after both":               {[]mark{first, second}, 30, 300, []xlog.LSN{100, 300}},
		"open at the second":       {[]mark{first, second}, 29, 100, []xlog.LSN{100, 300}},
		"open at the first":        {[]mark{first, second}, 9, 50, []xlog.LSN{100, 300}},
		"a promotion since":        {[]mark{first, second, {at: 400, unsure: true}}, 30, 50, nil},
		"images turned on between": {[]mark{first, {at: 200, unsure: true}, second}, 29, 50, []xlog.LSN{300}},
		"images off":               {[]mark{{at: 150, redo: 100, nextXID: 10, unsure: true}}, 30, 50, nil},
		"its redo point not read":  {[]mark{{at: 150, redo: 40, nextXID: 10}}, 30, 50, nil},
	} {
		all := checkpoints{first: 50}
		for _, m := range c.marks {
			all.add(m)
		}
		if all.need(c.xid, true); all.start() != c.start || !slices.Equal(all.renewals(), c.renewals) {
			t.Errorf("%s: the pass starts at %d and forgets pages at %d, want %d and %d", name, all.start(), all.renewals(), c.start, c.renewals)
		}
	}
}

func TestRemovals(t *testing.T) {
	survey, err := openCase(t, "incident-18", Options{}).Survey(t.Context())
	var got []string
	for _, r := range survey.Removals {
		if r.Name.Name != "staging" {
			got = append(got, fmt.Sprint(r.Kind, " ", r.Name.Name))
		}
	}
	if want := []string{"truncated audit_log", "rewritten customers", "dropped invoices"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the removals are %q with the error %v, want %q", got, err, want)
	}
}

func TestAnErrorStopsTheChanges(t *testing.T) {
	stop, calls := errors.New("enough"), 0
	r := openCase(t, "pgbench-18", Options{Scan: reader.ScanOptions{Workers: 3}})
	if _, err := r.Each(t.Context(), func(*Change) error { calls++; return stop }); err != stop || calls != 1 {
		t.Errorf("Each returns %v after %d calls", err, calls)
	}
	calls = 0
	if _, err := Scan(t.Context(), r, func() *lines { return new(lines) }, func(*lines) error { calls++; return stop }); err != stop || calls != 1 {
		t.Errorf("Scan returns %v after %d calls", err, calls)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := r.Each(ctx, func(*Change) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("Each returns %v once it is canceled", err)
	}
}

func TestAFailedTemporaryFileIsAnError(t *testing.T) {
	r := openCase(t, "incident-18", Options{})
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	for _, sizes := range [][2]int{{2, 1000}, {10_000, 1}} {
		r.pagesInMemory, r.chunksInMemory = sizes[0], sizes[1]
		if _, err := r.Each(t.Context(), func(*Change) error { return nil }); err == nil || !strings.Contains(err.Error(), "temporary file") {
			t.Errorf("with room for %d pages and %d chunks, the error is %v", sizes[0], sizes[1], err)
		}
	}
}
