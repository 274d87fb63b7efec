package datum

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"

	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
)

func checkText(t *testing.T, l *Layout, column int, f Field, chunks []byte) {
	p := Printer{maxText: 1 << 20}
	out, fault := p.Append([]byte("<"), l, column, f, chunks)
	text, kept := bytes.CutPrefix(out, []byte("<"))
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"'\`, r) }
	switch {
	case !kept || fault != OK && len(text) > 0:
		t.Fatalf("fault %d leaves %q", fault, out)
	case hasNUL(text) || l.Plain(column) && bytes.ContainsFunc(text, needsEscape):
		t.Fatalf("the text is %q", text)
	case len(p.fields) > 0:
		t.Fatal("the printer keeps fields")
	}
	p.Raw(nil, f, chunks)
}

func FuzzTuple(f *testing.F) {
	all := samples(f)
	for i, s := range all {
		for _, tuple := range s.Tuples[:min(len(s.Tuples), 2)] {
			f.Add(uint8(i), tuple.Bytes)
		}
	}
	f.Fuzz(func(t *testing.T, table uint8, b []byte) {
		if len(b) < rmgr.TupleHeaderSize {
			return
		}
		Chunk(tupleOf(b))
		l := all[int(table)%len(all)].layout
		fields, _ := l.Deform(nil, tupleOf(b))
		for i, field := range fields {
			if field.State != Null {
				checkText(t, l, i, field, b)
			}
		}
	})
}

func FuzzDatumBool(f *testing.F)      { fuzzNamed(f, "bool") }
func FuzzDatumInteger(f *testing.F)   { fuzzNamed(f, "int2", "int4", "int8") }
func FuzzDatumOID(f *testing.F)       { fuzzNamed(f, "oid") }
func FuzzDatumFloat(f *testing.F)     { fuzzNamed(f, "float4", "float8") }
func FuzzDatumNumeric(f *testing.F)   { fuzzNamed(f, "numeric") }
func FuzzDatumMoney(f *testing.F)     { fuzzNamed(f, "money") }
func FuzzDatumCharacter(f *testing.F) { fuzzNamed(f, "text", "varchar", "bpchar", "name", "char") }
func FuzzDatumBytea(f *testing.F)     { fuzzNamed(f, "bytea") }
func FuzzDatumUUID(f *testing.F)      { fuzzNamed(f, "uuid") }
func FuzzDatumDate(f *testing.F)      { fuzzNamed(f, "date") }
func FuzzDatumTime(f *testing.F)      { fuzzNamed(f, "time", "timetz", "timestamp", "timestamptz") }
func FuzzDatumInterval(f *testing.F)  { fuzzNamed(f, "interval") }
func FuzzDatumJSON(f *testing.F)      { fuzzNamed(f, "json") }
func FuzzDatumJSONB(f *testing.F)     { fuzzNamed(f, "jsonb") }
func FuzzDatumXML(f *testing.F)       { fuzzNamed(f, "xml") }
func FuzzDatumNetwork(f *testing.F)   { fuzzNamed(f, "inet", "cidr", "macaddr", "macaddr8") }
func FuzzDatumBits(f *testing.F)      { fuzzNamed(f, "bit", "varbit") }
func FuzzDatumGeometry(f *testing.F) {
	fuzzNamed(f, "point", "line", "lseg", "box", "circle", "path", "polygon")
}
func FuzzDatumLSN(f *testing.F)      { fuzzNamed(f, "pg_lsn") }
func FuzzDatumTSVector(f *testing.F) { fuzzNamed(f, "tsvector") }
func FuzzDatumCitext(f *testing.F)   { fuzzNamed(f, "citext") }
func FuzzDatumHstore(f *testing.F)   { fuzzNamed(f, "hstore") }
func FuzzDatumVector(f *testing.F)   { fuzzNamed(f, "vector") }

func FuzzDatumEnum(f *testing.F)       { fuzzKind(f, catalog.EnumType) }
func FuzzDatumArray(f *testing.F)      { fuzzKind(f, catalog.ArrayType) }
func FuzzDatumDomain(f *testing.F)     { fuzzKind(f, catalog.DomainType) }
func FuzzDatumComposite(f *testing.F)  { fuzzKind(f, catalog.CompositeType) }
func FuzzDatumRange(f *testing.F)      { fuzzKind(f, catalog.RangeType) }
func FuzzDatumMultirange(f *testing.F) { fuzzKind(f, catalog.MultirangeType) }

func fuzzNamed(f *testing.F, names ...string) {
	fuzzTypes(f, func(t *catalog.Type) bool { return slices.Contains(names, t.Name) })
}

func fuzzKind(f *testing.F, kind catalog.TypeKind) {
	fuzzTypes(f, func(t *catalog.Type) bool { return t.Kind == kind })
}

// fuzzTypes picks one of some types, and gives it any bytes: plain, compressed, and as a column's missing value.
func fuzzTypes(f *testing.F, wanted func(*catalog.Type) bool) {
	var layouts []*Layout
	for _, s := range samples(f) {
		if !wanted(s.Columns[sampleColumn].Type) {
			continue
		}
		for _, tuple := range s.Tuples {
			fields, _ := s.layout.Deform(nil, tupleOf(tuple.Bytes))
			f.Add(uint8(len(layouts)), fields[sampleColumn].Data)
		}
		layouts = append(layouts, s.layout)
	}
	if len(layouts) == 0 {
		f.Fatal("no sample is of these types")
	}
	f.Fuzz(func(t *testing.T, table uint8, b []byte) {
		l := layouts[int(table)%len(layouts)]
		stored := l.columns[sampleColumn].storage
		if missing := missingValue(&catalog.Column{Missing: b}, stored); missing.State != NoMissing {
			checkText(t, l, sampleColumn, missing, nil)
		}
		if stored.length == varlena {
			checkText(t, l, sampleColumn, Field{b, Compressed}, nil)
		} else {
			b = append(slices.Clip(b), make([]byte, stored.length)...)[:stored.length]
		}
		checkText(t, l, sampleColumn, Field{b, Inline}, nil)
	})
}

// The room in the buffer must not change the answer.
func FuzzDatumCompressed(f *testing.F) {
	for _, s := range samples(f) {
		for _, tuple := range s.Tuples {
			if fields, _ := s.layout.Deform(nil, tupleOf(tuple.Bytes)); fields[sampleColumn].State == Compressed {
				f.Add(fields[sampleColumn].Data)
			}
		}
	}
	plain, block := bytes.Repeat([]byte("a value "), 100), make([]byte, 1000)
	n, err := lz4.CompressBlock(plain, block, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(append(words(methodLZ4<<30|uint32(len(plain))), block[:n]...))
	f.Add(append(words(methodLZ4<<30), "\x1c<aA\x9a\x99\x99\xb9\xca&nA:\x9e\x85\x1f\xfc\x96"...)) // of no bytes
	f.Add(append(words(methodLZ4<<30|5), 0x10, 'a', 1, 0))                                        // it ends in a repeat
	f.Add(append(words(methodPGLZ<<30|3), 0b10, 'a', 0x05, 1))                                    // a repeat runs past the end
	roomy := make([]byte, 0, 1<<20)
	f.Fuzz(func(t *testing.T, b []byte) {
		measured, measuredOK := expand(nil, b)
		direct, directOK := expand(roomy, b)
		if measuredOK != directOK || !bytes.Equal(measured, direct) {
			t.Fatalf("%d bytes and %v with no buffer, but %d and %v with one", len(measured), measuredOK, len(direct), directOK)
		}
	})
}

// This is what a fuzzer would try first, so it is always tried.
func TestValuesThatAreCutOrHaveAByteChanged(t *testing.T) {
	for _, s := range samples(t) {
		for _, tuple := range s.Tuples[max(len(s.Tuples)-3, 0):] {
			fields, _ := s.layout.Deform(nil, tupleOf(tuple.Bytes))
			f := fields[sampleColumn]
			for i, was := range f.Data[:min(len(f.Data), 100)] {
				if s.layout.columns[sampleColumn].length == varlena {
					checkText(t, s.layout, sampleColumn, Field{f.Data[:i:i], f.State}, nil)
				}
				changed := Field{slices.Clip(slices.Clone(f.Data)), f.State}
				for _, changed.Data[i] = range []byte{0, was + 1, was ^ 0x80, 0xFF} {
					checkText(t, s.layout, sampleColumn, changed, nil)
				}
			}
		}
	}
}
