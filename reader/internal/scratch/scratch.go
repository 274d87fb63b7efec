// Package scratch makes temporary files that leave nothing behind.
package scratch

import (
	"errors"
	"fmt"
	"os"
)

// File is a temporary file that only its owner may read.
type File struct {
	*os.File
	// HasName is set if the system would not remove the file while it was open.
	HasName bool
}

// Create makes a file and removes its name, so that it disappears even if the
// process is killed.
func Create() (*File, error) {
	f, err := os.CreateTemp("", "walsift-*")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file (TMPDIR chooses where): %w", err)
	}
	return &File{f, os.Remove(f.Name()) != nil}, nil
}

// Close removes the file. It may be called again, and on nil.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	err := f.File.Close()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	if f.HasName {
		err = errors.Join(err, os.Remove(f.Name()))
	}
	return err
}

// Slots holds blocks of one size, and uses the places of freed ones again. It makes
// its file for the first block. The zero value is ready.
type Slots struct {
	file *File
	used int32
	free []int32
}

// Put writes a block, and returns its slot.
func (s *Slots) Put(block []byte) (slot int32, err error) {
	if s.file == nil {
		if s.file, err = Create(); err != nil {
			return 0, err
		}
	}
	if n := len(s.free); n > 0 {
		slot, s.free = s.free[n-1], s.free[:n-1]
	} else {
		slot = s.used
		s.used++
	}
	if _, err := s.file.WriteAt(block, int64(slot)*int64(len(block))); err != nil {
		return 0, fmt.Errorf("cannot write a temporary file (TMPDIR chooses where): %w", err)
	}
	return slot, nil
}

// Read fills dst from an offset in a slot, of blocks of the given size.
func (s *Slots) Read(dst []byte, slot int32, size, offset int) error {
	if _, err := s.file.ReadAt(dst, int64(slot)*int64(size)+int64(offset)); err != nil {
		return fmt.Errorf("cannot read a temporary file: %w", err)
	}
	return nil
}

// Free gives a slot up.
func (s *Slots) Free(slot int32) { s.free = append(s.free, slot) }

// FreeAll gives every slot up.
func (s *Slots) FreeAll() { s.used, s.free = 0, s.free[:0] }

// Used returns how many slots the file has grown to since the last FreeAll.
func (s *Slots) Used() int { return int(s.used) }

// Close removes the file.
func (s *Slots) Close() error { return s.file.Close() }
