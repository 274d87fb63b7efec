package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/decrypt"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/readpath"
)

// Config says where a [Store] finds its files, and how it reads them.
type Config struct {
	Tree   Tree
	Method readpath.Method
	// AssumePlain takes every file to be uncompressed, as pg_waldump does.
	AssumePlain bool
	// Remote has the file system for each root of a URL, such as s3://bucket.
	Remote map[string]fs.FS
	Keys   *decrypt.Keyring // nil for none
}

// Store opens the files of one archive.
//
// ReadTar, ReadStream and PlainCopy write to the temporary file, and must not run
// at the same time as any other method. The rest are safe for concurrent use.
type Store struct {
	config      Config
	segmentSize int         // zero while it is not known
	onRead      func(Read)  // nil if reads are not reported
	temp        *tempFile   // shared with the stores that the With methods return
	infos       *infoFiles  // likewise
	remote      *remoteTree // likewise; nil without Config.Remote
	streamsTars bool        // a large remote file is read once, and bypasses the cache
}

// Read describes one read of stored bytes.
type Read struct {
	Bytes    int
	Duration time.Duration
}

// New returns a Store, which must be closed.
func New(c Config) *Store {
	s := &Store{config: c, temp: new(tempFile), infos: &infoFiles{members: map[string]*File{}, read: map[string]*infoKey{}}}
	if c.Keys == nil {
		s.config.Keys = decrypt.NewKeyring(nil, nil)
	}
	if len(c.Remote) > 0 {
		s.remote = &remoteTree{Tree: c.Tree, mounts: c.Remote}
		s.config.Tree = s.remote
	}
	return s
}

// WithSegmentSize returns a view of s that knows the archive's segment size. That
// lets it open an ordinary segment without a read to test for compression.
func (s *Store) WithSegmentSize(size int) *Store {
	view := *s
	view.segmentSize = size
	return &view
}

// WithMethod returns a view of s that reads by another method.
func (s *Store) WithMethod(m readpath.Method) *Store {
	if m == s.config.Method {
		return s
	}
	view := *s
	view.config.Method = m
	return &view
}

// WithOnRead returns a view of s that calls onRead after each read.
func (s *Store) WithOnRead(onRead func(Read)) *Store {
	view := *s
	view.onRead = onRead
	return &view
}

// Tree returns the file system that the files lie in.
func (s *Store) Tree() Tree { return s.config.Tree }

// Close stops all fetching and removes the temporary files, for s and for all its views.
func (s *Store) Close() error {
	if s.remote != nil {
		return errors.Join(s.remote.cache.close(), s.temp.close())
	}
	return s.temp.close()
}

// FileAt returns the File for a path of the tree. The file need not exist.
func (s *Store) FileAt(path string) *File {
	return &File{File: layout.FileAt(path)}
}

// Peek returns the first size plain bytes of a file, or as many as it has.
func (s *Store) Peek(f *File, size int) ([]byte, error) {
	c, err := s.Open(f)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	head := make([]byte, size)
	n, err := c.ReadAt(head, 0)
	if n == size || IsEnd(err) {
		err = nil
	}
	return head[:n], err
}

// PeekStored returns the first few kilobytes of a file as they are stored, or nothing
// if it cannot be read.
func (s *Store) PeekStored(f *File) []byte {
	stored, err := s.openStored(f)
	if err != nil {
		return nil
	}
	defer stored.Close()
	head := readpath.Buffer(storedHeadSize)
	n, _ := stored.ReadAt(head, 0)
	return head[:n]
}

// ReadAll returns all the plain bytes of a file. It fails if there are more than
// limit, which should be a whole number of megabytes.
func (s *Store) ReadAll(f *File, limit int64) ([]byte, error) {
	c, err := s.Open(f)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	text, err := io.ReadAll(io.LimitReader(fromStart(c), limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("it is longer than %d MB", limit>>20)
	}
	return text, err
}

// PlainCopy inflates a file of size plain bytes into the temporary file. The copy
// has the same path, and can be read at any offset for the same cost.
func (s *Store) PlainCopy(f *File, size int64) (*File, error) {
	c, err := s.Open(f)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	// Asking for one byte more makes the decoder check the stream's trailer.
	copied, readErr, err := s.temp.add(fromStart(c), size+1, c.Encrypted())
	if err == nil && !IsEnd(readErr) {
		err = readErr
	}
	if err != nil {
		return nil, err
	}
	plain := &File{File: f.File, extent: copied}
	plain.Name.Codec = codec.None
	return plain, nil
}

// IsEnd reports whether a read stopped only because the file has no more. An
// unfinished compressed stream counts, since pg_receivewal may still be writing it.
func IsEnd(err error) bool { return err == io.EOF || errors.Is(err, codec.ErrUnfinished) }

// InFile puts a file's path in front of an error, unless it already names the file.
func InFile(path string, err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok && named.Path == path {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}
