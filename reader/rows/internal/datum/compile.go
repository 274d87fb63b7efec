package datum

import (
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// formatter prints the values of one type. Either scalar or format is set.
type formatter struct {
	scalar scalar
	format func(p *Printer, dst, b []byte) ([]byte, Fault)

	plain    bool // see [Layout.Plain]
	verbatim bool // the text is the stored bytes
	depth    int  // how many types enclose the innermost one
}

// scalar appends the text of a value that holds no other, and reports whether b was
// one. If the type has a fixed length, b has that length.
type scalar func(dst, b []byte) ([]byte, bool)

func failing(fault Fault) formatter {
	return formatter{format: func(_ *Printer, dst, _ []byte) ([]byte, Fault) { return dst, fault }}
}

// compiler makes formatters.
type compiler struct {
	major    int
	forInput bool
	done     map[*catalog.Type]formatter // composites can name one type many times over
}

func (c *compiler) formatter(t *catalog.Type) formatter {
	f, ok := c.done[t]
	if !ok {
		if f = c.compile(t); f.depth > MaxTypeDepth {
			f = formatter{format: failing(Type).format, depth: f.depth}
		}
		c.done[t] = f
	}
	return f
}

func (c *compiler) compile(t *catalog.Type) formatter {
	switch {
	case t.Kind == catalog.BaseType:
		f, length := c.base(t)
		if length != t.Length {
			return failing(Type)
		}
		return f
	case t.Kind == catalog.EnumType && t.Length == 4:
		return enumOf(t.Labels)
	case t.Kind == catalog.DomainType && t.Element.Length == t.Length:
		f := c.formatter(t.Element)
		f.depth++
		return f
	case t.Length != varlena:
	case t.Kind == catalog.CompositeType:
		return compositeOf(t.OID, c.layout(t.Fields, nil))
	case t.Kind == catalog.ArrayType && storageOf(t.Element).valid():
		return arrayOf(t.Element, c.formatter(t.Element))
	case t.Kind == catalog.RangeType && storageOf(t.Element).valid():
		return rangeOf(t.OID, c.bounds(t))
	case t.Kind == catalog.MultirangeType && t.Element.Kind == catalog.RangeType:
		if storageOf(t.Element.Element).valid() {
			return multirangeOf(t.OID, c.bounds(t.Element))
		}
	}
	return failing(NoSchema)
}

func storageOf(t *catalog.Type) storage { return storage{t.Length, t.Align} }

func (c *compiler) bounds(rangeType *catalog.Type) *bounds {
	return &bounds{storageOf(rangeType.Element), c.formatter(rangeType.Element)}
}

// firstGeneratedOID is above those of the built-in base types.
const firstGeneratedOID xlog.OID = 10_000

// base returns the formatter of a base type and the length that it expects, or zero.
// Built-in types are found by name, and only their OID shows that they are built in.
func (c *compiler) base(t *catalog.Type) (_ formatter, length int) {
	plain := func(s scalar) formatter { return formatter{scalar: s, plain: true} }
	verbatim := formatter{scalar: appendText, verbatim: true}
	since := func(major int, now, before scalar) scalar {
		if c.major >= major {
			return now
		}
		return before
	}
	if t.OID >= firstGeneratedOID {
		switch t.Name {
		case "citext":
			return verbatim, varlena
		case "hstore":
			return formatter{scalar: appendHstore}, varlena
		case "vector":
			return plain(appendVector), varlena
		}
		return failing(Type), 0
	}
	switch t.Name {
	case "bool":
		return plain(appendBool), 1
	case "int2":
		return plain(appendInt2), 2
	case "int4":
		return plain(appendInt4), 4
	case "int8":
		return plain(appendInt8), 8
	case "oid":
		return plain(appendOID), 4
	case "float4":
		return plain(appendFloat4), 4
	case "float8":
		return plain(appendFloat8), 8
	case "numeric":
		return plain(appendNumeric), varlena
	case "money":
		return plain(appendMoney), 8
	case "text", "varchar", "bpchar", "json":
		return verbatim, varlena
	case "name":
		return formatter{scalar: appendName}, 64
	case "char":
		return formatter{scalar: since(15, appendChar15, appendChar)}, 1
	case "bytea":
		return formatter{scalar: appendBytea}, varlena
	case "uuid":
		return plain(appendUUID), 16
	case "date":
		return plain(appendDate), 4
	case "time":
		return plain(appendTime), 8
	case "timetz":
		return plain(appendTimeTZ), 12
	case "timestamp":
		return plain(appendTimestamp), 8
	case "timestamptz":
		return plain(appendTimestampTZ), 8
	case "interval":
		return plain(since(17, appendInterval17, appendInterval)), 16
	case "jsonb":
		return formatter{format: formatJSONB}, varlena
	case "xml":
		if c.forInput { // its output loses the declaration, and a newline each time that it is read back
			return verbatim, varlena
		}
		return formatter{scalar: appendXML}, varlena
	case "inet":
		return plain(appendInet), varlena
	case "cidr":
		return plain(appendCIDR), varlena
	case "macaddr":
		return plain(appendMAC), 6
	case "macaddr8":
		return plain(appendMAC), 8
	case "bit", "varbit":
		return plain(appendBits), varlena
	case "point":
		return plain(shape("(%,%)")), 16
	case "line":
		return plain(shape("{%,%,%}")), 24
	case "lseg":
		return plain(shape("[(%,%),(%,%)]")), 32
	case "box":
		return plain(shape("(%,%),(%,%)")), 32
	case "circle":
		return plain(shape("<(%,%),%>")), 24
	case "path":
		return plain(appendPath), varlena
	case "polygon":
		return plain(appendPolygon), varlena
	case "pg_lsn":
		return plain(since(19, appendLSN19, appendLSN)), 8
	case "tsvector":
		return formatter{scalar: appendTSVector}, varlena
	}
	return failing(Type), 0
}

func enumOf(labels map[xlog.OID]string) formatter {
	return formatter{format: func(_ *Printer, dst, b []byte) ([]byte, Fault) {
		label, ok := labels[xlog.OID(le.Uint32(b))]
		if !ok {
			return dst, NoSchema
		}
		dst = append(dst, label...)
		return dst, damagedUnless(!hasNUL(dst[len(dst)-len(label):]))
	}}
}
