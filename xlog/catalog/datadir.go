package catalog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/page"
	"github.com/walsift/walsift/xlog/rmgr"
)

const (
	defaultTablespace xlog.OID = 1663
	mapFile                    = "pg_filenode.map"
	mapMagic                   = 0x592717
	pagesPerFile               = 1 << 17 // a relation is split into files of 1 GB
	xidsPerStatusFile          = 1 << 20 // in pg_xact, at two bits each
)

// directoryReader reads a cluster's catalogs from its files.
type directoryReader struct {
	fsys     fs.FS
	version  xlog.Version
	redo     xlog.LSN // every change before it is in the files
	statuses map[xlog.XID][]byte
	changes  []change
	notes    []string

	followed
	timeline xlog.Timeline // of the last checkpoint, as is the next
	nextXID  xlog.XID
	damaged  map[xlog.OID]bool // by database
}

// ReadDataDirectory learns from the catalogs in a data directory or a plain base
// backup, which may be older or newer than the WAL. No server is needed, and one
// may be running. Call it before Add or Learn.
//
// Give the format of the WAL that will be read, and a directory of another cluster
// is refused. The zero format matches any.
func (c *Catalog) ReadDataDirectory(fsys fs.FS, of xlog.Format) error {
	d := &directoryReader{fsys: fsys, statuses: map[xlog.XID][]byte{}, followed: c.followed(), damaged: map[xlog.OID]bool{}}
	if err := d.identify(of); err != nil {
		return err
	}
	directories, err := d.databases()
	if err != nil {
		return err
	}
	for _, dir := range directories {
		if err := d.readDatabase(dir); err != nil {
			return err
		}
	}
	c.version, c.notes = d.version, append(c.notes, d.notes...)
	for _, ch := range d.changes {
		if ch.op == opImage {
			c.confirm(c.mirror(ch.rel, ch.catalog))
		}
	}
	if c.columns != nil {
		c.addDirectory(d)
	}
	c.dataDirectory = append(c.dataDirectory, d.changes...)
	c.sortSources()
	return nil
}

func (c *Catalog) sortSources() {
	slices.SortStableFunc(c.dataDirectory, func(a, b change) int { return cmp.Compare(a.lsn, b.lsn) })
}

// checkCluster refuses a source that is not of the WAL's cluster.
func checkCluster(wal xlog.Format, v xlog.Version, systemID uint64) error {
	switch {
	case wal.Version != 0 && wal.Version != v:
		return fmt.Errorf("it is of PostgreSQL %v, and the WAL is of %v", v, wal.Version)
	case wal.SystemID != 0 && wal.SystemID != systemID:
		return fmt.Errorf("it is of another cluster: its system identifier is %d, and the WAL's is %d", systemID, wal.SystemID)
	}
	return nil
}

func (d *directoryReader) identify(of xlog.Format) error {
	text, err := fs.ReadFile(d.fsys, "PG_VERSION")
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it has no PG_VERSION, so it is not a data directory or an unpacked base backup")
	} else if err != nil {
		return err
	}
	major, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 8)
	if d.version = xlog.Version(major); err != nil || !d.version.HasPayloads() {
		return fmt.Errorf("its PG_VERSION says %.10q, and only the catalogs of PostgreSQL %v to %v can be read",
			strings.TrimSpace(string(text)), xlog.OldestVersion, xlog.NewestVersion)
	}
	control, err := fs.ReadFile(d.fsys, "global/pg_control")
	if err != nil {
		return err
	}
	if len(control) < 48 || d.columns && len(control) < layoutOf(d.version).controlNextXID+4 {
		return errors.New("global/pg_control is cut short")
	}
	le := binary.LittleEndian
	if err := checkCluster(of, d.version, le.Uint64(control)); err != nil {
		return err
	}
	d.redo = xlog.LSN(le.Uint64(control[40:]))
	if d.columns {
		d.timeline, d.nextXID = xlog.Timeline(le.Uint32(control[48:])), xlog.XID(le.Uint32(control[layoutOf(d.version).controlNextXID:]))
	}

	// A backup copies pg_control last, when it may tell of a later checkpoint.
	label, _ := fs.ReadFile(d.fsys, "backup_label")
	if strings.Contains(string(label), "\nINCREMENTAL FROM LSN: ") {
		return errors.New("it is an incremental backup, which holds only the blocks that changed: " +
			"give the full backup that it builds on, or join them with pg_combinebackup")
	}
	if rest, ok := strings.CutPrefix(string(label), "START WAL LOCATION: "); ok {
		position, _, _ := strings.Cut(rest, " ")
		if start, err := xlog.ParseLSN(position); err == nil {
			d.redo = start
		}
	}
	return nil
}

// databaseDirectory is where one database's files lie in one tablespace.
type databaseDirectory struct {
	path string
	rel  xlog.Relation // without a file node
}

func (d *directoryReader) databases() ([]databaseDirectory, error) {
	found := []databaseDirectory{{"global", xlog.Relation{Tablespace: sharedTablespace}}}
	list := func(dir string, tablespace xlog.OID) error {
		entries, err := fs.ReadDir(d.fsys, dir)
		for _, e := range entries {
			if oid, err := strconv.ParseUint(e.Name(), 10, 32); err == nil {
				found = append(found, databaseDirectory{path.Join(dir, e.Name()), xlog.Relation{Tablespace: tablespace, Database: xlog.OID(oid)}})
			}
		}
		return err
	}
	if err := list("base", defaultTablespace); err != nil {
		return nil, err
	}
	links, _ := fs.ReadDir(d.fsys, "pg_tblspc")
	for _, link := range links {
		oid, err := strconv.ParseUint(link.Name(), 10, 32)
		if err != nil {
			continue
		}
		dirs, _ := fs.Glob(d.fsys, fmt.Sprintf("pg_tblspc/%d/PG_%d_*", oid, d.version))
		if len(dirs) == 0 || list(dirs[0], xlog.OID(oid)) != nil {
			d.notes = append(d.notes, fmt.Sprintf(
				"The data directory's pg_tblspc/%d cannot be read, so databases that live in that tablespace get no names from it.", oid))
		}
	}
	return found, nil
}

func (d *directoryReader) readDatabase(dir databaseDirectory) error {
	name := path.Join(dir.path, mapFile)
	data, err := fs.ReadFile(d.fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the database's catalogs are in another tablespace
	} else if err != nil {
		return err
	}
	mappings, ok := parseRelationMap(data)
	if !ok {
		return fmt.Errorf("%s is not a relation map", name)
	}
	d.changes = append(d.changes, change{op: opMap, lsn: d.redo, rel: dir.rel, detail: &detail{mappings: mappings}})

	first := len(d.changes)
	for _, m := range mappings {
		if kind := d.catalogOfOID(m.OID); kind != notCatalog {
			if err := d.readCatalog(dir, m.FileNode, kind); err != nil {
				return err
			}
		}
	}
	// pg_class gives the files of the catalogs that are not in the relation map. Its
	// dead rows name old files too, but those are gone or empty, so reading them is harmless.
	read := map[xlog.OID]bool{0: true}
	for _, ch := range d.changes[first:] {
		for _, t := range ch.detail.slots {
			if t == nil || ch.catalog != pgClass || d.catalogOfOID(t.row.oid()) == notCatalog {
				continue
			}
			if node := t.row.class(d.version, ch.rel).file.FileNode; !read[node] {
				read[node] = true
				if err := d.readCatalog(dir, node, d.catalogOfOID(t.row.oid())); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
		}
	}
	return nil
}

// parseRelationMap reads a pg_filenode.map: a magic number, a count, and that many
// pairs of an OID and a relfilenode.
func parseRelationMap(data []byte) (mappings []rmgr.RelMapping, ok bool) {
	le := binary.LittleEndian
	if len(data) < 8 || le.Uint32(data) != mapMagic {
		return nil, false
	}
	count, pairs := le.Uint32(data[4:]), data[8:]
	if uint64(count) > uint64(len(pairs))/8 {
		return nil, false
	}
	for pair := range slices.Chunk(pairs[:8*count], 8) {
		mappings = append(mappings, rmgr.RelMapping{OID: xlog.OID(le.Uint32(pair)), FileNode: xlog.OID(le.Uint32(pair[4:]))})
	}
	return mappings, true
}

// readCatalog treats each page of a catalog as if WAL had logged an image of it, at
// the earliest LSN from which the page is known to have looked like that.
func (d *directoryReader) readCatalog(dir databaseDirectory, node xlog.OID, kind catalogKind) error {
	rel := dir.rel
	rel.FileNode = node
	for part := 0; ; part++ {
		name := path.Join(dir.path, strconv.FormatUint(uint64(node), 10))
		if part > 0 {
			name += "." + strconv.Itoa(part)
		}
		pages, err := d.readFile(name, rel, kind, xlog.BlockNumber(part*pagesPerFile))
		if part > 0 && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || pages < pagesPerFile {
			return err
		}
	}
}

func (d *directoryReader) readFile(name string, rel xlog.Relation, kind catalogKind, first xlog.BlockNumber) (pages int, err error) {
	f, err := d.fsys.Open(name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	p, damaged := new(page.Page), 0
	for ; pages < pagesPerFile; pages++ {
		if _, err = io.ReadFull(f, p[:]); err == io.EOF {
			break
		} else if err == io.ErrUnexpectedEOF {
			damaged++
			break
		} else if err != nil {
			return pages, err
		}
		if !p.IsHeap() {
			if p.Header().Upper != 0 { // zero in a page that was never used
				damaged++
			}
			continue
		}
		number := first + xlog.BlockNumber(pages)
		slots, sound := catalogTuples(p, d.version, kind, number)
		if !sound {
			damaged++
		}
		for _, t := range slots {
			if t != nil {
				d.resolve(&t.inserter)
				d.resolve(&t.deleter)
			}
		}
		d.changes = append(d.changes, change{
			op: opImage, catalog: kind, lsn: max(d.redo, p.Header().LSN), rel: rel,
			new: xlog.TID{Block: number}, detail: &detail{slots: slots, trusted: true, pageLSN: p.Header().LSN},
		})
	}
	if damaged > 0 {
		d.damaged[rel.Database] = true
		d.notes = append(d.notes, fmt.Sprintf("The data directory's %s is damaged in %d of its pages, so some names may be missing.", name, damaged))
	}
	return pages, nil
}

// resolve looks a transaction up in pg_xact if no hint bit says how it ended.
// pg_xact may lack the transactions that ended after the last checkpoint.
func (d *directoryReader) resolve(a *headerXID) {
	if a.xid == 0 || a.hint != statusUnknown {
		return
	}
	if a.hint = d.statusOf(a.xid); a.hint == running {
		a.hint = statusUnknown
	}
}

// statusOf reads pg_xact, where a transaction that a crash cut off stays running.
func (d *directoryReader) statusOf(xid xlog.XID) xactStatus {
	file, within := xid/xidsPerStatusFile, int(xid%xidsPerStatusFile)
	statuses, ok := d.statuses[file]
	if !ok {
		statuses, _ = fs.ReadFile(d.fsys, fmt.Sprintf("pg_xact/%04X", uint32(file)))
		d.statuses[file] = statuses
	}
	if within/4 >= len(statuses) {
		return statusUnknown
	}
	return [...]xactStatus{running, committed, aborted, statusUnknown}[statuses[within/4]>>(2*(within%4))&3]
}
