// Package plaincopy provides plain segment files to time reads on, whatever form the
// WAL is stored in.
package plaincopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/walsift/walsift/cmd/internal/rusage"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// ErrMissing is wrapped by the error for a segment that the archive lacks.
var ErrMissing = errors.New("is not in the input")

// ErrEncrypted is wrapped by the error for a segment that would have to be decrypted.
var ErrEncrypted = errors.New("is encrypted, and timing reads takes plain files, which walsift does not write of encrypted WAL")

// Files are consecutive segments, each in a plain file of its own.
type Files struct {
	Paths   []string
	Archive *reader.Archive // holds them, and perhaps others
	Dir     string          // where the copies are; "" if these are the input's own files
}

// Plain returns the segments that hold the WAL from start to end. Unless all are
// plain files already, it copies them into a [TempDir], which Close removes.
func Plain(ctx context.Context, a *reader.Archive, start, end xlog.LSN, direct bool) (*Files, error) {
	var segments []reader.Segment
	originals, usable := &Files{Archive: a}, true
	for pos := start; pos < end; pos = a.Format().SegmentEnd(pos) {
		s, ok := a.SegmentAt(pos)
		if !ok {
			return nil, fmt.Errorf("segment %v %w", a.Format().SegmentName(a.TimelineAt(pos), pos), ErrMissing)
		}
		segments, originals.Paths = append(segments, s), append(originals.Paths, s.Path)
		usable = usable && isPlain(a, s)
	}
	if usable {
		return originals, nil
	}

	dir, err := TempDir(direct)
	if err != nil {
		return nil, err
	}
	copies := &Files{Dir: dir}
	if err := copies.fill(ctx, a, segments); err != nil {
		return nil, errors.Join(err, copies.Close())
	}
	return copies, nil
}

func isPlain(a *reader.Archive, s reader.Segment) bool {
	if _, named := xlog.ParseSegmentName(strings.TrimSuffix(filepath.Base(s.Path), ".partial")); !named || s.Stored != s.Path {
		return false
	}
	f, err := a.OpenSegment(s, reader.Pread)
	if err != nil {
		return false // the attempt to copy it words the error
	}
	defer f.Close()
	return !f.Compressed()
}

func (f *Files) fill(ctx context.Context, a *reader.Archive, segments []reader.Segment) (err error) {
	// Under the names of the last timeline, the copies need no history file.
	timeline := segments[len(segments)-1].Timeline
	buffer := make([]byte, xlog.MinSegmentSize)
	for _, s := range segments {
		if a.Encrypted(s) {
			return fmt.Errorf("%s %w", s.Path, ErrEncrypted)
		}
		path := filepath.Join(f.Dir, a.Format().SegmentName(timeline, s.Start).String())
		if err := copySegment(ctx, a, s, path, buffer); err != nil {
			return fmt.Errorf("copying %s to a plain file (set TMPDIR to choose where): %w", s.Path, err)
		}
		f.Paths = append(f.Paths, path)
	}
	f.Archive, err = reader.Open(f.Dir, reader.Options{})
	return err
}

func copySegment(ctx context.Context, a *reader.Archive, s reader.Segment, path string, buffer []byte) (err error) {
	in, err := a.OpenSegment(s, reader.Pread)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	for offset := int64(0); ctx.Err() == nil; offset += int64(len(buffer)) {
		n, readErr := in.ReadAt(buffer, offset)
		if _, err := out.Write(buffer[:n]); err != nil {
			return err
		}
		// A stream that was still being written has no proper end.
		if errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF) {
			return out.Sync() // or the first direct read would wait for the write
		} else if readErr != nil {
			return readErr
		}
	}
	return ctx.Err()
}

// Close removes the copies, if there are any.
func (f *Files) Close() error {
	if f.Dir == "" {
		return nil
	}
	if f.Archive != nil {
		_ = f.Archive.Close() // it was only read
	}
	return os.RemoveAll(f.Dir)
}

// TempDir makes a private directory, which the caller removes. For direct I/O it
// passes over the system's temporary directory if that is in memory or refuses
// O_DIRECT, unless /var/tmp and the user's cache directory do no better.
func TempDir(direct bool) (string, error) {
	if direct {
		cache, _ := os.UserCacheDir()
		for _, parent := range []string{os.TempDir(), "/var/tmp", cache} {
			if parent == "" || rusage.InMemory(parent) {
				continue
			}
			if dir, err := os.MkdirTemp(parent, "walsift-"); err == nil {
				if allowsDirect(dir) {
					return dir, nil
				}
				_ = os.RemoveAll(dir) // it holds at most the probe's empty file
			}
		}
	}
	return os.MkdirTemp("", "walsift-")
}
