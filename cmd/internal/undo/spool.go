package undo

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
)

// An entry is the SQL of one step. It is a whole statement, or else a row for an INSERT
// and the literal of its key.
type entry struct {
	insertion int // in Script.insertions, counted from 1; zero for a statement
	sql, key  []byte
}

// In a block, each entry's SQL and key follow three numbers: its insertion and their sizes.
const entryHeader = 4 + 8 + 8

var le = binary.LittleEndian

// beginEntry leaves room for the header, which endEntry fills in.
func beginEntry(block []byte) []byte { return append(block, make([]byte, entryHeader)...) }

func endEntry(entry []byte, insertion, keySize int) {
	le.PutUint32(entry, uint32(insertion))
	le.PutUint64(entry[4:], uint64(len(entry)-entryHeader-keySize))
	le.PutUint64(entry[12:], uint64(keySize))
}

// spool keeps blocks of entries in a temporary file. It holds users' data, so only its
// owner may read it, and it has no name.
type spool struct {
	file    *os.File // made for the first block
	hasName bool     // the system would not remove the file while it was open
	ends    []int64
}

func (s *spool) add(block []byte) (err error) {
	if len(block) == 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "walsift-*"); err != nil {
			return fmt.Errorf("cannot make a temporary file (TMPDIR chooses where): %w", err)
		}
		s.hasName, s.ends = os.Remove(s.file.Name()) != nil, []int64{0}
	}
	if _, err := s.file.Write(block); err != nil {
		return fmt.Errorf("cannot write a temporary file (TMPDIR chooses where): %w", err)
	}
	s.ends = append(s.ends, s.ends[len(s.ends)-1]+int64(len(block)))
	return nil
}

// each gives the entries in the order in which they were added, or in its reverse.
func (s *spool) each(backwards bool, f func(entry) error) error {
	var (
		block   []byte
		entries []entry
	)
	for i := 1; i < len(s.ends); i++ {
		n := i
		if backwards {
			n = len(s.ends) - i
		}
		size := int(s.ends[n] - s.ends[n-1])
		block, entries = slices.Grow(block[:0], size)[:size], entries[:0]
		if _, err := s.file.ReadAt(block, s.ends[n-1]); err != nil {
			return fmt.Errorf("cannot read a temporary file: %w", err)
		}
		for rest := block; len(rest) > 0; {
			keyAt := entryHeader + le.Uint64(rest[4:])
			end := keyAt + le.Uint64(rest[12:])
			entries, rest = append(entries, entry{int(le.Uint32(rest)), rest[entryHeader:keyAt], rest[keyAt:end]}), rest[end:]
		}
		if backwards {
			slices.Reverse(entries)
		}
		for _, e := range entries {
			if err := f(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *spool) close() {
	if s.file == nil {
		return
	}
	_ = s.file.Close() // its contents are not needed any more
	if s.hasName {
		_ = os.Remove(s.file.Name())
	}
}
