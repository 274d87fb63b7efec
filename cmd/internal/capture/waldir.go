package capture

import (
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/walsift/walsift/xlog"
)

// walDir shows the server's segments from start to end as a file system, whose reads
// are queries. pg_read_binary_file moves none of the server's WAL counters.
type walDir struct {
	session    *session
	format     xlog.Format
	timeline   xlog.Timeline
	start, end xlog.LSN

	mu  sync.Mutex // a connection runs one query at a time
	err error      // of the first query that failed; the slot is gone with it
}

func (d *walDir) ReadDir(string) (entries []fs.DirEntry, _ error) {
	for pos := d.start; pos < d.end; pos = d.format.SegmentEnd(pos) {
		entries = append(entries, fs.FileInfoToDirEntry(walFile{d, d.format.SegmentName(d.timeline, pos).String()}))
	}
	return entries, nil
}

func (d *walDir) Open(name string) (fs.File, error) {
	if _, isSegment := xlog.ParseSegmentName(name); !isSegment && name != "." {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	f := walFile{d, name}
	return openFile{io.NewSectionReader(f, 0, f.Size()), f}, nil
}

// walFile is a segment, or the directory ".". It is its own [fs.FileInfo].
type walFile struct {
	dir  *walDir
	name string
}

func (f walFile) ReadAt(p []byte, offset int64) (n int, err error) {
	d := f.dir
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		n, d.err = d.session.readFile("pg_wal/"+f.name, p, offset)
	}
	if d.err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, d.err
}

func (f walFile) Name() string     { return f.name }
func (f walFile) Size() int64      { return int64(f.dir.format.SegmentSize) }
func (f walFile) IsDir() bool      { return f.name == "." }
func (walFile) ModTime() time.Time { return time.Time{} }
func (walFile) Sys() any           { return nil }

func (f walFile) Mode() fs.FileMode {
	if f.IsDir() {
		return fs.ModeDir | 0o500
	}
	return 0o400
}

type openFile struct {
	*io.SectionReader
	info fs.FileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (openFile) Close() error                 { return nil }
