package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"

	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/reader/internal/sniff"
)

// tempFile holds a copy of all the input that cannot be read twice or out of
// order, such as a pipe. It is created when it is first needed.
type tempFile struct {
	file    *os.File
	size    int64
	hasName bool // the system would not remove the file while it was open
}

// tempBlock is the unit of copying. Each copy starts on a multiple of it, which
// keeps its pages aligned for direct I/O.
const tempBlock = 64 << 10

func (t *tempFile) create() (err error) {
	if t.file == nil {
		if t.file, err = os.CreateTemp("", "walsift-*"); err != nil {
			return fmt.Errorf("cannot make a temporary file (TMPDIR chooses where): %w", err)
		}
		// Once it has no name, the file disappears even if the process is killed.
		t.hasName = os.Remove(t.file.Name()) != nil
	}
	return nil
}

func errTempWrite(err error) error {
	return fmt.Errorf("cannot write a temporary file (TMPDIR chooses where): %w", err)
}

var errNamedTemp = errors.New("reading it takes a decrypted copy, and this system has no temporary files without a name: decrypt it first")

// add copies up to limit bytes of r. If reading r fails, it returns what it did
// copy along with readErr. If writing fails, it returns only err.
func (t *tempFile) add(r io.Reader, limit int64, decrypted bool) (copied *extent, readErr, err error) {
	if err := t.create(); err != nil {
		return nil, nil, err
	}
	if decrypted && t.hasName {
		return nil, nil, errNamedTemp
	}
	copied = &extent{offset: (t.size + tempBlock - 1) &^ (tempBlock - 1), decrypted: decrypted}
	block := make([]byte, tempBlock)
	for readErr == nil && copied.size < limit && err == nil {
		var n int
		n, readErr = readFull(r, block[:min(tempBlock, limit-copied.size)])
		// A switched segment is mostly zeros. Left as holes, they take no disk space.
		if !sniff.IsZeros(block[:n]) {
			_, err = t.file.WriteAt(block[:n], copied.offset+copied.size)
		}
		copied.size += int64(n)
	}
	if t.size = copied.offset + copied.size; err == nil {
		err = t.file.Truncate(t.size)
	}
	if err != nil {
		return nil, nil, errTempWrite(err)
	}
	if readErr == io.EOF {
		readErr = nil
	}
	return copied, readErr, nil
}

// open opens the whole temporary file. Every method but pread needs a descriptor
// of its own, and so a name by which to open the file again.
func (t *tempFile) open(m readpath.Method) (readpath.File, error) {
	switch {
	case m == readpath.Pread:
		return section{io.NewSectionReader(t.file, 0, t.size), io.NopCloser(nil)}, nil
	case t.hasName:
		return readpath.Open(t.file.Name(), m)
	case runtime.GOOS == "linux":
		return readpath.Open("/proc/self/fd/"+strconv.Itoa(int(t.file.Fd())), m)
	}
	return nil, fmt.Errorf("on this system only pread can read the temporary copy of a stream or a compressed tar: %w", errors.ErrUnsupported)
}

func (t *tempFile) close() error {
	if t.file == nil {
		return nil
	}
	err := t.file.Close()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	if t.hasName {
		err = errors.Join(err, os.Remove(t.file.Name()))
	}
	return err
}
