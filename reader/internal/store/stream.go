package store

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/xlog"
)

// maxLookahead limits what one attempt to recognise a stream may keep in memory.
const maxLookahead = 16 << 20

// ReadStream copies the WAL in a stream, such as standard input, to the temporary
// file. It returns a Tar if the stream is one, compressed or not. Otherwise it
// returns the whole stream as a File. Either has name for its path.
func (s *Store) ReadStream(name string, r io.Reader) (*File, *Tar, error) {
	return s.readStream(name, r, false)
}

// readStream is given the stream as it is stored, or once it has been decrypted.
func (s *Store) readStream(name string, r io.Reader, decrypted bool) (*File, *Tar, error) {
	// A stream cannot be rewound, so keep what is read to recognise it.
	var seen bytes.Buffer
	rewind := func() io.Reader {
		return io.MultiReader(bytes.NewReader(seen.Bytes()), io.TeeReader(io.LimitReader(r, maxLookahead), &seen))
	}
	head := make([]byte, s.headSize())
	n, err := readFull(rewind(), head)
	if err != nil && err != io.EOF {
		return nil, nil, InFile(name, err)
	}
	f := &File{File: layout.File{Path: name}}
	if !decrypted {
		if cipher, err := s.cipherFor(f, head[:n], 0, rewind); err != nil {
			return nil, nil, InFile(name, err)
		} else if cipher != nil {
			return s.readStream(name, cipher.NewReader(io.MultiReader(&seen, r)), true)
		}
	}
	kind, err := detectCompression(head[:n], codec.None, rewind())
	if err != nil {
		return nil, nil, InFile(name, err)
	}
	isTar := sniff.IsTar(inflateHead(kind, rewind()))

	whole := io.MultiReader(&seen, r)
	if isTar {
		z := codec.NewReader(kind, whole)
		defer z.Close()
		t, err := s.readTar(name, z, nil, decrypted)
		return nil, t, err
	}
	copied, readErr, err := s.temp.add(whole, xlog.MaxSegmentSize+1, decrypted)
	if err = cmp.Or(err, readErr); err != nil {
		return nil, nil, InFile(name, err)
	}
	if copied.size > xlog.MaxSegmentSize {
		return nil, nil, InFile(name, errors.New("it is longer than 1 GB, the largest segment size; several segments can come as a tar"))
	}
	f.extent = copied
	return f, nil, nil
}
