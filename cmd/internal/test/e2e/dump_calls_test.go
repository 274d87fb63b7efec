package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// This file lists the calls on which walsift is compared with pg_waldump. Our own
// reader picks the positions to aim at; pg_waldump alone says what must happen.

// A call is one run of pg_waldump, in the directory of the WAL.
type call struct {
	args  []string
	env   string // a NAME=value
	harm  *harm  // done to a private copy of the WAL
	whole bool   // it reads sound WAL, so `walsift dump` prints the same
	every bool   // and is worth the time to try on every read method
	waits bool   // pg_waldump waits five seconds for a file
}

// pagesDir is where calls save page images.
const pagesDir = "pages"

func callf(format string, args ...any) call {
	return call{args: strings.Fields(fmt.Sprintf(format, args...))}
}

func (c call) waiting() call {
	c.waits = true
	return c
}

func (c call) String() string {
	s := strings.Join(c.args, " ")
	if c.env != "" {
		s = c.env + " " + s
	}
	if c.harm != nil {
		s += " [" + c.harm.name + "]"
	}
	return s
}

// A subject is plain WAL on one timeline, and its records.
type subject struct {
	capture
	format  xlog.Format
	records []*xlog.Record
}

func examine(t *testing.T, c capture) subject {
	t.Helper()
	a, err := reader.Open(c.path(c.FirstSegment), reader.Options{})
	check(t, err)
	s := subject{capture: c, format: a.Format()}
	check(t, a.Close())
	a, err = reader.Open(c.Dir, reader.Options{OneTimeline: true})
	check(t, err)
	defer a.Close()
	name, _ := xlog.ParseSegmentName(c.FirstSegment)
	for r, err := range a.Records(reader.Range{Start: s.format.StartOf(name)}) {
		check(t, err)
		s.records = append(s.records, r.Clone())
	}
	return s
}

// start returns the position of the nth segment, counting from 0.
func (s subject) start(n int) xlog.LSN {
	return s.format.SegmentStart(s.records[0].LSN) + xlog.LSN(n*s.format.SegmentSize)
}

// file returns the name of the nth segment.
func (s subject) file(n int) string { return s.format.SegmentName(1, s.start(n)).String() }

func (s subject) last() *xlog.Record { return s.records[len(s.records)-1] }

// first returns the first record from a position on that passes a test.
func (s subject) first(t *testing.T, from xlog.LSN, test func(*xlog.Record) bool) *xlog.Record {
	t.Helper()
	i := slices.IndexFunc(s.records, func(r *xlog.Record) bool { return r.LSN >= from && test(r) })
	if i < 0 {
		t.Fatalf("%s has no suitable record after %v", s.Dir, from)
	}
	return s.records[i]
}

// plain returns a record, from a position on, that lies well inside a page.
func (s subject) plain(t *testing.T, from xlog.LSN) *xlog.Record {
	t.Helper()
	return s.first(t, from, func(r *xlog.Record) bool {
		page := s.format.PageStart(r.LSN)
		return r.XID != 0 && len(r.Blocks) > 0 && r.Prev > page+xlog.LongPageHeaderSize && r.End+100 < page+xlog.DefaultPageSize
	})
}

// crossing returns a record, from a position on, whose body crosses a page boundary.
func (s subject) crossing(t *testing.T, from xlog.LSN) *xlog.Record {
	t.Helper()
	return s.first(t, from, func(r *xlog.Record) bool {
		return !r.IsSwitch() && s.format.PageStart(r.LSN+40) == s.format.PageStart(r.LSN) && s.format.PageStart(r.End-40) > r.LSN
	})
}

// contentCalls read all the WAL in each output format and with each filter.
func contentCalls(t *testing.T, s subject) []call {
	r := s.plain(t, s.records[len(s.records)/3].LSN)
	b := r.Blocks[0]
	options := []string{"", "-b", "--stats", "--stats=record", "-q", "-n 100", "-r Heap", "-r btree -b", "-r Transaction --stats=record",
		fmt.Sprint("-x ", r.XID), fmt.Sprint("--stats -x ", r.XID), "-x 0", "-r Heap -n 7 --stats"}
	if s.Major >= 15 {
		options = append(options, "-w", "-w --stats=record", "-F vm", "-F main -r Heap2", "-r XLOG -r Standby", "-r custom128",
			fmt.Sprint("-R ", b.Relation), fmt.Sprintf("-R %v -B %d -F %v", b.Relation, b.Number, b.Fork))
	}
	if s.Major >= 16 {
		options = append(options, "-q -r Heap --save-fullpage="+pagesDir, "-w -n 20 --save-fullpage "+pagesDir)
	}
	var calls []call
	for i, o := range options {
		c := callf("%s %s %s", o, s.FirstSegment, s.LastSegment)
		c.whole, c.every = true, i < 4 || *moreCases != ""
		calls = append(calls, c)
	}
	return calls
}

// endCalls meet the way in which the WAL ends, and each file alone.
func endCalls(s subject) []call {
	last := s.last()
	calls := []call{callf("-s %v", last.LSN).waiting(), callf("-s %v -e %v", last.Prev, last.End), callf("-s %v", last.End).waiting()}
	for _, slack := range []xlog.LSN{8, 24} {
		calls = append(calls, callf("-s %v -e %v", last.Prev, last.End+slack).waiting())
	}
	for n := 0; n < 3 && s.start(n) < last.End; n++ {
		calls = append(calls, callf("%s", s.file(n)))
	}
	return calls
}

// rangeCalls try the edges of -s, -e, -n, -t, -p and the operands.
func rangeCalls(t *testing.T, s subject) []call {
	r, long := s.plain(t, s.start(1)), s.crossing(t, s.start(1))
	page, f0, f1, f2 := s.format.PageStart(long.End), s.file(0), s.file(1), s.file(2)
	other := "00000002" + f1[8:]
	var calls []call
	for _, at := range []xlog.LSN{r.LSN, r.LSN + 1, r.LSN + 8, r.End - 1, long.LSN + 8, page, page + 8, page + 24, s.start(1), s.start(1) + 40} {
		calls = append(calls, callf("-n 2 -s %v", at))
	}
	for _, at := range []xlog.LSN{r.Prev, r.LSN, r.LSN + 8, r.LSN + 24, r.End - 8, r.End, r.End + 1, r.Prev - 8} {
		calls = append(calls, callf("-s %v -e %v", r.Prev, at))
	}
	for _, at := range []xlog.LSN{page, page + 8, page + 24, long.End, s.start(2), s.start(2) + 40} {
		calls = append(calls, callf("-s %v -e %v", long.Prev, at))
	}
	return append(calls,
		callf("-s %v -z -n 50", r.LSN+1), callf("-s %v -q -n 1", r.LSN+1), callf("-z -x 1 %s", f0), callf("--stats=record -x 1 %s", f0), callf("-z -q %s", f0),
		callf("-s %v %s", r.LSN, f1), callf("-s %v %s", r.LSN, f0), callf("-s %v %s", r.LSN, f2),
		callf("-e %v %s", r.End, f1), callf("-e %v %s", r.End, f0), callf("-e %v %s %s", r.End, f0, f1), callf("-e %v %s %s", r.End, f0, f2),
		callf("-e %v %s %s", s.start(2), f0, f1), callf("-e %v", r.End), callf("-s %v -e %v", r.LSN+1, r.End),
		callf("%s %s", f1, f0), callf("%s %s", f1, f1), callf("-n 1 ./%s", f1), callf("-n 1 -p . %s", f1),
		callf("-n 1 -t 7 %s", f1), callf("-n 1 -t 1 -s %v", r.LSN), callf("-n 1 -t 2 -s %v", r.LSN).waiting(),
		callf("-n 1 -s %v", s.start(-1)).waiting(), callf("%s", s.file(-1)), callf("%s %s", f0, s.file(99)), callf("%s %s", f0, other),
		callf("-n 1 %s.partial", f1), callf("-n 1 -r Transaction -r Heap %s", f1), callf("-f -n 3 %s", f1),
		callf("-f -z %s", f1), callf("-f -s %v", s.last().End), callf("-f -s %v -e %v", r.Prev, r.End),
	)
}

// longLSNCalls have more than eight digits after the slash, which 19 stops at.
func longLSNCalls(t *testing.T, s subject) []call {
	r := s.plain(t, s.start(1))
	return []call{callf("-n 1 -s 0/%08X7", uint64(r.LSN)), callf("-s %v -e 0/%08X7", r.Prev, uint64(r.End)), callf("-s 0/0%08X %s", uint64(r.LSN), s.file(1))}
}

// tarCalls read tars, as 19 can. They are written into the subject's directory, and
// hold its second and third segments.
func tarCalls(t *testing.T, s subject) []call {
	pack := func(dir string, cut int) []byte {
		var out bytes.Buffer
		w := tar.NewWriter(&out)
		for n := 1; n <= 2; n++ {
			data, err := os.ReadFile(s.path(s.file(n)))
			check(t, err)
			data = data[:len(data)-(n-1)*cut]
			check(t, w.WriteHeader(&tar.Header{Name: dir + s.file(n), Mode: 0o600, Size: int64(len(data))}))
			_, err = w.Write(data)
			check(t, err)
		}
		check(t, w.Close())
		return out.Bytes()
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(pack("", 0))
	check(t, errors.Join(err, w.Close()))
	for name, data := range map[string][]byte{"wal.tar": pack("", 0), "base.tar": pack("pg_wal/", 0), "cut.tar": pack("", 500000), "wal.tgz": zipped.Bytes()} {
		check(t, os.WriteFile(s.path(name), data, 0o644))
	}
	r := s.plain(t, s.start(1))
	return []call{
		callf("-p wal.tar -s %v -e %v", s.start(1), s.start(3)), callf("-p wal.tar -s %v", r.LSN+1), callf("-p wal.tar -z -s %v", r.LSN),
		callf("-p base.tar -n 9 -s %v", r.LSN), callf("-p cut.tar -q -s %v", r.LSN), callf("-p ./wal.tgz -b -n 9 -s %v", r.LSN),
		callf("-n 9 -s %v wal.tar", r.LSN), callf("-n 9 -s %v -p . wal.tar", r.LSN), callf("-p wal.tar -s %v", s.start(0)),
		callf("-p wal.tar -t 2 -s %v", r.LSN), callf("-p wal.tar -s %v -e %v", r.LSN, r.Prev),
		callf("-p wal.tar"), callf("-p wal.tar %s", s.file(1)), callf("-f -p wal.tar -s %v", r.LSN),
	}
}

// zoneCalls print times in named zones, in POSIX zones and in none.
func zoneCalls(s subject) []call {
	var calls []call
	for _, zone := range []string{"Europe/Paris", "Asia/Kolkata", "America/Sao_Paulo", "Australia/Lord_Howe", ":America/New_York",
		"XYZ-3", "EST5EDT,M3.2.0,M11.1.0", "AAA-10BBB,M10.1.0,M4.1.0/3", "<+0530>-5:30", "Nope/Nowhere"} {
		c := callf("-r Transaction %s", s.file(0))
		c.env, c.whole = "TZ="+zone, true
		calls = append(calls, c)
	}
	return calls
}

// optionCalls try the spellings and the mistakes of a command line. They hold for
// 18 only: a mistake is met before the WAL says which it is.
func optionCalls(s subject) []call {
	var calls []call
	for _, line := range []string{
		"-n5 F", "-zb F", "-bn2 F", "--limit 5 F", "--l=5 F", "--stat F", "-n5 -- F", "F -n5", "F -n5 G", "-n9 -n2 F", "--stats=record -z F",
		"--stats=rmgr F", "--stats=RECORD F", "--stats= F", "-z record", "--stats record", "-zrecord F", "-n 5x F", "-n 010 F", "-n x F", "-n 0 -z F",
		"-n -3 -z F", "-n5 -x 0x10 F", "-x y F", "-x -1 F", "-n1 -s Sjunk", "-n1 -s 0x0/0xL", "-n1 -s 0/0 F", "-s 12", "-e x F", "-n1 -t 0x1 -s S",
		"-t 0 -s S", "-t x -s S", "-t 4294967296 -s S", "-r list", "-r LIST --nope", "-n5 -r HEAP F", "-r custom255 F", "-r custom127 F", "-r Custom128 F",
		"-r custom256 F", "-r Heap,Btree F", "-F MAIN F", "-F init F", "-B 0 F", "-B x -R 1/2/3 F", "-B 4294967295 -R 1/2/3 F", "-R 1/2 F", "-R 0/2/3 F",
		"-R 1/2/0 F", "-R 1663/0/1262x F", "", "-b", "-b --help", "F -V", "-k", "--nope", "-n", "--limit", "--sta F", "--quiet=1 F", "F G G", "junk",
		"nowhere/F", "-p nowhere F", "-n x --nope", "--save-fullpage=. F", "--save-fullpage=" + pagesDir + "/a/b -n 40 -q F",
	} {
		start := s.records[1].LSN.String()
		var args []string
		for arg := range strings.FieldsSeq(line) {
			switch arg {
			case "F", "nowhere/F":
				arg = strings.TrimSuffix(arg, "F") + s.file(0)
			case "G":
				arg = s.file(1)
			case "S", "Sjunk":
				arg = start + arg[1:]
			case "0x0/0xL":
				arg = "0x" + strings.Replace(start, "/", "/0x", 1)
			}
			args = append(args, arg)
		}
		calls = append(calls, call{args: args})
	}
	for _, env := range []string{"POSIXLY_CORRECT=1", "PGTZ=Asia/Tokyo", "PG_COLOR=never"} {
		calls = append(calls, call{env: env, args: []string{"-rTransaction", s.file(0), "-n2"}})
	}
	return calls
}
