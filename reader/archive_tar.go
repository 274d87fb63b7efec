package reader

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/xlog"
)

const tarBlock = 512

func isTar(head []byte) bool { return len(head) >= tarBlock && string(head[257:262]) == "ustar" }

// addTarFile adds the WAL in a tar. The members of a plain one are read where
// they lie.
func (a *Archive) addTarFile(f *file) error {
	c, err := a.openContents(f, a.options.Method, nil)
	if err != nil {
		return inFile(f.Path, err)
	}
	defer c.Close()
	if c.stream != nil {
		return a.addTar(f.Path, c.reader(), nil)
	}
	whole := io.NewSectionReader(c, 0, c.stored.Size())
	return a.addTar(f.Path, whole, whole)
}

// addTar adds the WAL in the tar that r reads. Unless r is inPlace, those
// members go to the spool, and nothing else does.
func (a *Archive) addTar(name string, r io.Reader, inPlace *io.SectionReader) error {
	var members []*file
	var fault error
	tr, buffer := tar.NewReader(r), bufio.NewReaderSize(nil, tarBlock)
	for fault == nil {
		var h *tar.Header
		if h, fault = tr.Next(); fault != nil {
			break
		}
		f := &file{File: layout.File{Path: name + path.Clean("/"+h.Name), Name: layout.Parse(path.Base(h.Name))}}
		kind := f.Name.Kind
		if h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeGNUSparse || kind == layout.Ignored || kind == layout.Tar {
			continue
		}
		var offset int64
		if inPlace != nil {
			offset, _ = inPlace.Seek(0, io.SeekCurrent)
		}
		if buffer.Reset(tr); kind != layout.Segment && kind != layout.History {
			head, _ := buffer.Peek(xlog.LongPageHeaderSize)
			if _, isWAL := pageHeaderOf(head); !isWAL {
				continue
			}
		}
		switch {
		case h.Size > xlog.MaxSegmentSize+xlog.MaxSegmentSize/64: // room for a compressor that gained nothing
			f.extent = &extent{err: errTooLarge}
			if members = append(members, f); inPlace == nil {
				return inFile(f.Path, errTooLarge)
			}
			continue
		case inPlace != nil && !isSparse(h):
			f.extent = &extent{tar: name, offset: offset, size: min(h.Size, inPlace.Size()-offset)}
		default:
			var err error
			if f.extent, fault, err = a.spool.add(buffer, h.Size); err != nil {
				return err
			}
		}
		members = append(members, f)
	}
	if fault == io.EOF {
		// A compressor's checksum comes after the tar's own end.
		if fault = nil; inPlace == nil {
			_, fault = io.Copy(io.Discard, io.LimitReader(r, 16<<20))
		}
	}
	if fault != nil {
		if fault == io.ErrUnexpectedEOF || atEnd(fault) {
			fault = errTarShort
		}
		fault = fmt.Errorf("the tar cannot be read to its end: %w", fault)
		if len(members) == 0 {
			return inFile(name, fault)
		}
		a.notes = append(a.notes, inFile(name, fault).Error())
		a.input.brokenTar = &file{File: layout.File{Path: name}, extent: &extent{err: fault}}
	}
	a.input.files = append(a.input.files, members...)
	return onePlace(name, members)
}

var errTarShort = errors.New("it is cut short")

func isSparse(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}

// onePlace refuses a tar of several archives.
func onePlace(name string, members []*file) error {
	places := map[string]bool{}
	for _, f := range members {
		if f.Name.Kind == layout.Segment {
			places[layout.ArchiveDirOf(f.Path)] = true
		}
	}
	if len(places) > 1 {
		return fmt.Errorf("%w, once it is unpacked", &layout.SeveralError{Root: name, Dirs: slices.Sorted(maps.Keys(places))})
	}
	return nil
}

// backupTars picks, among the tars in a directory, those that hold the WAL. A
// base backup with a pg_wal.tar has none in its much larger base.tar.
func backupTars(t tree, files []*file) []*file {
	for _, prefix := range []string{"pg_wal.", "base.", ""} {
		tars := slices.DeleteFunc(slices.Clone(files), func(f *file) bool {
			_, name := t.Split(f.Path)
			return f.Name.Kind != layout.Tar || !strings.HasPrefix(name, prefix)
		})
		if len(tars) > 0 {
			return tars
		}
	}
	return nil
}
