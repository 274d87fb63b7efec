package store

import (
	"hash"
	"io"
	"math"
	"sync"
)

// sequential offers ReadAt on a source that can be read only from its start, such
// as a decompressor. It reads past what is skipped, and starts over to go back.
type sequential struct {
	restart func() (io.ReadCloser, error)
	r       io.ReadCloser
	pos     int64
	err     error     // how r ended, at pos; nil while it has not
	sum     hash.Hash // if set, it has been given all the bytes before pos
	discard []byte

	// Read-ahead shares an uncompressed file among goroutines, and a file of an
	// fs.FS may be both uncompressed and sequential.
	reading sync.Mutex
}

func (s *sequential) ReadAt(p []byte, off int64) (n int, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if err := s.seek(off); err != nil {
		return 0, err
	}
	if n = s.next(p); n < len(p) {
		return n, s.err
	}
	return n, nil
}

// seek moves to an offset. It fails if the source ends before that.
func (s *sequential) seek(off int64) error {
	if s.r == nil || off < s.pos {
		_ = s.Close()
		r, err := s.restart()
		if err != nil {
			return err
		}
		s.r, s.pos, s.err = r, 0, nil
		if s.sum != nil {
			s.sum.Reset()
		}
	}
	for s.pos < off {
		if s.err != nil {
			return s.err
		}
		if s.discard == nil {
			s.discard = make([]byte, 32<<10)
		}
		s.next(s.discard[:min(int64(len(s.discard)), off-s.pos)])
	}
	return nil
}

// next reads the bytes at pos. If it returns fewer than len(p), s.err says why.
func (s *sequential) next(p []byte) (n int) {
	if s.err == nil {
		n, s.err = readFull(s.r, p)
	}
	if s.pos += int64(n); s.sum != nil {
		s.sum.Write(p[:n])
	}
	return n
}

func (s *sequential) Close() (err error) {
	if s.r != nil {
		err, s.r = s.r.Close(), nil
	}
	return err
}

// readFull is like [io.ReadFull], but returns r's own error. That keeps the clean
// end of a file apart from an [io.ErrUnexpectedEOF] that r reports.
func readFull(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var got int
		got, err = r.Read(p[n:])
		n += got
	}
	return n, err
}

// fromStart returns a reader of all of r.
func fromStart(r io.ReaderAt) io.Reader { return io.NewSectionReader(r, 0, math.MaxInt64) }
