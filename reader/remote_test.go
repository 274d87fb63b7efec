package reader

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

// farFS is remote storage that counts its opens, and breaks off within one file.
type farFS struct {
	files  fstest.MapFS
	broken string
	after  int64
	with   error

	mu    sync.Mutex
	opens map[string]int
}

func (f *farFS) Stat(name string) (fs.FileInfo, error)      { return f.files.Stat(name) }
func (f *farFS) ReadDir(name string) ([]fs.DirEntry, error) { return f.files.ReadDir(name) }

func (f *farFS) Open(name string) (fs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opens[name]++
	file, err := f.files.Open(name)
	if name == f.broken {
		file = &breakingFile{file, f.after, f.with}
	}
	return file, err
}

type breakingFile struct {
	fs.File
	left int64
	with error
}

func (f *breakingFile) Read(p []byte) (int, error) {
	if f.left == 0 {
		return 0, f.with
	}
	n, err := f.File.Read(p[:min(int64(len(p)), f.left)])
	f.left -= int64(n)
	return n, err
}

func (f *farFS) open(o Options) (*Archive, error) {
	f.opens, o.Remote = map[string]int{}, map[string]fs.FS{"far://away": f}
	return Open("far://away/", o)
}

func TestRemoteFilesAreFetchedOnce(t *testing.T) {
	wal, files := sixSegments(t)
	files.move(wal.Segments[2], wal.Segments[2]+".gz", gzipped)
	far := &farFS{files: fstest.MapFS(files)}
	a := opened(t)(far.open(Options{Audit: true}))
	for _, workers := range []int{4, 1} {
		o := ScanOptions{Workers: workers}
		summary, err := Scan(t.Context(), a, o, func() noBatch { return noBatch{} }, func(noBatch) error { return nil })
		if findings, auditErr := a.Audit(t.Context(), o, summary); err != nil || auditErr != nil || slices.ContainsFunc(findings, func(f Finding) bool { return f.Kind.IsFault() }) {
			t.Errorf("%v, %v, %v", err, auditErr, findings)
		}
	}
	wantSound(t, a, wal.Records)
	if s := a.Segments()[0]; s.Path != "far://away/"+wal.Segments[0] || s.Stored != "" {
		t.Errorf("the first segment is %q in %q", s.Path, s.Stored)
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	for name, n := range far.opens {
		if n != 1 {
			t.Errorf("%s was fetched %d times", name, n)
		}
	}
}

// Not even an error that looks like the end of a file may be taken for a fact about the WAL.
func TestRemoteFailureIsNoFault(t *testing.T) {
	wal, files := sixSegments(t)
	// The search after this damage runs into the next file, and passes over what it cannot read.
	clear(files[wal.Segments[3]].Data[megabyte/2:])
	files.move(wal.Segments[4], wal.Segments[4]+".gz", gzipped)
	for i, name := range []string{wal.Segments[1], wal.Segments[4] + ".gz", wal.Segments[5]} {
		for _, with := range []error{io.EOF, io.ErrUnexpectedEOF} {
			far := &farFS{files: fstest.MapFS(files), broken: name, after: int64(i%2) * 100, with: with}
			for _, workers := range []int{1, 4} {
				a, err := far.open(Options{Audit: true})
				if err == nil {
					o := ScanOptions{Workers: workers, OnError: func(e *Error) error {
						if e.Cause != Damage || e.Resume == 0 || i < 2 {
							t.Errorf("without %s, OnError gets %v", name, e)
						}
						return nil
					}}
					_, err = Scan(t.Context(), a, o, func() noBatch { return noBatch{} }, func(noBatch) error { return nil })
					_, auditErr := a.Audit(t.Context(), o, Summary{})
					if auditErr == nil || a.Err() == nil || !strings.Contains(fmt.Sprint(lastError(a)), name) {
						t.Errorf("without %s, the failure does not last: %v, %v, %v", name, auditErr, a.Err(), lastError(a))
					}
					_ = a.Close()
				}
				if _, isFault := errors.AsType[*Error](err); isFault || errors.Is(err, with) || !strings.HasPrefix(fmt.Sprint(err), "far://away/"+name) {
					t.Errorf("without %s: %v", name, err)
				}
			}
		}
	}
}

func lastError(a *Archive) (err error) {
	for _, err = range a.Records(Range{}) {
		if err != nil {
			break
		}
	}
	return err
}
