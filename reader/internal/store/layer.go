package store

import (
	"time"

	"github.com/walsift/walsift/reader/internal/readpath"
)

// This file lets io_uring read the plain bytes of a file that is stored as it is. Each of
// the readers between Contents and the file is a [readpath.Layer].

// Below leads to a reader that is no layer if the file is compressed.
func (c *Contents) Below(p []byte, off int64) readpath.Read {
	return readpath.Read{From: c.ReaderAt, Buffer: p, Offset: off}
}

// Finish has nothing to add.
func (c *Contents) Finish(_ []byte, _ int64, below readpath.Result, _ time.Duration) readpath.Result {
	return below
}

func (f timedFile) Below(p []byte, off int64) readpath.Read {
	return readpath.Read{From: f.File, Buffer: p, Offset: off}
}

func (f timedFile) Finish(_ []byte, _ int64, below readpath.Result, took time.Duration) readpath.Result {
	f.onRead(Read{Bytes: below.N, Duration: took})
	return below
}

func (s section) Below(p []byte, off int64) readpath.Read {
	whole, start, size := s.Outer()
	if off < 0 || int64(len(p)) > size-off {
		return readpath.Read{}
	}
	return readpath.Read{From: whole, Buffer: p, Offset: start + off}
}

func (section) Finish(_ []byte, _ int64, below readpath.Result, _ time.Duration) readpath.Result {
	return below
}
