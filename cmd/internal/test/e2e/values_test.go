package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A sqlType makes values of a type, as SQL expressions.
type sqlType struct {
	name    string
	edges   []string
	random  func() string
	ordered bool // it can be a key, or the subtype of a range
	array   bool
}

// A valueMaker makes types and values from a seed.
type valueMaker struct {
	*rand.Rand
	major   int
	letters []rune // those beyond ASCII that the database's encoding has
	types   []*sqlType
	// outsized, if not zero, is one in how many strings are long enough to be compressed or moved out of line.
	outsized int
}

func pickFrom[T any](m *valueMaker, list ...T) T { return list[m.IntN(len(list))] }

func (m *valueMaker) chance(oneIn int) bool { return m.IntN(oneIn) == 0 }

func sqlLiteral(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func sqlName(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }

// value returns an edge or a random value, which is never NULL.
func (m *valueMaker) value(t *sqlType) string {
	if len(t.edges) > 0 && m.chance(4) {
		return pickFrom(m, t.edges...)
	}
	return t.random()
}

func (m *valueMaker) valueOrNull(t *sqlType) string {
	if m.chance(6) {
		return "NULL::" + t.name
	}
	return m.value(t)
}

func (m *valueMaker) join(least, most int, separator string, part func() string) string {
	parts := make([]string, least+m.IntN(most-least+1))
	for i := range parts {
		parts[i] = part()
	}
	return strings.Join(parts, separator)
}

// word is short, and has what some layer of quoting cares about.
func (m *valueMaker) word() string {
	return m.join(0, 5, "", func() string {
		if len(m.letters) > 0 && m.chance(4) {
			return string(pickFrom(m, m.letters...))
		}
		return pickFrom(m, "a", "B", "7", "NULL", "null", " ", "'", `"`, `\`, ",", ";", "{", "}", "(", ")", "[", "]", "\n", "\r", "\t", "\v", "\f",
			"\x01", "\x1b", "\x7f", "$$", ":x", "--", "/*", "%s", "=>", `\.`, `\x41`)
	})
}

func (m *valueMaker) text() string {
	switch {
	case m.outsized == 0 || !m.chance(m.outsized):
		return m.word() + strings.Repeat("x", pickFrom(m, 0, 0, 0, m.IntN(140)))
	case m.chance(2):
		return strings.Repeat(m.word()+m.digits(8, 40), 100+m.IntN(200))
	}
	return strings.Repeat(m.word()+m.hex(2500, 4000), 1+m.IntN(3))
}

func (m *valueMaker) characters(least, most int, from string) string {
	b := make([]byte, least+m.IntN(most-least+1))
	for i := range b {
		b[i] = from[m.IntN(len(from))]
	}
	return string(b)
}

func (m *valueMaker) digits(least, most int) string {
	return m.characters(least, most, "0001234567899")
}
func (m *valueMaker) hex(least, most int) string {
	return m.characters(least, most, "0123456789abcdef")
}

// integer has any number of bits up to the given one.
func (m *valueMaker) integer(bits int) int64 { return int64(m.Uint64()) >> (64 - bits + m.IntN(bits)) }

func (m *valueMaker) float(bits int) string {
	switch m.IntN(4) {
	case 0: // few digits and a large exponent may be halfway between two floats
		return fmt.Sprintf("%se%d", m.digits(1, bits/4), m.IntN(bits/3+4))
	case 1:
		return fmt.Sprintf("-%s.%se%d", m.digits(1, 4), m.digits(0, 12), m.IntN(26)-9)
	}
	if bits == 32 {
		return fmt.Sprint(math.Float32frombits(m.Uint32()))
	}
	return fmt.Sprint(math.Float64frombits(m.Uint64()))
}

func (m *valueMaker) number() string {
	return fmt.Sprintf("%s%d%s.%se%d", pickFrom(m, "", "-"), 1+m.IntN(9), m.digits(0, 20), m.digits(1, 20), pickFrom(m, 0, m.IntN(20)-10, m.IntN(600)-300))
}

func (m *valueMaker) date(years int) string {
	year, era := 1+m.IntN(pickFrom(m, 2100, years)), ""
	if year < 4713 && m.chance(4) {
		era = " BC"
	}
	return fmt.Sprintf("%04d-%02d-%02d%%s%s", year, 1+m.IntN(12), 1+m.IntN(28), era)
}

func (m *valueMaker) clock() string {
	return fmt.Sprintf("%02d:%02d:%02d.0%s", m.IntN(24), m.IntN(60), m.IntN(60), m.digits(0, 5))
}

func (m *valueMaker) zone() string {
	return fmt.Sprintf("%s%02d:%02d:%02d", pickFrom(m, "+", "-"), m.IntN(16), pickFrom(m, 0, 30, m.IntN(60)), pickFrom(m, 0, m.IntN(60)))
}

func (m *valueMaker) jsonString() string {
	var b strings.Builder
	for _, r := range m.text() {
		if r < ' ' || r == '"' || r == '\\' {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

func (m *valueMaker) json(depth int) string {
	most := pickFrom(m, 3, 3, 3, 1+70>>(3*depth)) // every 32nd entry of a jsonb holds an offset
	switch kind := m.IntN(7); {
	case kind < 2 && depth < 4:
		return "[" + m.join(0, most, " ,", func() string { return m.json(depth + 1) }) + "]"
	case kind < 4 && depth < 4:
		return "{" + m.join(0, most, ",\n", func() string { return m.jsonString() + ":" + m.json(depth+1) }) + "}"
	case kind == 4:
		return m.jsonString()
	}
	return pickFrom(m, "true", "false", "null", "0", m.number(), m.number())
}

func (m *valueMaker) address() string {
	if m.chance(3) {
		return m.join(4, 4, ".", func() string { return fmt.Sprint(m.IntN(256)) }) + pickFrom(m, "", fmt.Sprint("/", m.IntN(33)))
	}
	return m.join(8, 8, ":", func() string { return pickFrom(m, "0", "0", "0", "0", "ffff", "1", m.hex(1, 4)) }) + pickFrom(m, "", fmt.Sprint("/", m.IntN(129)))
}

func (m *valueMaker) points(least, most int) string {
	return m.join(least, most, ",", func() string { return fmt.Sprintf("(%s,%d.%s)", m.float(32), m.integer(30), m.digits(1, 9)) })
}

func (m *valueMaker) xml() string {
	declaration := pickFrom(m, "", "", `<?xml version="1.0"?>`, `<?xml  version = '1.0' encoding="UTF-8" ?>`, `<?xml version="1.1"?>`,
		"<?xml\nversion='1.0' standalone='yes'?>", `<?xml version="1.0" encoding='ascii' standalone="no"?>`, `<?xml-stylesheet href="a"?>`)
	return declaration + pickFrom(m, "", "\n", "\n\n", " ", "\r\n") + pickFrom(m, "", "text", `<a b='"'>\ &amp; `+m.hex(0, 200)+"</a>", "<a/><b/>")
}

// newValueMaker creates the extensions, and knows every base type that rows can print.
func newValueMaker(seed uint64, major int, db *pgtest.Session, letters string) *valueMaker {
	m := &valueMaker{Rand: rand.New(rand.NewPCG(seed, 15)), major: major, letters: []rune(letters), outsized: 40}
	db.SQL("SET client_encoding = 'UTF8'; SET lc_monetary = 'C'; CREATE EXTENSION citext; CREATE EXTENSION hstore")
	if db.SQL("SHOW server_encoding") == "SQL_ASCII" { // where char(7) may cut a character in two
		db.SQL("SET client_encoding = SQL_ASCII")
	}
	const unordered, ordered = false, true
	add := func(name string, ordered bool, text func() string, edges ...string) {
		t := &sqlType{name: name, ordered: ordered, random: func() string { return sqlLiteral(text()) + "::" + name }}
		for _, edge := range edges {
			t.edges = append(t.edges, sqlLiteral(edge)+"::"+name)
		}
		m.types = append(m.types, t)
	}
	since := func(first int, edges ...string) []string {
		if major < first {
			return nil
		}
		return edges
	}
	integer := func(bits int) func() string { return func() string { return fmt.Sprint(m.integer(bits)) } }
	floats := []string{"0", "-0", "NaN", "Infinity", "-Infinity", "1e-4", "9.9999e-5", "999999", "1e6", "1e15", "999999999999999", "1e23", "8.41e21", "16777216", "0.1", "2.98023223876953125e-8"}
	texts := []string{"", " ", "NULL", "nUlL", "trailing  ", strings.Repeat("x", 126), strings.Repeat("x", 127), letters}

	add("bool", ordered, func() string { return pickFrom(m, "t", "f") })
	add("int2", ordered, integer(16), "-32768", "32767", "0")
	add("int4", ordered, integer(32), "-2147483648", "2147483647")
	add("int8", ordered, integer(64), "-9223372036854775808", "9223372036854775807")
	add("oid", ordered, func() string { return fmt.Sprint(m.Uint32()) }, "0", "4294967295")
	add("float4", ordered, func() string { return m.float(32) }, append(floats, "1e-45", "3.4028235e38", "1.17549435e-38")...)
	add("float8", ordered, func() string { return m.float(64) }, append(floats, "5e-324", "1.7976931348623157e308", "2.2250738585072014e-308", "9007199254740993")...)
	add("numeric", ordered, m.number, append(since(14, "Infinity", "-Infinity"), "0", "0.000", "NaN", "10000", "0.0001", "0.00001", "1e252", "1e256", "1e-63", "1e-64", "-1e-900", "1e900")...)
	add("numeric(12,2)", ordered, func() string { return m.digits(1, 9) + "." + m.digits(0, 3) }, "0", "-0.01")
	add("money", ordered, func() string { return fmt.Sprintf("%d.%s", m.integer(56), m.digits(2, 2)) }, "0", "-0.01", "999.99", "1000", "-92233720368547758.08", "92233720368547758.07")
	for _, name := range []string{"text", "varchar", "citext", "char(7)", "varchar(9)", "name"} {
		add(name, ordered, m.text, texts...)
	}
	add(`"char"`, ordered, func() string { return string(rune(1 + m.IntN(127))) }, append(since(15, `\200`, `\377`), "", `\`)...)
	add("bytea", ordered, func() string { return fmt.Sprintf(`\x00%x`, m.text()) }, "")
	add("uuid", ordered, func() string { return m.hex(32, 32) })
	add("date", ordered, func() string { return fmt.Sprintf(m.date(5874896), "") }, "infinity", "-infinity", "4714-11-24 BC", "5874897-12-31", "0001-12-31 BC", "0001-01-01", "2000-02-29", "1900-03-01", "0005-02-29 BC", "1999-12-31")
	add("time", ordered, m.clock, "00:00", "24:00", "23:59:59.999999", "00:00:00.5")
	add("timetz", ordered, func() string { return m.clock() + m.zone() }, "24:00+15:59:59", "00:00-15:59:59", "12:00+00")
	moments := []string{"infinity", "-infinity", "4714-11-24 00:00+00 BC", "294276-12-31 23:59:59.999999+00", "1999-12-31 23:59:59.999999+00", "2000-01-01 00:00+00"}
	add("timestamp", ordered, func() string { return fmt.Sprintf(m.date(294275), " "+m.clock()) }, moments...)
	add("timestamptz", ordered, func() string { return fmt.Sprintf(m.date(294275), " "+m.clock()+m.zone()) }, moments...)
	add("interval", ordered, func() string {
		part := func(bits int) int64 { return pickFrom(m, 0, 1, -1, m.integer(5), m.integer(bits)) }
		return fmt.Sprintf("%+d months %+d days %+d hours %+d.%s seconds", part(31), part(31), part(30), part(12), pickFrom(m, "0", m.digits(1, 6)))
	}, slices.Concat(since(17, "infinity", "-infinity"), since(15, "2562047788:00:54.775807"), []string{"0", "-0.000001 seconds", "1 year", "-1 year", "-178956970 years -8 months"})...)
	for _, name := range []string{"json", "jsonb"} {
		add(name, unordered, func() string { return m.json(0) }, "[]", "{}", `""`, "[[]]", "1.50", strings.Repeat("[", 500)+strings.Repeat("]", 500))
	}
	add("xml", unordered, m.xml)
	add("inet", ordered, m.address, "::", "::1", "::2", "::1.2.3.4", "::0.0.1.0", "::ffff:1.2.3.4", "::ffff:0:0", "0.0.0.0/0", "1:0:0:1:0:0:1:1", "1:0:1:1:1:1:1:1")
	m.types = append(m.types, &sqlType{name: "cidr", ordered: true, random: func() string { return "network('" + m.address() + "')" }})
	add("macaddr", ordered, func() string { return m.hex(12, 12) })
	add("macaddr8", ordered, func() string { return m.hex(16, 16) })
	add("bit(11)", ordered, func() string { return m.characters(11, 11, "01") })
	add("varbit", ordered, func() string { return m.characters(0, 70, "01") }, "")
	add("point", unordered, func() string { return "(" + m.float(64) + "," + m.float(64) + ")" }, "(NaN,-Infinity)", "(-0,1e23)")
	add("line", unordered, func() string { return fmt.Sprintf("{1%s,%s,%s}", m.digits(0, 5), m.float(32), m.float(64)) })
	add("lseg", unordered, func() string { return "[" + m.points(2, 2) + "]" })
	add("box", unordered, func() string { return m.points(2, 2) })
	add("path", unordered, func() string { return fmt.Sprintf(pickFrom(m, "[%s]", "(%s)"), m.points(1, 9)) })
	add("polygon", unordered, func() string { return "(" + m.points(1, 9) + ")" })
	add("circle", unordered, func() string { return "<" + m.points(1, 1) + "," + m.digits(1, 20) + ">" })
	add("pg_lsn", ordered, func() string { return m.hex(1, 8) + "/" + m.hex(1, 8) }, "0/0")
	backslashes := strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`)
	add("tsvector", unordered, func() string {
		position := func() string { return fmt.Sprint(1+m.IntN(17000), pickFrom(m, "", "A", "B", "C")) }
		return m.join(0, 9, " ", func() string {
			return "'w" + backslashes.Replace(m.word()) + "'" + pickFrom(m, "", ":"+m.join(1, 4, ",", position))
		})
	})
	add("hstore", unordered, func() string {
		quoted := func() string { return `"` + backslashes.Replace(m.text()) + `"` }
		return m.join(0, 5, ",", func() string { return quoted() + "=>" + pickFrom(m, "NULL", quoted(), quoted()) })
	})
	if db.SQL("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'") == "1" {
		db.SQL("CREATE EXTENSION vector")
		add("vector", unordered, func() string {
			return "[" + m.join(1, pickFrom(m, 5, 900), ",", func() string { return fmt.Sprintf("%de%d", m.integer(30), m.IntN(40)-20) }) + "]"
		}, "[0,-0,1e-45,3.4028235e38,1e6,100000]")
	}
	return m
}

func (m *valueMaker) arrayOf(element *sqlType) *sqlType {
	name := element.name + "[]"
	list := func(n int) string {
		return "ARRAY[" + m.join(n, n, ",", func() string { return m.valueOrNull(element) }) + "]"
	}
	return &sqlType{name: name, ordered: element.ordered, array: true, edges: []string{"'{}'::" + name}, random: func() string {
		switch n := 1 + m.IntN(3); m.IntN(6) {
		case 0:
			return "ARRAY[" + m.join(1, 3, ",", func() string { return list(n) }) + "]::" + name
		case 1:
			bounds := func(least int) string {
				return m.join(n, n, ",", func() string { return fmt.Sprint(least + m.IntN(3)) })
			}
			return fmt.Sprintf("array_fill(%s, '{%s}', '{%s}')::%s", m.valueOrNull(element), bounds(1), bounds(-1), name)
		case 2:
			return list(9) + "::" + name
		default:
			return list(n) + "::" + name
		}
	}}
}

func (m *valueMaker) rangeOf(name string, bound *sqlType) *sqlType {
	return &sqlType{name: name, ordered: true, edges: []string{"'empty'::" + name, "'(,)'::" + name}, random: func() string {
		return fmt.Sprintf("(SELECT %s(%s, %s, '%s') FROM (SELECT %s AS a, %s AS b) AS v)", name, pickFrom(m, "least(a, b)", "least(a, b)", "NULL"),
			pickFrom(m, "greatest(a, b)", "greatest(a, b)", "NULL"), pickFrom(m, "[]", "[)", "(]", "()"), m.value(bound), m.value(bound))
	}}
}

func (m *valueMaker) multirangeOf(name string, of *sqlType) *sqlType {
	return &sqlType{name: name, ordered: true, random: func() string {
		return name + "(" + m.join(0, 6, ",", func() string { return m.value(of) }) + ")"
	}}
}

// builtInRanges adds the ranges that the server has, with values that are far enough apart to stay so in a multirange.
func (m *valueMaker) builtInRanges() {
	for name, format := range map[string]string{
		"int4": "%d", "int8": "%d000000000", "num": "%d.50", "date": "1%04d-01-01", "ts": `"1%04d-01-01 00:00"`, "tstz": `"1%04d-01-01 00:00+01"`,
	} {
		r := &sqlType{name: name + "range", ordered: true, edges: []string{"'empty'::" + name + "range"}, random: func() string {
			n := m.IntN(9000)
			return fmt.Sprintf("'["+format+","+format+"]'::%srange", n, n+m.IntN(9), name)
		}}
		if m.types = append(m.types, r); m.major >= 14 {
			m.types = append(m.types, m.multirangeOf(name+"multirange", r))
		}
	}
	slices.SortFunc(m.types, func(a, b *sqlType) int { return strings.Compare(a.name, b.name) })
}

func (m *valueMaker) typeThat(fits func(*sqlType) bool) *sqlType {
	for {
		if t := pickFrom(m, m.types...); fits(t) {
			return t
		}
	}
}

// deriveType creates a type from those that there are.
func (m *valueMaker) deriveType(db *pgtest.Session) {
	name := fmt.Sprint("derived", len(m.types))
	recent := func() *sqlType { return pickFrom(m, pickFrom(m, m.types...), m.types[len(m.types)-1-m.IntN(4)]) }
	t := &sqlType{name: name, ordered: true}
	switch m.IntN(5) {
	case 0:
		labels := []string{"''", "'NULL'", sqlLiteral("a" + m.word()), sqlLiteral("b" + m.word())}
		db.SQL("CREATE TYPE %s AS ENUM (%s)", name, strings.Join(labels[1:], ","))
		db.SQL("ALTER TYPE %s ADD VALUE '' BEFORE 'NULL'", name)
		t.random = func() string { return pickFrom(m, labels...) + "::" + name }
	case 1:
		base := recent()
		db.SQL("CREATE DOMAIN %s AS %s", name, base.name)
		t.random, t.ordered, t.array = func() string { return "(" + m.value(base) + ")::" + name }, base.ordered, base.array
	case 2:
		fields, list := make([]*sqlType, 1+m.IntN(4)), []string{"gone int8"}
		for i := range fields {
			fields[i] = recent()
			list, t.ordered = append(list, fmt.Sprintf("f%d %s", i, fields[i].name)), t.ordered && fields[i].ordered
		}
		db.SQL("CREATE TYPE %s AS (%s); ALTER TYPE %[1]s DROP ATTRIBUTE gone", name, strings.Join(list, ","))
		t.random = func() string {
			var values []string
			for _, f := range fields {
				values = append(values, m.valueOrNull(f))
			}
			return "ROW(" + strings.Join(values, ",") + ")::" + name
		}
	case 3:
		bound := m.typeThat(func(t *sqlType) bool { return t.ordered })
		db.SQL("CREATE TYPE %s_range AS RANGE (subtype = %s)", name, bound.name)
		if t = m.rangeOf(name+"_range", bound); m.major >= 14 {
			m.types = append(m.types, m.multirangeOf(name+"_multirange", t))
		}
	default:
		if t = recent(); !t.array {
			t = m.arrayOf(t)
		}
	}
	m.types = append(m.types, t)
}
