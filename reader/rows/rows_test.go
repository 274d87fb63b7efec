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
	"testing/fstest"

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
	line := fmt.Append(nil, c.Op, c.LSN, c.Transaction.Commit, c.Transaction.MayBeginEarlier, c.Table.File, c.Table.Name.Name)
	for _, row := range []*Row{&c.Old, &c.New} {
		line = fmt.Append(line, " ", row.TID.Block, row.TID.Offset, row.Unknown)
		for _, v := range row.Values {
			line = append(append(line, ' ', '0'+byte(v.State), '0'+byte(v.Reason)), v.Text...)
		}
	}
	*l = append(*l, string(line)+"\n")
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
	for _, name := range []string{"confirmed/shop-18", "confirmed/redo-19", "incident-18", "all-19"} {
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
	for _, name := range []string{"incident-18", "pgbench-18"} {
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
		for i := range 4 {
			xid := order[(len(order)-1)*i/3]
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

// FuzzWAL changes bytes of real records and repairs their CRCs. Each change is five bytes: two
// for the record, two for the place in it, and the value.
func FuzzWAL(f *testing.F) {
	const dir = "../../testdata/confirmed/shop-18"
	a, err := reader.Open(dir, reader.Options{})
	if err != nil {
		f.Fatal(err)
	}
	defer a.Close()
	schema, err := os.ReadFile(dir + "/shop.schema")
	if err != nil {
		f.Fatal(err)
	}
	var (
		records []*xlog.Record
		segment []byte
	)
	for r, err := range a.Records(reader.Range{}) {
		// Of the mass delete, one record in twenty will do.
		if err == nil && !r.IsSwitch() && (len(records) < 60 || len(r.Raw) > 100 || r.LSN/8%20 == 0) {
			records = append(records, r.Clone())
		}
	}
	format := a.Format()
	start := format.SegmentStart(records[0].LSN)
	for chunk, err := range a.Chunks(start, format.SegmentEnd(start)) {
		if segment = append(segment, chunk...); err != nil {
			f.Fatal(err)
		}
	}
	for i := range 60 {
		f.Add([]byte{byte(i), 0, byte(16 + i), 0, 0xFF, byte(i), 0, byte(200 - i), byte(i), 1})
	}
	f.Fuzz(func(t *testing.T, changes []byte) {
		data, changed := bytes.Clone(segment), map[*xlog.Record][]byte{}
		for ; len(changes) >= 5; changes = changes[5:] {
			r := records[int(le.Uint16(changes))%len(records)]
			if changed[r] == nil {
				changed[r] = bytes.Clone(r.Raw)
			}
			changed[r][4+int(le.Uint16(changes[2:]))%(len(r.Raw)-4)] = changes[4] // anything but the length
		}
		for r, raw := range changed {
			xlog.Seal(raw)
			for at := int(r.LSN - start); len(raw) > 0; {
				const shortPageHeader = 24
				n := copy(data[at:(at/xlog.DefaultPageSize+1)*xlog.DefaultPageSize], raw)
				raw, at = raw[n:], at+n+shortPageHeader
			}
		}
		harmed, err := reader.OpenFS(fstest.MapFS{format.SegmentName(1, start).String(): {Data: data}}, reader.Options{})
		if err != nil {
			return
		}
		defer harmed.Close()
		scan := reader.ScanOptions{Workers: 1, OnError: func(*reader.Error) error { return nil }}
		r := NewReader(harmed, Options{Scan: scan})
		if err := r.Catalog().ReadSchema(bytes.NewReader(schema), format); err != nil {
			t.Fatal(err)
		}
		var file xlog.Relation
		if _, err := r.Each(t.Context(), func(c *Change) error {
			if row := &c.New; c.Op != Delete && row.Unknown == 0 && len(row.Values) != len(c.Table.Definition.Columns) {
				t.Errorf("a row at %v has %d values", c.LSN, len(row.Values))
			}
			file = c.Table.File
			return nil
		}); err != nil {
			t.Error(err)
		}
		if _, err := ReadPage(t.Context(), harmed, PageOptions{File: file, Scan: scan}); err != nil {
			t.Error(err)
		}
	})
}
