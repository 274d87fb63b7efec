package readpath

import (
	"bytes"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// disableReadahead makes each read fetch only its own pages from the device.
func (f *file) disableReadahead() error {
	if err := unix.Fadvise(int(f.f.Fd()), 0, 0, unix.FADV_RANDOM); err != nil {
		return &fs.PathError{Op: "posix_fadvise", Path: f.f.Name(), Err: err}
	}
	return nil
}

// randomMapping is a mapping in which each fault fetches only its own page. Package
// mmap cannot make one, since it hides the address that madvise needs.
type randomMapping struct {
	*bytes.Reader
	data []byte
}

func mapWithoutReadahead(f *file) (mapping, error) {
	if f.Size() == 0 { // which cannot be mapped
		return &randomMapping{Reader: bytes.NewReader(nil)}, nil
	}
	data, err := unix.Mmap(int(f.f.Fd()), 0, int(f.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	if err := unix.Madvise(data, unix.MADV_RANDOM); err != nil {
		return nil, errors.Join(err, unix.Munmap(data))
	}
	return &randomMapping{bytes.NewReader(data), data}, nil
}

func (m *randomMapping) Close() error {
	data := m.data
	if data == nil {
		return nil
	}
	m.Reader, m.data = bytes.NewReader(nil), nil
	return unix.Munmap(data)
}
