package redo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
)

// Backup is a data directory that does not change: a base backup, or that of a server
// which was shut down cleanly.
type Backup struct {
	// Start is the redo point from which it is recovered. Every change before it is in the files.
	Start    xlog.LSN
	Timeline xlog.Timeline

	Checksums bool
	LogsHints bool // checksums or wal_log_hints are on

	fsys    fs.FS
	version xlog.Version
}

// ErrRunning says that a data directory is not one that stands still.
var ErrRunning = errors.New("its server is running or has crashed")

// controlLayout gives the places of pg_control's fields that lie after its copy of
// the last checkpoint, which grew in 19.
func controlLayout(v xlog.Version) (logHintsAt, checksumsAt int) {
	if v >= 19 {
		return 184, 264
	}
	return 176, 252
}

// OpenBackup reads where a directory's recovery would start. The directory must be of
// the cluster that wrote the WAL, or the Backup is nil. With any other error it is set, but
// has no Start and must not be borrowed from.
func OpenBackup(fsys fs.FS, of xlog.Format) (*Backup, error) {
	const stateAt, redoAt, timelineAt, shutDown = 16, 40, 48, 1
	logHintsAt, checksumsAt := controlLayout(of.Version)
	control, err := fs.ReadFile(fsys, "global/pg_control")
	switch {
	case err != nil:
		return nil, err
	case len(control) < checksumsAt+4:
		return nil, errors.New("global/pg_control is cut short")
	case le.Uint64(control) != of.SystemID:
		return nil, fmt.Errorf("it is of another cluster: its system identifier is %d, and the WAL's is %d", le.Uint64(control), of.SystemID)
	}
	b := &Backup{fsys: fsys, version: of.Version, Checksums: le.Uint32(control[checksumsAt:]) != 0}
	b.LogsHints = b.Checksums || control[logHintsAt] != 0

	if !readsInParts(fsys) {
		return b, errors.New("its files can only be read whole, as in a bucket; copy it to a disk")
	}
	label, err := fs.ReadFile(fsys, "backup_label")
	_, noServer := fs.Stat(fsys, "postmaster.pid")
	switch {
	case err == nil:
		return b, b.readLabel(string(label))
	case !errors.Is(err, fs.ErrNotExist):
		return b, err
	case noServer == nil || le.Uint32(control[stateAt:]) != shutDown:
		return b, ErrRunning
	}
	b.Start, b.Timeline = xlog.LSN(le.Uint64(control[redoAt:])), xlog.Timeline(le.Uint32(control[timelineAt:]))
	return b, nil
}

func readsInParts(fsys fs.FS) bool {
	f, err := fsys.Open("global/pg_control")
	if err != nil {
		return false
	}
	defer f.Close()
	_, ok := f.(io.ReaderAt)
	return ok
}

func (b *Backup) readLabel(label string) error {
	for line := range strings.Lines(label) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch value, _, _ = strings.Cut(value, " "); key {
		case "START WAL LOCATION":
			b.Start, _ = xlog.ParseLSN(value)
		case "START TIMELINE":
			n, _ := strconv.ParseUint(value, 10, 32)
			b.Timeline = xlog.Timeline(n)
		case "INCREMENTAL FROM LSN":
			return errors.New("it is an incremental backup, which holds only the blocks that changed")
		}
	}
	if b.Start == 0 || b.Timeline == 0 {
		return errors.New("its backup_label does not say where it starts")
	}
	return nil
}

// IsOnRoute reports whether the archive's WAL at the backup's start is of the backup's timeline.
func (b *Backup) IsOnRoute(a *reader.Archive) bool {
	branches, certain := a.History()
	if !certain {
		return a.TimelineAt(b.Start) == b.Timeline
	}
	i := slices.IndexFunc(branches, func(br reader.Branch) bool { return br.Timeline == b.Timeline })
	return i >= 0 && branches[i].Start <= b.Start && (i == len(branches)-1 || b.Start < branches[i+1].Start)
}

// loan reads pages from a backup. A page is good until a record changes it, which
// the cache knows, or until its file is shortened, which the loan does.
type loan struct {
	*Backup
	// blocks says how much is left of the files that have been shortened or deleted. A
	// relfilenode of zero stands for a database's whole directory.
	blocks map[xlog.Relation]xlog.BlockNumber
	open   map[segment]fs.File // nil for one that is missing
}

// segment is one of the files of 1 GB that a relation is split into.
type segment struct {
	rel    xlog.Relation
	number xlog.BlockNumber
}

const (
	blocksPerSegment = 1 << 17
	maxOpenSegments  = 64
)

// Borrow has the backup lend the pages that are not known. Call it just before the
// record at the backup's Start is applied.
func (p *Pages) Borrow(b *Backup) {
	p.loan = &loan{Backup: b, blocks: map[xlog.Relation]xlog.BlockNumber{}, open: map[segment]fs.File{}}
	// What became of a page before the backup is in its files.
	for _, f := range p.cache.files {
		for _, group := range f.groups {
			for i, at := range group {
				if at == lost {
					group[i] = unseen
				}
			}
		}
	}
}

func (p *Pages) endLoan() {
	if p.loan != nil {
		p.loan.closeFiles()
		p.loan = nil
	}
}

func (l *loan) closeFiles() {
	for _, f := range l.open {
		if f != nil {
			_ = f.Close() // it was only read
		}
	}
	clear(l.open)
}

func (l *loan) truncate(rel xlog.Relation, blocks xlog.BlockNumber) {
	if before, ok := l.blocks[rel]; !ok || blocks < before {
		l.blocks[rel] = blocks
	}
}

// read fills a page with the backup's copy, and reports whether that is sound and
// is the page as it was at the backup's start. A later copy may be torn, and is never
// needed, since WAL has an image of each page that changes during a backup.
func (l *loan) read(dst *page.Page, rel xlog.Relation, block xlog.BlockNumber) bool {
	blocks, shortened := l.blocks[rel]
	_, removed := l.blocks[xlog.Relation{Tablespace: rel.Tablespace, Database: rel.Database}]
	if removed || shortened && block >= blocks {
		return false
	}
	f, ok := l.file(segment{rel, block / blocksPerSegment}).(io.ReaderAt)
	if !ok {
		return false
	}
	if n, _ := f.ReadAt(dst[:], int64(block%blocksPerSegment)*int64(len(dst))); n < len(dst) || !dst.IsHeap() {
		return false
	}
	h := dst.Header()
	return h.LSN <= l.Start && (!l.Checksums || h.Checksum == dst.Checksum(block))
}

func (l *loan) file(s segment) fs.File {
	f, tried := l.open[s]
	if !tried {
		if len(l.open) == maxOpenSegments {
			l.closeFiles()
		}
		if opened, err := l.fsys.Open(l.path(s)); err == nil {
			f = opened
		}
		l.open[s] = f
	}
	return f
}

func (b *Backup) path(s segment) string {
	const defaultTablespace, globalTablespace = 1663, 1664
	dir := fmt.Sprintf("base/%d", s.rel.Database)
	switch s.rel.Tablespace {
	case defaultTablespace:
	case globalTablespace:
		dir = "global"
	default:
		dirs, _ := fs.Glob(b.fsys, fmt.Sprintf("pg_tblspc/%d/PG_%d_*/%d", s.rel.Tablespace, b.version, s.rel.Database))
		if len(dirs) != 1 {
			return ""
		}
		dir = dirs[0]
	}
	if s.number > 0 {
		return fmt.Sprintf("%s/%d.%d", dir, s.rel.FileNode, s.number)
	}
	return fmt.Sprintf("%s/%d", dir, s.rel.FileNode)
}
