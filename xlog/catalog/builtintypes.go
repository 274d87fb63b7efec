package catalog

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"

	"github.com/walsift/walsift/xlog"
)

// builtinTypeList has a line for each type with a fixed OID in any supported major, except
// the system catalogs' row types and the pseudo-types. A line has the OID, the name, typtype
// or "a" for an array, typlen, typalign, typdelim, and the OID of the element or 0.
//
//go:embed builtintypes.txt
var builtinTypeList string

var builtinTypes = sync.OnceValue(func() map[xlog.OID]*typeValue {
	all := map[xlog.OID]*typeValue{}
	for line := range strings.Lines(builtinTypeList) {
		var (
			t                      typeValue
			kind, align, delimiter string
			element                xlog.OID
		)
		if _, err := fmt.Sscan(line, &t.oid, &t.name, &kind, &t.length, &align, &delimiter, &element); err == nil {
			t.setKind(kind[0], kind == "a", 0, 0, 0)
			t.from, t.align, t.delimiter = element, alignment(align[0]), delimiter[0]
			all[t.oid] = &t
		}
	}
	return all
})

func builtinType(v xlog.Version, oid xlog.OID) *typeValue {
	t := builtinTypes()[oid]
	if t == nil || v >= 16 || strings.TrimPrefix(t.name, "_") != "aclitem" {
		return t
	}
	narrow := *t // 16 widened it
	if narrow.align = 4; narrow.kind == BaseType {
		narrow.length = 12
	}
	return &narrow
}
