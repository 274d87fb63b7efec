package store

import (
	"encoding/hex"
	"fmt"
	"hash"
	"io"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/decrypt"
	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/xlog"
)

// ErrTooLarge refuses a file that is larger than any segment can be. A few
// kilobytes of compressed data could otherwise keep a reader busy for hours.
var ErrTooLarge = fmt.Errorf("it inflates past %d GB, the largest segment size", xlog.MaxSegmentSize>>30)

// Contents is the plain bytes of an open file. If the file is not compressed,
// several goroutines may call ReadAt at once. All else is for one goroutine.
type Contents struct {
	io.ReaderAt
	stored       readpath.File
	kind         codec.Kind
	head         []byte         // the first stored bytes, decrypted; nil if there was no need to read them
	cipher       decrypt.Cipher // nil if the file is not encrypted
	wasEncrypted bool           // it is a copy that was decrypted as it was made
	inflater     *sequential    // nil if the file is neither compressed nor encrypted
	sum          hash.Hash      // see HashWith
}

// Open opens a file for reading its plain bytes.
func (s *Store) Open(f *File) (*Contents, error) {
	stored, err := s.openStored(f)
	if err != nil {
		return nil, err
	}
	c := &Contents{ReaderAt: stored, stored: stored, wasEncrypted: f.extent != nil && f.extent.decrypted}
	// A compressor's output is in practice never exactly as long as a segment. So
	// the usual file is known to be plain without a read.
	isOrdinarySegment := f.IsSegment() && f.Name.Codec == codec.None && stored.Size() == int64(s.segmentSize)
	if s.config.AssumePlain || isOrdinarySegment {
		return c, nil
	}
	if err := s.recognise(f, c); err != nil {
		_ = stored.Close()
		return nil, err
	}
	if c.kind != codec.None || c.cipher != nil {
		c.inflater = &sequential{restart: c.newStream}
		c.ReaderAt = c.inflater
	}
	return c, nil
}

// recognise finds out how a file is encrypted, and then how it is compressed.
func (s *Store) recognise(f *File, c *Contents) error {
	c.head = readpath.Buffer(s.headSize())
	n, err := c.stored.ReadAt(c.head, 0)
	if c.head = c.head[:n]; err != nil && err != io.EOF {
		return err
	}
	if c.cipher, err = s.cipherFor(f, c.head, c.stored.Size(), func() io.Reader { return fromStart(c.stored) }); err != nil {
		return err
	}
	if c.cipher != nil {
		c.head = make([]byte, storedHeadSize)
		n, err := readFull(c.packed(), c.head)
		if c.head = c.head[:n]; n == 0 && err != io.EOF {
			return err
		}
	}
	c.kind, err = detectCompression(c.head, f.Name.Codec, c.packed())
	return err
}

// packed returns the file's bytes from their start, decrypted but not inflated.
func (c *Contents) packed() io.Reader {
	if c.cipher != nil {
		return c.cipher.NewReader(fromStart(c.stored))
	}
	return fromStart(c.stored)
}

func (c *Contents) newStream() (io.ReadCloser, error) {
	packed := c.packed()
	if c.cipher != nil {
		return decrypted{codec.NewReader(c.kind, packed), packed}, nil
	}
	return codec.NewReader(c.kind, packed), nil
}

// Encrypted reports whether the plain bytes come from decrypting.
func (c *Contents) Encrypted() bool { return c.cipher != nil || c.wasEncrypted }

// IntegrityErr returns the error that an encrypted file has ended with, if it has been
// read that far and its end is not sound.
func (c *Contents) IntegrityErr() error {
	if c.cipher == nil || IsEnd(c.inflater.err) {
		return nil
	}
	return c.inflater.err
}

// Close closes the file.
func (c *Contents) Close() error {
	if c.Compressed() {
		_ = c.inflater.Close()
	}
	return c.stored.Close()
}

// Codec returns the format in which the file is compressed.
func (c *Contents) Codec() codec.Kind { return c.kind }

// Compressed reports whether the file is compressed or encrypted. If it is, reading at
// an offset means inflating all the bytes before it.
func (c *Contents) Compressed() bool { return c.inflater != nil }

// ClaimedSize returns the plain size that a compressed file states, or zero. It is
// only a hint; see [codec.ClaimedSize].
func (c *Contents) ClaimedSize() uint64 {
	var tail []byte
	if size := c.stored.Size(); c.kind == codec.Gzip && c.cipher == nil && size > 4 {
		tail = make([]byte, 4)
		n, _ := c.stored.ReadAt(tail, size-4)
		tail = tail[:n]
	}
	return codec.ClaimedSize(c.kind, c.head, tail)
}

// InflatesPast reports whether the file is compressed and has more than size plain
// bytes. It inflates that many to find out.
func (c *Contents) InflatesPast(size int64) bool {
	return c.Compressed() && c.inflater.seek(size+1) == nil
}

// Progress returns how many plain bytes of a compressed file have been inflated,
// and whether its stream has ended, cleanly or not.
func (c *Contents) Progress() (inflated int64, ended bool) {
	if !c.Compressed() {
		return 0, false
	}
	return c.inflater.pos, c.inflater.err != nil
}

// HashWith makes [Contents.Measure] compute a checksum; nil asks for none. It must
// be called before the first read, since a compressed file is hashed as it is
// inflated, to save inflating it twice.
func (c *Contents) HashWith(sum hash.Hash) {
	if c.sum = sum; c.Compressed() {
		c.inflater.sum = sum
	}
}

// Measurement describes the plain bytes of a whole file.
type Measurement struct {
	Size int64
	Sum  string // in hex; "" if none was asked for
	Err  error  // nil if the file ends as it should
}

// Measure reads what is left of the file, and describes all of it. It stops one
// byte past limit, so a Size of limit+1 means only that the file is longer than
// limit. An uncompressed file is not read at all unless a checksum is wanted.
func (c *Contents) Measure(limit int64) Measurement {
	source := c.inflater
	if !c.Compressed() {
		if c.sum == nil {
			return Measurement{Size: c.stored.Size()}
		}
		source = &sequential{sum: c.sum, restart: func() (io.ReadCloser, error) { return io.NopCloser(fromStart(c)), nil }}
	}
	err := source.seek(limit + 1)
	m := Measurement{Size: source.pos}
	if err != io.EOF {
		m.Err = err
	}
	if c.sum != nil {
		m.Sum = hex.EncodeToString(c.sum.Sum(nil))
	}
	return m
}
