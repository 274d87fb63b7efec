package store

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/xlog"
)

// Tar is the WAL that was found in a tar.
type Tar struct {
	Path string
	// Members are the segments, the timeline and backup history files, and any other
	// member whose name or first bytes suggest that it may hold one of those.
	Members []*File
	// Rest is nil unless the tar is cut short or damaged. Then it stands for the
	// members that could not be reached, and opening it fails with the reason.
	Rest *File
}

const (
	// maxMemberSize leaves room for a compressor that made a segment larger.
	maxMemberSize = xlog.MaxSegmentSize + xlog.MaxSegmentSize/64
	// maxTarPadding is how much is read after a tar's last member.
	maxTarPadding = 16 << 20
)

var (
	errTarShort = errors.New("it is cut short")
	// ErrNestedTar refuses a member that is a tar itself.
	ErrNestedTar = errors.New("it is a tar within a tar, which is not supported: unpack the outer one")
	errLink      = errors.New("it is a link within a tar, which is not followed: unpack the tar")
)

// ReadTar finds the WAL in a tar. The members of an uncompressed tar stay where
// they are. Those of a compressed, encrypted or remote one are copied to the temporary file.
func (s *Store) ReadTar(f *File) (*Tar, error) {
	streaming := *s
	streaming.streamsTars = true
	c, err := streaming.Open(f)
	if err != nil {
		return nil, InFile(f.Path, err)
	}
	defer c.Close()
	if c.Compressed() || s.IsRemote(f.Path) {
		return s.readTar(f.Path, fromStart(c), nil, c.Encrypted())
	}
	whole := io.NewSectionReader(c, 0, c.stored.Size())
	return s.readTar(f.Path, whole, whole, false)
}

// readTar reads a tar from r. If the tar can be read again later, inPlace is the
// same reader as r. If not, it is nil.
func (s *Store) readTar(tarPath string, r io.Reader, inPlace *io.SectionReader, decrypted bool) (*Tar, error) {
	t := &Tar{Path: tarPath}
	source := &tarSource{Reader: r, inPlace: inPlace}
	members, body := tar.NewReader(source), bufio.NewReaderSize(nil, sniff.HeadSize)
	var readErr error
	for readErr == nil {
		var h *tar.Header
		if h, readErr = members.Next(); readErr != nil {
			break
		}
		var offset int64
		if inPlace != nil {
			offset, _ = inPlace.Seek(0, io.SeekCurrent)
		}
		body.Reset(members)
		f := &File{File: layout.Member(tarPath, h.Name)}
		keep, refusal := mayHoldWAL(h, f.Name, body)
		if !keep {
			continue
		}
		switch {
		case refusal != nil:
			// It has no bytes, so it matters only if no other file has what it is named for.
			if f.extent, f.err = new(extent), refusal; f.Name.Kind != layout.Unknown {
				f.Name = layout.Name{Kind: layout.SetAside}
			}
		case h.Size > maxMemberSize && inPlace == nil:
			return nil, InFile(f.Path, ErrTooLarge) // even skipping it would mean reading it all
		case h.Size > maxMemberSize:
			f.extent, f.err = &extent{}, ErrTooLarge
		case inPlace != nil && !isSparse(h):
			f.extent = &extent{tar: tarPath, offset: offset, size: min(h.Size, inPlace.Size()-offset)}
		default:
			var err error
			if f.extent, readErr, err = s.temp.add(body, h.Size, decrypted); err != nil {
				return nil, err
			}
		}
		f.extent.cut = f.extent.size < h.Size
		t.Members = append(t.Members, f)
		s.infos.noteMember(f)
	}
	if readErr == io.EOF && source.ranOut {
		readErr = errTarShort
	}
	if readErr == io.EOF {
		// A compressor's checksum comes after the end of the tar, so read on to it.
		if readErr = nil; inPlace == nil {
			_, readErr = io.Copy(io.Discard, io.LimitReader(r, maxTarPadding))
		}
	}
	if readErr == nil {
		return t, nil
	}
	if readErr == io.ErrUnexpectedEOF || IsEnd(readErr) {
		readErr = errTarShort
	}
	readErr = fmt.Errorf("the tar cannot be read to its end: %w", readErr)
	if len(t.Members) == 0 {
		return nil, InFile(tarPath, readErr)
	}
	t.Rest = &File{File: layout.File{Path: tarPath}, extent: &extent{}, err: readErr}
	return t, nil
}

// tarSource notices a tar that is cut between two members. The library takes that for
// a proper end, although the blocks of zeros that close a tar are missing.
type tarSource struct {
	io.Reader
	inPlace *io.SectionReader // see readTar
	ranOut  bool
}

func (s *tarSource) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.ranOut = s.ranOut || n < len(p) && err == io.EOF
	return n, err
}

// Seek lets the library skip the members of a tar that is read in place.
func (s *tarSource) Seek(offset int64, whence int) (int64, error) {
	if s.inPlace == nil {
		return 0, errors.ErrUnsupported // so it reads past them instead
	}
	return s.inPlace.Seek(offset, whence)
}

// mayHoldWAL reports whether a member is worth keeping. A base backup is mostly data
// files, which must not be copied. If the member is kept only to be reported, refusal
// says why it is not read.
func mayHoldWAL(h *tar.Header, name layout.Name, body *bufio.Reader) (keep bool, refusal error) {
	_, claims := layout.Claim(path.Base(h.Name))
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
	case tar.TypeLink, tar.TypeSymlink:
		return claims, errLink
	default:
		return false, nil
	}
	head, _ := body.Peek(sniff.HeadSize)
	switch {
	case name.Kind == layout.Segment, name.Kind == layout.History, name.Kind == layout.Backup, sniff.IsWAL(head):
		return true, nil
	case name.Kind == layout.Tar, sniff.IsTar(head):
		return true, ErrNestedTar
	case claims:
		return h.Size > 0, nil
	case layout.IsRelation(h.Name):
		return false, nil // its first bytes are an LSN, which may look like any magic number
	}
	isPacked := name.Codec != codec.None || codec.Detect(head) != codec.None || codec.Wrapping(head) != nil || layout.SuggestsBundle(path.Base(h.Name))
	if h.Size > maxMemberSize {
		return isPacked, ErrTooLarge
	}
	_, isHistory := layout.WhatText(head)
	return isPacked || isHistory, nil
}

// isSparse reports whether the tar leaves out a member's runs of zeros. Such a
// member cannot be read in place.
func isSparse(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}
