package catalog

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"

	"github.com/walsift/walsift/xlog"
)

// OIDs below firstUnpinnedOID are fixed in PostgreSQL's source, and are also
// the relfilenodes that initdb gives the system catalogs (FirstGenbkiObjectId).
const firstUnpinnedOID xlog.OID = 10000

const (
	catalogSchema    xlog.OID = 11
	toastSchema      xlog.OID = 99
	publicSchema     xlog.OID = 2200
	sharedTablespace xlog.OID = 1664
)

func builtinSchema(oid xlog.OID) string {
	switch oid {
	case catalogSchema:
		return "pg_catalog"
	case toastSchema:
		return "pg_toast"
	case publicSchema:
		return "public"
	}
	return ""
}

// builtinList has a line for each system catalog, index and TOAST relation whose
// name is the same in every supported major that has it: the OID, the name and,
// unless it is a table, the table's OID.
//
//go:embed builtin.txt
var builtinList string

type builtin struct {
	version
	table xlog.OID
}

var builtins = sync.OnceValue(func() map[xlog.OID]builtin {
	number := func(s string) xlog.OID {
		n, _ := strconv.Atoi(s)
		return xlog.OID(n)
	}
	all := map[xlog.OID]builtin{}
	for line := range strings.Lines(builtinList) {
		fields := strings.Fields(line)
		b := builtin{version: version{name: fields[1], schema: catalogSchema, kind: Table}}
		if len(fields) > 2 {
			b.kind, b.table = Index, number(fields[2])
		}
		if _, kind := parseToastName(b.name); kind != Unknown {
			b.kind, b.schema = kind, toastSchema
		}
		all[number(fields[0])] = b
	}
	return all
})

func builtinRelation(oid xlog.OID) builtin {
	if oid == 0 || oid >= firstUnpinnedOID {
		return builtin{}
	}
	return builtins()[oid]
}

// builtinObject returns the relation that initdb gave a file to, or nil if that is not fixed.
func builtinObject(rel xlog.Relation) *object {
	if rel.FileNode >= firstUnpinnedOID {
		return nil
	}
	return &object{key: objectKey{pgClass, rel.Database, rel.FileNode}}
}

// parseToastName reads pg_toast_N and pg_toast_N_index, where N is the OID of
// the table. The server renames them whenever that changes.
func parseToastName(name string) (table xlog.OID, kind Kind) {
	rest, isToast := strings.CutPrefix(name, "pg_toast_")
	digits, isIndex := strings.CutSuffix(rest, "_index")
	if !isToast {
		return 0, Unknown
	}
	n, err := strconv.ParseUint(digits, 10, 32)
	switch {
	case err != nil:
		return 0, Unknown
	case isIndex:
		return xlog.OID(n), ToastIndex
	}
	return xlog.OID(n), Toast
}
