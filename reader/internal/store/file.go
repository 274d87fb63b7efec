package store

import (
	"io"
	"time"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/readpath"
)

// File is one input file. The Path of a tar's member is the tar's path followed by
// the member's own, so it is for messages only.
type File struct {
	layout.File
	extent *extent // nil if it is a file of the tree
	err    error   // if set, opening fails with this
}

// extent is a range of an uncompressed tar, or of the temporary file.
type extent struct {
	tar          string // the tar's path; "" for the temporary file
	offset, size int64
	cut          bool // the tar ends before the member does
	decrypted    bool // the bytes were decrypted as they were copied
}

// IsSegment reports whether the file is named like a segment.
func (f *File) IsSegment() bool { return f.Name.Kind == layout.Segment }

// InTree reports whether Path is a real path, rather than that of a tar's member
// or of a temporary copy.
func (f *File) InTree() bool { return f.extent == nil }

// StoredIn returns the path of the file that has the stored bytes: the file's own
// or its tar's. It returns "" for a temporary copy.
func (f *File) StoredIn() string {
	if f.extent != nil {
		return f.extent.tar
	}
	return f.Path
}

// Err returns the error that opening the file is already known to end in, or nil.
func (f *File) Err() error { return f.err }

// Refuse makes every later attempt to open the file fail with err. It must be called
// before the File is shared.
func (f *File) Refuse(err error) { f.err = err }

// IsBroken reports whether it is known, without a read, that the file cannot be read
// to its end.
func (f *File) IsBroken() bool { return f.err != nil || f.extent != nil && f.extent.cut }

// openStored opens a file's stored bytes. Every read that a Store makes of a File
// goes through what it returns.
func (s *Store) openStored(f *File) (stored readpath.File, err error) {
	switch {
	case f.Err() != nil:
		return nil, f.Err()
	case f.StoredIn() == "" && !f.InTree():
		stored, err = s.temp.open(s.config.Method)
	default:
		stored, err = s.Tree().Open(f.StoredIn(), s.config.Method)
	}
	if err != nil {
		return nil, err
	}
	if remote, ok := stored.(*remoteFile); ok && s.streamsTars && remote.Size() > maxCachedTar {
		stored = remote.uncached()
	}
	if f.extent != nil {
		stored = section{io.NewSectionReader(stored, f.extent.offset, f.extent.size), stored}
	}
	if s.onRead != nil {
		stored = timedFile{stored, s.onRead}
	}
	return stored, nil
}

// section is a range of something larger, which is closed with it.
type section struct {
	*io.SectionReader
	io.Closer
}

// timedFile reports each read.
type timedFile struct {
	readpath.File
	onRead func(Read)
}

func (f timedFile) ReadAt(p []byte, off int64) (int, error) {
	began := time.Now()
	n, err := f.File.ReadAt(p, off)
	f.onRead(Read{Bytes: n, Duration: time.Since(began)})
	return n, err
}
