package reader

import (
	"fmt"

	"github.com/walsift/walsift/reader/internal/readpath"
)

// Method is a way to read a file. If the system or the file system lacks the
// method, opening a file fails with an error that matches [errors.ErrUnsupported].
type Method uint8

// The read methods.
const (
	Pread  = Method(readpath.Pread)  // one pread call for each block
	Seek   = Method(readpath.Seek)   // lseek, then read
	Mmap   = Method(readpath.Mmap)   // a copy out of a mapping of the file
	Direct = Method(readpath.Direct) // pread that bypasses the page cache: O_DIRECT, or F_NOCACHE on macOS
)

// ParseMethod reads "pread", "seek", "mmap" or "direct".
func ParseMethod(name string) (Method, error) {
	m, ok := readpath.MethodNamed(name)
	if !ok {
		return 0, fmt.Errorf("%q is not a read method: use pread, seek, mmap or direct", name)
	}
	return Method(m), nil
}

// String returns the name that [ParseMethod] reads.
func (m Method) String() string { return readpath.Method(m).String() }

// MarshalText makes a Method a string in JSON.
func (m Method) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads what [ParseMethod] reads.
func (m *Method) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMethod(string(text))
	return err
}
