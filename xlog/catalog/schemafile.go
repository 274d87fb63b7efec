package catalog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
)

const (
	schemaHeading = "walsift-schema"
	schemaVersion = 1

	maxSchemaSize     = 256 << 20
	maxSchemaLineSize = 16 << 20
	// maxSchemaPreamble is how many lines may come before the heading, such as psql's command tags.
	maxSchemaPreamble = 200
)

// schemaFile is what [SchemaQuery] printed in one database.
type schemaFile struct {
	source
	version  xlog.Version
	systemID uint64

	directory              xlog.Relation // the database, in its default tablespace
	databaseName, encoding string
	catalogs               map[catalogKind]xlog.OID // their relfilenodes

	rows []schemaRow

	// These are for the names.
	schemas          []namedOID
	classes          []schemaClass
	indexes, parents [][2]xlog.OID // a relation, and its table or parent
}

type schemaRow struct {
	tid     xlog.TID
	version *rowVersion
}

type namedOID struct {
	oid  xlog.OID
	name string
}

type schemaClass struct {
	classRow
	row *rowVersion
}

// ReadSchema learns names and columns from what [SchemaQuery] printed, in one database
// or in several after each other. It reads at most 256 MB. Without [Options.Columns] it
// learns only the names. Call it before Add or Learn, once for each file.
//
// Give the format of the WAL that will be read, and a file of another cluster is
// refused. The zero format matches any. After an error, nothing has been learnt.
func (c *Catalog) ReadSchema(r io.Reader, of xlog.Format) error {
	limited := &io.LimitedReader{R: r, N: maxSchemaSize + 1}
	files, err := parseSchemaFiles(limited)
	if limited.N == 0 {
		return fmt.Errorf("it is larger than %d MB", maxSchemaSize>>20)
	} else if err != nil {
		return err
	}
	for _, f := range files {
		if err := checkCluster(of, f.version, f.systemID); err != nil {
			return err
		}
	}
	for _, f := range files {
		c.addSchemaFile(f)
	}
	c.sortSources()
	return nil
}

func parseSchemaFiles(r io.Reader) (files []*schemaFile, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxSchemaLineSize)
	lines.Split(scanLine)
	var (
		f               *schemaFile // nil outside a heading and its end
		number, skipped int
	)
	for lines.Scan() {
		number++
		// Files that were joined may each have a byte order mark.
		words := &schemaLine{words: strings.Fields(strings.TrimPrefix(lines.Text(), "\uFEFF"))}
		switch kind := words.peek(); {
		case kind == "" || kind[0] == '#':
		case kind == schemaHeading && f != nil:
			return nil, fmt.Errorf("line %d: another schema begins before the line \"end\", so the first is cut short", number)
		case kind == schemaHeading:
			f, skipped = &schemaFile{catalogs: map[catalogKind]xlog.OID{}}, 0
			words.word()
			if version := words.number(32); version > schemaVersion {
				return nil, fmt.Errorf("it has format version %d, and this walsift reads version %d: upgrade walsift, or make the file again with this one's query", version, schemaVersion)
			} else if version != schemaVersion {
				return nil, fmt.Errorf("line %d: the heading has no format version", number)
			}
		case f == nil && isSchemaRow(kind, words):
			return nil, fmt.Errorf("line %d: it is not between the lines %q and \"end\"", number, schemaHeading)
		case f == nil:
			if skipped++; skipped > maxSchemaPreamble {
				return nil, fmt.Errorf("line %d: it is not a schema file, which has the heading %q", number, schemaHeading)
			}
		default:
			if err := f.parse(words); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			if kind == "end" {
				files, f = append(files, f), nil
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d MB", number+1, maxSchemaLineSize>>20)
	case err != nil:
		return nil, err
	case f != nil:
		return nil, errors.New("it is cut short: its last line is not \"end\"")
	case number == 0:
		return nil, errors.New("it is empty")
	case files == nil:
		return nil, fmt.Errorf("it is not a schema file, which has the heading %q and is in ASCII, or in Unicode with a byte order mark", schemaHeading)
	}
	return files, nil
}

// isSchemaRow reports whether a line looks like one for a catalog's tuple.
func isSchemaRow(kind string, l *schemaLine) bool {
	isTuple := slices.Contains([]string{"class", "column", "type", "label", "range", "key"}, kind)
	return isTuple && len(l.words) > 1 && strings.HasPrefix(l.words[1], "(")
}

// scanLine is [bufio.ScanLines], but a lone CR ends a line too.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := slices.IndexFunc(data, func(b byte) bool { return b == '\r' || b == '\n' })
	if i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func (f *schemaFile) parse(l *schemaLine) error {
	kind := l.word()
	switch {
	case f.version == 0 && kind != "server":
		return errors.New("the line \"server\" must follow the heading")
	case f.directory.Database == 0 && kind != "server" && kind != "database":
		return errors.New("the line \"database\" must follow the line \"server\"")
	}
	switch kind {
	case "server":
		f.version, f.systemID, f.timeline = xlog.Version(l.number(8)), uint64(l.signed(64)), xlog.Timeline(l.number(32))
		f.at, f.oldestRunning, f.next = l.lsn(), xlog.XID(l.number(64)), xlog.XID(l.number(64))
		if l.err == nil && !f.version.HasPayloads() {
			return fmt.Errorf("it is of PostgreSQL %v, and only the catalogs of %v to %v can be read", f.version, xlog.OldestVersion, xlog.NewestVersion)
		}
	case "database":
		f.directory.Database, f.directory.Tablespace, f.encoding, f.databaseName = l.oid(), l.oid(), l.name(), l.name()
	case "catalog":
		kind := followed{columns: true}.catalogOfOID(l.oid())
		f.catalogs[kind] = l.oid()
	case "schema":
		f.schemas = append(f.schemas, namedOID{l.oid(), l.name()})
	case "index":
		f.indexes = append(f.indexes, [2]xlog.OID{l.oid(), l.oid()})
	case "parent":
		f.parents = append(f.parents, [2]xlog.OID{l.oid(), l.oid()})
	case "end":
	default:
		if !isSchemaRow(kind, &schemaLine{words: []string{kind, l.peek()}}) {
			return fmt.Errorf("%.40q is not a line of a schema file", strings.Join(append([]string{kind}, l.words...), " "))
		}
		f.parseRow(kind, l)
	}
	if l.err == nil && len(l.words) > 0 {
		l.fail(l.peek(), "the end of the line")
	}
	return l.err
}

// parseRow reads a line that stands for a catalog's tuple.
func (f *schemaFile) parseRow(kind string, l *schemaLine) {
	tid := l.tid()
	// The snapshot saw the tuple, so its xmax had not committed. It counts only if the WAL shows that it did later.
	r := &rowVersion{
		inserter: headerXID{xlog.XID(l.number(32)), committed}, deleter: headerXID{xlog.XID(l.number(32)), aborted},
		existed: f.at, seen: f.at, source: &f.source,
	}
	if !r.inserter.xid.Precedes(f.next) { // It is frozen, and the xids have wrapped around since.
		r.inserter.xid = frozenXID
	}
	if r.deleter.xid.Precedes(f.oldestRunning) {
		r.deleter.xid = 0
	}
	switch kind {
	case "class":
		r.value = f.parseClass(l, r)
	case "column":
		a := &attributeValue{
			table: l.oid(), number: int16(l.number(15)), dataType: l.oid(), modifier: int32(l.signed(32)), length: l.length(), align: l.align(),
			dropped: l.flag(), identity: Identity(l.code(identityLetters)), generated: Generated(l.code(generatedLetters)),
		}
		hasMissing := l.flag()
		if a.name = l.name(); hasMissing {
			a.missingForm, a.missing = printedMissing, l.name()
		}
		r.value = a
	case "type":
		t := &typeValue{oid: l.oid()}
		letter, isArray := l.letter("bcdeprm"), l.flag()
		t.length, t.align, t.delimiter = l.length(), l.align(), byte(l.number(8))
		t.setKind(letter, isArray, l.oid(), l.oid(), l.oid())
		t.name, r.value = l.name(), t
	case "label":
		r.value = &labelValue{l.oid(), l.oid(), l.name()}
	case "range":
		r.value = &rangeValue{l.oid(), l.oid(), l.oid()}
	case "key":
		key := &keyValue{index: l.oid(), table: l.oid(), deferrable: l.flag()}
		for first := true; l.err == nil && (first || len(l.words) > 0); first = false {
			key.columns = append(key.columns, int16(l.number(15)))
		}
		r.value = key
	}
	if l.err == nil && f.catalogs[r.value.id().catalog] == 0 {
		l.err = errors.New("no line \"catalog\" before it gives the file of its catalog")
	}
	f.rows = append(f.rows, schemaRow{tid, r})
}

func (f *schemaFile) parseClass(l *schemaLine, r *rowVersion) *classValue {
	v := &classValue{oid: l.oid(), schema: l.oid(), kind: kindOf(l.letter(layoutOf(f.version).relkinds))}
	unlogged := l.letter("pu") == 'u'
	v.file = xlog.Relation{Tablespace: cmp.Or(l.oid(), f.directory.Tablespace), Database: f.directory.Database, FileNode: l.oid()}
	v.toast, v.rewriting, v.columns, v.name = l.oid(), l.oid(), int16(l.number(11)), l.name()
	if v.kind == Index && v.schema == toastSchema {
		v.kind = ToastIndex
	}
	f.classes = append(f.classes, schemaClass{classRow{
		version: version{name: v.name, schema: v.schema, kind: v.kind, unlogged: unlogged},
		key:     objectKey{pgClass, f.directory.Database, v.oid}, file: v.file,
	}, r})
	return v
}

func (c *Catalog) addSchemaFile(f *schemaFile) {
	c.version, f.name, f.fork = f.version, "the schema file", endOfTime
	mirrors := map[catalogKind]*mirror{}
	for kind, node := range f.catalogs {
		if rel := f.directory; kind != notCatalog && node != 0 && (kind < pgAttribute || c.columns != nil) {
			rel.FileNode = node
			mirrors[kind] = c.mirror(rel, kind)
			c.confirm(mirrors[kind])
		}
	}
	if c.columns != nil {
		c.columns.addSource(&f.source).whole[f.directory.Database] = true
		for _, row := range f.rows {
			row.version.mirror = mirrors[row.version.value.id().catalog]
			c.columns.addRow(row.tid, row.version)
		}
	}
	f.rows = nil
	c.dataDirectory = append(c.dataDirectory, change{op: opSchemaFile, lsn: f.applyAt(f.at), detail: &detail{schema: f}})
}

// applySchemaFile learns the names in a schema file, when the WAL has come to its time.
func (c *Catalog) applySchemaFile(f *schemaFile) {
	database := f.directory.Database
	relation := func(oid xlog.OID) *object { return c.objects[objectKey{pgClass, database, oid}] }
	o := c.object(objectKey{pgDatabase, 0, database}, c.now)
	o.record(version{from: c.now, name: f.databaseName})
	o.database.encoding = f.encoding
	for _, s := range f.schemas {
		c.object(objectKey{pgNamespace, database, s.oid}, c.now).record(version{from: c.now, name: s.name})
	}
	for _, class := range f.classes {
		// A transaction may have committed between the snapshot and the reading of the position.
		if status, _ := c.statusOf(class.row.deleter); class.row.deleter.xid == 0 || status != committed {
			c.recordClassRow(class.classRow, c.now, c.now)
		}
	}
	for _, link := range f.indexes {
		if index := relation(link[0]); index != nil && index.table == nil {
			index.table = relation(link[1])
		}
	}
	for _, link := range f.parents {
		if child := relation(link[0]); child != nil && child.parent.object == nil {
			child.parent.object = relation(link[1])
		}
	}
}
