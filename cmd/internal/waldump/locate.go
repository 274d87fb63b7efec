package waldump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// SearchPath returns the directories in which pg_waldump looks for segments,
// given the one that was named, if any, and the value of PGDATA.
func SearchPath(dir, pgdata string) []string {
	if dir != "" {
		return []string{dir, filepath.Join(dir, "pg_wal")}
	}
	dirs := []string{".", "pg_wal"}
	if pgdata != "" {
		dirs = append(dirs, filepath.Join(pgdata, "pg_wal"))
	}
	return dirs
}

// FindFile returns the first of dirs that holds a file called name or, if name
// is empty, any segment; and that file's name.
func FindFile(dirs []string, name string) (dir, file string, ok bool) {
	for _, dir := range dirs {
		candidates := segmentsIn(dir)
		if name != "" {
			candidates = slices.Values([]string{name})
		}
		for file := range candidates {
			if _, err := os.Stat(filepath.Join(dir, file)); err == nil || errors.Is(err, os.ErrPermission) {
				return dir, file, true
			}
		}
	}
	return "", "", false
}

// segmentsIn yields the names of segments in the order in which dir lists them.
func segmentsIn(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		d, err := os.Open(dir)
		if err != nil {
			return
		}
		defer func() { _ = d.Close() }()
		for err == nil {
			var names []string
			names, err = d.Readdirnames(64)
			for _, name := range names {
				if _, ok := xlog.ParseSegmentName(name); ok && name == strings.ToUpper(name) && !yield(name) {
					return
				}
			}
		}
	}
}

// defaultVersion words a failure until WAL shows its major. It is the newest one whose
// messages are compared with the released program's.
const defaultVersion xlog.Version = 18

// Target is what pg_waldump would read.
type Target struct {
	Dir        string      // or, from 19, a tar
	Format     xlog.Format // with defaultVersion if no file names one
	Timeline   xlog.Timeline
	Start, End xlog.LSN

	tar map[string]bool // the names of the tar's segments; nil for a directory
}

// Locate resolves the operands and --path as pg_waldump does, and fails with a
// [*Failure] wherever that would before its first record.
func Locate(o *Options, path, pgdata string, operands []string) (*Target, error) {
	t := &Target{Timeline: cmp.Or(o.Timeline, 1), Start: o.Start, End: o.End}
	t.Format.Version = defaultVersion
	if len(operands) > 2 {
		return nil, t.misuse(`too many command-line arguments (first is "%s")`, operands[2])
	}
	if t.findTar(path, operands) {
		return t, t.checkTar(o, path, operands)
	}
	if err := readable(path); err != nil {
		return nil, t.misuse(`could not open directory "%s": %s`, path, reason(err))
	}
	var first string
	if len(operands) > 0 {
		var dir string
		if dir, first = filepath.Split(operands[0]); path == "" {
			path = strings.TrimSuffix(dir, "/")
			if err := readable(path); err != nil {
				return nil, t.fail(`could not open directory "%s": %s`, path, reason(err))
			}
		}
	}
	dirs := SearchPath(path, pgdata)
	dir, file, ok := FindFile(dirs, first)
	switch {
	case !ok && first != "":
		t.guessVersion(dirs...)
		return nil, t.fail(`could not locate WAL file "%s"`, first)
	case !ok:
		return nil, t.fail("could not find any WAL file")
	}
	t.Dir = dir
	if err := t.readFormat(file); err != nil {
		return nil, err
	}
	t.Start, t.End = o.rangeIn(t.Format.Version)
	if len(operands) > 0 {
		if err := t.bound(operands); err != nil {
			return nil, err
		}
	}
	if t.Start == 0 {
		return nil, t.misuse("no start WAL location given")
	}
	return t, t.checkStart()
}

func readable(dir string) error {
	if dir == "" {
		return nil
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = d.Close() }()
	if _, err = d.Readdirnames(1); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// firstPage returns as much of a file's first page as there is. Until the size of a
// page is known, it takes the default.
func (t *Target) firstPage(name string) ([]byte, error) {
	return t.readStart(name, cmp.Or(t.Format.PageSize, xlog.DefaultPageSize))
}

func (t *Target) readStart(name string, size int) ([]byte, error) {
	f, err := os.Open(filepath.Join(t.Dir, name))
	if err != nil {
		return nil, t.fail(`could not open file "%s": %s`, name, reason(err))
	}
	defer func() { _ = f.Close() }()
	page := make([]byte, size)
	n, err := f.ReadAt(page, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, t.fail(`could not read file "%s": %s`, name, reason(err))
	}
	return page[:n], nil
}

func (t *Target) readFormat(name string) error {
	page, err := t.firstPage(name)
	if err != nil {
		return err
	}
	if !t.learnVersion(page) {
		t.guessVersion(t.Dir)
	}
	if len(page) < xlog.DefaultPageSize {
		return t.fail(`could not read file "%s": read %d of %d`, name, len(page), xlog.DefaultPageSize)
	}
	page[2] |= byte(xlog.PageLong) // pg_waldump takes the size without looking at the flag
	h, _ := xlog.ParsePageHeader(page)
	size := int(int32(h.SegmentSize))
	if t.Format.Version >= 19 { // which prints it unsigned
		size = int(h.SegmentSize)
	}
	t.Format.SegmentSize, t.Format.PageSize = size, xlog.DefaultPageSize
	switch {
	case t.Format.Validate() == nil:
		t.learnPageSize(name, h)
		return nil
	case t.Format.Version < 17:
		return t.fail(`WAL segment size must be a power of two between 1 MB and 1 GB, but the WAL file "%s" header specifies %s`, name, byteCount(size))
	}
	e := t.fail(`invalid WAL segment size in WAL file "%s" (%s)`, name, byteCount(size))
	e.Detail = "The WAL segment size must be a power of two between 1 MB and 1 GB."
	return e
}

// learnPageSize stands in for the pg_waldump that was built with the WAL's server, and
// has its size of a page. The first header is not believed if the second page is
// where the default size puts it: that is damage, and the usual build refuses it.
func (t *Target) learnPageSize(name string, first xlog.PageHeader) {
	f := t.Format
	if f.PageSize = int(first.PageSize); f.PageSize == xlog.DefaultPageSize || f.Validate() != nil {
		return
	}
	offset := min(f.PageSize, xlog.DefaultPageSize)
	data, _ := t.readStart(name, offset+xlog.LongPageHeaderSize)
	h, _ := xlog.ParsePageHeader(data[min(offset, len(data)):])
	isHeader := h.Magic == first.Magic && h.Address == first.Address+xlog.LSN(offset)
	if unwritten := h.Magic == 0; unwritten || isHeader == (offset == f.PageSize) {
		t.Format = f
	}
}

func (t *Target) learnVersion(page []byte) bool {
	h, _ := xlog.ParsePageHeader(page)
	v, ok := xlog.VersionOf(h.Magic)
	if ok {
		t.Format.Version = v
	}
	return ok
}

// guessVersion asks other segments whose words to use for a file that cannot say.
func (t *Target) guessVersion(dirs ...string) {
	for _, dir := range dirs {
		for name := range segmentsIn(dir) {
			if page, _ := (&Target{Dir: dir}).firstPage(name); t.learnVersion(page) {
				return
			}
		}
	}
}

// CheckNext fails if the range leaves room for a page header after a record that
// finished its segment, and the next file is missing. pg_waldump opens it before
// it sees that no record fits.
func (t *Target) CheckNext(lastEnd xlog.LSN) error {
	if lastEnd != t.Format.SegmentStart(lastEnd) || t.End < lastEnd+xlog.PageHeaderSize {
		return nil
	}
	return t.require(t.Format.SegmentName(t.Timeline, lastEnd).String())
}

func (t *Target) require(name string) error {
	if t.tar != nil {
		return t.requireMember(name)
	}
	if _, err := os.Stat(filepath.Join(t.Dir, name)); errors.Is(err, os.ErrNotExist) {
		return t.missing(name)
	}
	return nil
}

// bound takes the timeline and the range from the names of the operands. All
// that follows a name's 24 digits is passed over.
func (t *Target) bound(operands []string) error {
	f := t.Format
	position := func(operand string) xlog.LSN {
		base := filepath.Base(operand)
		name, _ := xlog.ParseSegmentName(base[:min(len(base), 24)])
		t.Timeline = name.Timeline
		return f.StartOf(name)
	}
	start := position(operands[0])
	if t.Start = cmp.Or(t.Start, start); f.SegmentStart(t.Start) != start {
		return t.misuse(`start WAL location %s is not inside file "%s"`, t.lsn(t.Start), filepath.Base(operands[0]))
	}
	last := operands[len(operands)-1]
	if _, err := os.Stat(filepath.Join(t.Dir, filepath.Base(last))); err != nil {
		return t.fail(`could not open file "%s"`, filepath.Base(last))
	}
	end := position(last)
	if end < start {
		return t.fail("ENDSEG %s is before STARTSEG %s", last, operands[0])
	}
	if t.End = cmp.Or(t.End, f.SegmentEnd(end)); t.End < end || t.End > f.SegmentEnd(end) {
		return t.misuse(`end WAL location %s is not inside file "%s"`, t.lsn(t.End), last)
	}
	return nil
}

// checkStart reads the header of the first segment, which pg_waldump checks
// wherever in the segment it starts.
func (t *Target) checkStart() error {
	start := t.Format.SegmentStart(t.Start)
	if t.End != 0 && t.End < t.Start {
		return t.NoRecord()
	}
	name := t.Format.SegmentName(t.Timeline, start).String()
	if err := t.require(name); err != nil {
		return err
	}
	page, err := t.firstPage(name)
	if err != nil {
		return err
	}
	if len(page) < t.Format.PageSize {
		return t.short(name)
	}
	t.learnVersion(page)
	h, _ := xlog.ParsePageHeader(page)
	if bad, ok := errors.AsType[*xlog.FormatError](t.Format.CheckPage(&h, start)); ok {
		return t.faultBeforeFirst(bad, 0)
	}
	return nil
}

func byteCount(n int) string {
	if n == 1 {
		return "1 byte"
	}
	return fmt.Sprintf("%d bytes", n)
}
