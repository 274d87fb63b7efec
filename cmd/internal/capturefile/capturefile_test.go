package capturefile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// version1 is what testdata/capture.json says. That file must never change.
var version1 = Capture{
	Version: 1, ServerVersion: "18.6", ServerVersionNum: 180006,
	Settings: Settings{
		WALBuffers: 4 << 20, WALWriterDelayMs: 200, WALWriterFlushAfter: 1 << 20, SynchronousCommit: "on",
		WALSyncMethod: "fdatasync", Fsync: true, WALLevel: "logical", WALSegmentSize: 16 << 20, WALBlockSize: 8192,
	},
	Start: 0x2A51F28, End: 0x2F0C6B0, Seconds: 30.002,
	Flushes: new(int64(5872)), FlushLatencyMicros: new(141.5), Writes: new(int64(5873)), WriteBytes: new(int64(53067776)),
	Readers: []Reader{
		{Kind: Logical, PID: 4711, Name: "orders", Start: 0x2A51E00, Measured: &Measured{Reads: 6420, ReadBytes: 29050880}},
		{Kind: Physical, PID: 4712, Start: 0x2A51F28},
	},
	Warnings: []string{},
}

func stored(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", Name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readText(t *testing.T, text string) (*Capture, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, Name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(dir)
}

func TestVersion1IsRead(t *testing.T) {
	text := stored(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	var written bytes.Buffer
	if err := Write(&written, version1); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"as stored":      text,
		"as written":     written.String(),
		"BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":         utf16,
		"an unknown key": strings.Replace(text, "{", `{"later": [1],`, 1),
	} {
		if got, err := readText(t, text); err != nil || !reflect.DeepEqual(*got, version1) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(stored(t), from, to, 1) }
	for _, c := range []struct{ text, want string }{
		{`{"version": 2, "readers": 5}`, "format version 2, and this walsift reads only up to version 1"},
		{`{}`, `no "version"`},
		{``, "not a file that walsift capture wrote"},
		{`[1]`, "not a file that walsift capture wrote"},
		{edit("180006", "0"), "server_version_num"},
		{edit("0/2F0C6B0", "0/1"), "not a range of WAL"},
		{edit("0/2F0C6B0", "soon"), "not an LSN"},
		{edit("4194304", "0"), "wal_buffers"},
		{edit(": 200,", ": 9000000000000000000,"), "wal_writer_delay_ms"},
		{edit("5872", "-1"), "negative"},
		{edit("141.5", "1e300"), "flush_latency_us"},
		{edit(`"physical"`, `"psychic"`), `reader 2 is of the unknown kind "psychic"`},
		{edit("6420", "-1"), "reader 1 has a negative count"},
	} {
		_, err := readText(t, c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), Name) {
			t.Errorf("got %v, want the file's name and %q", err, c.want)
		}
	}
	if _, err := Read(t.TempDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a directory without the file: %v", err)
	}
}
