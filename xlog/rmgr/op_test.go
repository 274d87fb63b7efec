package rmgr

import (
	"go/token"
	"reflect"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

func TestRowsDoNotOverlap(t *testing.T) {
	for id, m := range managers {
		for i, a := range m.ops {
			if a.info&0x0F != 0 || a.versions.first > a.versions.last {
				t.Errorf("%v/%s is misdeclared", xlog.RmgrID(id), a.name)
			}
			for _, b := range m.ops[:i] {
				if (a.info == b.info || a.name == b.name) && a.versions.first <= b.versions.last && b.versions.first <= a.versions.last {
					t.Errorf("%v: %s overlaps %s", xlog.RmgrID(id), a.name, b.name)
				}
			}
		}
	}
	if len(table.names) > 256 || len(table.payloads) > 256 {
		t.Error("an entry's indexes do not fit in bytes")
	}
}

func TestExportedPayloadsAreThoseWithConstants(t *testing.T) {
	found := map[Op]bool{}
	for id, m := range managers {
		for _, spec := range m.ops {
			op, payload := opOf(spec.versions.first, xlog.RmgrID(id), spec.info), reflect.TypeOf(spec.payload()).Elem()
			found[op] = true
			exported := token.IsExported(payload.Name())
			if exported != (int(op) < len(constantOps)) {
				t.Errorf("%v and its payload %v are not both exported or both private", op, payload)
			}
			if exported {
				checkFieldsAreExported(t, payload)
			}
		}
	}
	for op := Op(1); int(op) < len(constantOps); op++ {
		if !found[op] {
			t.Errorf("no record is of type %v", op)
		}
	}
}

// checkFieldsAreExported fails if a Go program cannot read a value that the JSON has.
func checkFieldsAreExported(t *testing.T, in reflect.Type) {
	for f := range in.Fields() {
		if f.Tag.Get("wal") == "" {
			continue
		}
		value := f.Type
		if value.Kind() == reflect.Slice {
			value = value.Elem()
		}
		if !f.IsExported() || value.PkgPath() != "" && !token.IsExported(value.Name()) {
			t.Errorf("%v.%s, of type %v, is private", in, f.Name, value)
		}
		if value.Kind() == reflect.Struct {
			checkFieldsAreExported(t, value)
		}
	}
}

func TestOps(t *testing.T) {
	for _, c := range []struct {
		v     xlog.Version
		id    xlog.RmgrID
		info  uint8
		want  string
		known bool
	}{
		{14, xlog.RmgrDatabase, 0x10, "Database/DROP", true},
		{15, xlog.RmgrDatabase, 0x10, "Database/CREATE_WAL_LOG", true},
		{18, xlog.RmgrTransaction, 0x81, "Transaction/COMMIT", true},
		{18, xlog.RmgrHeap, 0x82, "Heap/INSERT+INIT", true},
		{18, xlog.RmgrHeap, 0x90, "Heap/UNKNOWN (90)", false},
		{18, xlog.RmgrGeneric, 0x70, "Generic/Generic", true},
		{18, 255, 0xF0, "custom255/UNKNOWN (f0)", false},
		{12, xlog.RmgrHeap, 0x00, "Heap/UNKNOWN (0)", false},
		{xlog.NewestVersion + 1, xlog.RmgrXLOG, 0x00, "XLOG/UNKNOWN (0)", false},
	} {
		op := OpOf(record(c.v, c.id, c.info, nil))
		name, known := Name(c.v, c.id, c.info)
		if op.String() != c.want || c.id.String()+"/"+name != c.want || known != c.known {
			t.Errorf("%v, %v, %02X: got %v, %q, %v; want %s", c.v, c.id, c.info, op, name, known, c.want)
		}
	}
	if old, now := opOf(14, xlog.RmgrDatabase, 0x10), opOf(15, xlog.RmgrDatabase, 0x20); old != now {
		t.Errorf("a renumbered type is %v, and then %v", old, now)
	}
	if got := Op(0).String() + Op(999).String(); got != "Op(0)Op(999)" {
		t.Errorf("got %s", got)
	}
}

func TestEveryMajorHasATablespaceDirectory(t *testing.T) {
	for v := xlog.OldestVersion; v <= xlog.NewestVersion; v++ {
		if !strings.HasPrefix(tablespaceDirs[v], "PG_"+v.String()+"_") {
			t.Errorf("tablespaceDirs has %q for PostgreSQL %v", tablespaceDirs[v], v)
		}
	}
}
