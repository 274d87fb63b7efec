package find

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/walsift/walsift/cmd/internal/checked"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// confirmedSearch is a search whose events a live test has checked against a server: against
// the statements that it ran, or by recovering a base backup with the event's settings.
type confirmedSearch struct {
	Start, End xlog.LSN
	Timeline   xlog.Timeline
	MinRows    int64
	Table      string
	PGData     bool
	Events     []confirmedEvent
}

type confirmedEvent struct {
	Kind            Kind
	XID             xlog.XID
	FirstLSN        xlog.LSN `json:"first_lsn"`
	CommitLSN       xlog.LSN `json:"commit_lsn"`
	Rows            int64
	Database        string
	OtherCommits    int64 `json:"other_commits"`
	MayBeginEarlier bool  `json:"may_begin_earlier"`
	Relations       []struct{ Relfilenode, Name, Kind string }
	Recovery        Recovery
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *confirmedSearch) run(t *testing.T, dir string) (events []confirmedEvent) {
	t.Helper()
	a, err := reader.Open(dir, reader.Options{Timeline: s.Timeline})
	check(t, err)
	defer a.Close()
	o := Options{MinRows: s.MinRows}
	if s.Table != "" {
		o.Tables = []string{s.Table}
	}
	f := New(o)
	if s.PGData {
		pgdata, err := zip.OpenReader(filepath.Join(dir, "pgdata.zip"))
		check(t, err)
		defer pgdata.Close()
		check(t, f.Names().ReadDataDirectory(pgdata, a.Format()))
	}
	report, _, err := f.Run(t.Context(), a, checked.Options{ScanOptions: reader.ScanOptions{Range: reader.Range{Start: s.Start, End: s.End}}})
	check(t, err)
	text, err := json.Marshal(report.Events)
	check(t, err)
	check(t, json.Unmarshal(text, &events))
	for i := range events {
		if e := &events[i]; len(e.Relations) > 0 { // the rest was not confirmed
			e.Relations, e.Database = e.Relations[:1], ""
		}
	}
	return events
}

func TestSearchesThatAServerConfirmed(t *testing.T) {
	paths, err := filepath.Glob("../../../testdata/confirmed/*/find.json")
	if err != nil || len(paths) < 8 {
		t.Fatalf("found only %v (%v)", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			text, err := os.ReadFile(path)
			check(t, err)
			var searches []confirmedSearch
			check(t, json.Unmarshal(text, &searches))
			for _, s := range searches {
				got := s.run(t, filepath.Dir(path))
				if len(got) != len(s.Events) || len(got) == 0 {
					t.Fatalf("from %v: got %d events, want %d: %+v", s.Start, len(got), len(s.Events), got)
				}
				for i, want := range s.Events {
					if !reflect.DeepEqual(got[i], want) {
						t.Errorf("from %v:\n got %+v\nwant %+v", s.Start, got[i], want)
					}
				}
			}
		})
	}
}
