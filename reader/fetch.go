package reader

import (
	"errors"
	"maps"
	"slices"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

// This file shows an archive as a recovering server sees it: through a
// restore_command, which is given a name and delivers a whole file or fails.

var errMisnamed = errors.New("no restore_command asks for that name")

// namesMatter reports whether a restore_command must find each file by its name. If no
// segment has its own, the input is no archive, or one whose restore_command knows better.
func (a *Archive) namesMatter() bool { return a.wholeArchive && a.route.Load().Named }

// Fetched describes a segment as a restore_command delivers it.
type Fetched struct {
	// Size is that of the uncompressed file. One byte more than a segment stands for
	// any larger size.
	Size int64
	// Timelines says where the timeline in the page headers changes, beginning with
	// the first page. A page that has not been read is taken to agree with the name.
	Timelines []Branch
}

// Fetch describes a segment as a restore_command would deliver it, or says why the
// command would fail. It reads a compressed file unless a [Scan] already has. The
// archive must have been opened with Options.Audit.
func (a *Archive) Fetch(s Segment) (Fetched, error) {
	switch {
	case a.observer == nil:
		return Fetched{}, errors.New("reader: Fetch from an archive opened without Options.Audit")
	case s.source.File == nil:
		return Fetched{}, errors.New("reader: Fetch of a segment that is not the archive's")
	case !isWhole(s.source) || !s.source.HasItsName(a.format) && a.namesMatter():
		return Fetched{}, errMisnamed
	}
	if err := a.route.Load().Refusal(s.source); err != nil {
		return Fetched{}, err
	}
	m := a.observer.measure(s.source.File)
	if m.Size == 0 && m.Err == nil && s.source.Name.Codec != codec.None {
		m.Err = codec.ErrUnfinished // no decompressor takes an empty file
	}
	if m.Err != nil {
		return Fetched{}, withoutPath(m.Err)
	}
	return Fetched{Size: m.Size, Timelines: a.observer.pageTimelines(s.source)}, nil
}

// HistoryFile is a timeline history file, such as 00000002.history, or a backup
// history file, such as 000000010000000000000005.00000028.backup.
type HistoryFile struct {
	Path     string
	Timeline xlog.Timeline
	Backup   xlog.LSN // the segment in which the backup starts; zero for a timeline's file

	store *store.Store
	file  *store.File
	next  *HistoryFile // in the list that it came in
}

// Read returns the file's text, uncompressed.
func (h HistoryFile) Read() ([]byte, error) {
	// An archive may have the files of hundreds of backups, and they are read in turn.
	for i, next := 0, h.next; next != nil && i < maxPrefetch; i, next = i+1, next.next {
		if size, _ := h.store.RemoteSize(next.file); next.Backup != 0 && size <= layout.MaxHistorySize {
			h.store.Prefetch(next.file)
		}
	}
	text, err := h.store.ReadAll(h.file, layout.MaxHistorySize)
	return text, withoutPath(err)
}

// HistoryFiles returns the history file of each timeline, in order, and then those of the
// base backups. It leaves out a timeline's file that no restore_command would find.
func (a *Archive) HistoryFiles() (files []HistoryFile) {
	r := a.route.Load()
	for _, tli := range slices.Sorted(maps.Keys(r.Histories)) {
		if f := r.Histories[tli]; !f.Name.Misnamed || !a.namesMatter() {
			files = append(files, HistoryFile{Path: f.Path, Timeline: tli, store: a.store, file: f})
		}
	}
	for _, f := range r.Backups {
		name := f.Name.Segment
		if start := a.format.StartOf(name); start != 0 {
			files = append(files, HistoryFile{Path: f.Path, Timeline: name.Timeline, Backup: start, store: a.store, file: f})
		}
	}
	if a.store.HasRemote() {
		linked := slices.Clone(files)
		for i := 1; i < len(files); i++ {
			files[i-1].next, linked[i-1].next = &linked[i], &linked[i]
		}
	}
	return files
}
