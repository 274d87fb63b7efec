package capture

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/capturefile"
	"github.com/walsift/walsift/xlog"
)

// samples are those of a quiet half minute with a walsender that keeps up.
func samples() (first, last *sample) {
	at := func(lsn xlog.LSN, n int64) *sample {
		return &sample{
			settings: capturefile.Settings{WALBlockSize: 8192}, flushed: lsn, seconds: float64(n),
			writes: &writeCounts{Writes: 11 * n, Syncs: 10 * n, Bytes: new(8192 * n), Milliseconds: float64(2 * n), Timed: true},
			readers: []process{{
				Kind: capturefile.Logical, PID: 7, Name: "orders", Position: lsn - 100, Counts: &capturefile.Measured{Reads: n, ReadBytes: 500 * n},
			}},
			readsBefore: []typeReads{{walsenderType, n - 1}}, readsAfter: []typeReads{{walsenderType, n + 1}},
		}
	}
	return at(0x1000000, 100), at(0x2000000, 130)
}

func TestCompare(t *testing.T) {
	first, last := samples()
	want := capturefile.Capture{
		Version: 1, Settings: first.settings, Seconds: 30,
		Flushes: new(int64(300)), FlushLatencyMicros: new(200.0), Writes: new(int64(330)), WriteBytes: new(int64(30 * 8192)),
		Readers: []capturefile.Reader{{
			Kind: capturefile.Logical, PID: 7, Name: "orders", Start: 0x1000000 - 100, Measured: &capturefile.Measured{Reads: 30, ReadBytes: 15000},
		}},
		Warnings: []string{},
	}
	if got := compare(first, last, Options{For: advisedLength}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	last.writes.Syncs, last.writes.Timed = first.writes.Syncs, false
	if got := compare(first, last, Options{For: time.Second}); *got.Flushes != 330 || got.FlushLatencyMicros != nil || len(got.Warnings) != 1 {
		t.Errorf("a short capture without syncs or timing: got %+v", got)
	}
}

func TestWarnings(t *testing.T) {
	for want, change := range map[string]func(last *sample){
		"settings changed":                                     func(m *sample) { m.settings.SynchronousCommit = "off" },
		"server's statistics were reset":                       func(m *sample) { m.writes.Reset = "now" },
		"walsender with PID 7 were reset":                      func(m *sample) { m.readers[0].Reset = "now" },
		"logical walsender with PID 7 ended":                   func(m *sample) { m.readers[0].Began = "later" },
		"had yet to read 4.0 MB of its 16":                     func(m *sample) { m.readers[0].Position = 0x1C00000 },
		`5 reads of WAL by processes of type "client backend"`: func(m *sample) { m.readsBefore = []typeReads{{"client backend", 5}} },
	} {
		first, last := samples()
		change(last)
		if got := compare(first, last, Options{For: advisedLength}).Warnings; !strings.Contains(strings.Join(got, "\n"), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// These strings are only parsed.
func TestParseConnInfo(t *testing.T) {
	for text, database := range map[string]string{
		"shop":                            "shop",
		`it's a \ name`:                   `it's a \ name`,
		"password=x dbname=a@b":           "a@b",
		"dbname=shop password='a b'":      "shop",
		"postgresql://me%40x:p%40w@/shop": "shop",
	} {
		if c, err := parseConnInfo(text); err != nil || c.Database != database {
			t.Errorf("%s: got %+v, %v", text, c, err)
		}
	}
	for _, text := range []string{
		"postgres://me:pass@word@db.invalid/shop", "postgres://me:12/34@db.invalid/shop", "postgres://me:a:b@c@db.invalid",
		"host= password=word", "dbname= password=word", "options= password=word",
	} {
		if _, err := parseConnInfo(text); !errors.Is(err, errMalformedWithPassword) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
