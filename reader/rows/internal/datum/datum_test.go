package datum

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pierrec/lz4/v4"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
)

// A sample is a table of PostgreSQL 18 whose third column is of some type, and a few of
// its tuples with the server's text of that column. TestTypesEqualTheServersText saves them.
type sample struct {
	Columns []catalog.Column
	Tuples  []struct {
		Bytes []byte
		Text  string
	}
	layout *Layout
}

const sampleColumn = 2

var loadSamples = sync.OnceValues(func() (all []sample, err error) {
	file, err := os.ReadFile("testdata/tuples-18.json.gz")
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(file))
	if err == nil {
		err = json.NewDecoder(text).Decode(&all)
	}
	for i := range all {
		all[i].layout = Compile(&catalog.Definition{Columns: all[i].Columns}, nil, 18)
	}
	return all, err
})

func samples(t testing.TB) []sample {
	all, err := loadSamples()
	if err != nil || len(all) < 100 {
		t.Fatalf("%d samples: %v", len(all), err)
	}
	return all
}

func tupleOf(b []byte) rmgr.HeapTuple {
	return rmgr.HeapTuple{InfoMask2: le.Uint16(b[18:]), InfoMask: le.Uint16(b[20:]), HeaderSize: b[22], Data: b[23:]}
}

func TestSamplesPrintAsOnTheServerAndAllocateNothing(t *testing.T) {
	var (
		p          Printer
		fields     []Field
		text       []byte
		compressed int
	)
	for _, s := range samples(t) {
		name := s.Columns[sampleColumn].Type.Name
		for _, tuple := range s.Tuples {
			fault := NoSchema
			allocations := testing.AllocsPerRun(2, func() {
				var ok bool
				if fields, ok = s.layout.Deform(fields[:0], tupleOf(tuple.Bytes)); ok {
					text, fault = p.Append(text[:0], s.layout, sampleColumn, fields[sampleColumn], nil)
				}
			})
			if fault != OK || string(text) != tuple.Text || allocations > 0 {
				t.Fatalf("%s: got %q, fault %d and %v allocations, want %q", name, text, fault, allocations, tuple.Text)
			}
			if fields[sampleColumn].State == Compressed {
				compressed++
			}
			for _, other := range [][]byte{tuple.Bytes[:len(tuple.Bytes)-1], append(slices.Clip(tuple.Bytes), 0)} {
				if _, ok := s.layout.Deform(nil, tupleOf(other)); ok {
					t.Errorf("%s: a tuple of %d bytes passes for one of %d", name, len(other), len(tuple.Bytes))
				}
			}
		}
	}
	if compressed == 0 {
		t.Error("no sample is compressed")
	}
}

func baseType(name string, length int) *catalog.Type {
	return &catalog.Type{OID: 1, Name: name, Kind: catalog.BaseType, Length: length, Align: 4, Delimiter: ','}
}

func columnOf(t *catalog.Type) catalog.Column {
	return catalog.Column{Type: t, Length: t.Length, Align: t.Align}
}

func printAs(t *catalog.Type, major int, f Field, chunks []byte) (string, Fault) {
	p := Printer{maxText: 1 << 20}
	text, fault := p.Append(nil, Compile(&catalog.Definition{Columns: []catalog.Column{columnOf(t)}}, nil, major), 0, f, chunks)
	return string(text), fault
}

func words(values ...uint32) (b []byte) {
	for _, v := range values {
		b = le.AppendUint32(b, v)
	}
	return b
}

func TestWhatDiffersByMajor(t *testing.T) {
	greatest := words(math.MaxUint32, math.MaxInt32, math.MaxInt32, math.MaxInt32)
	for _, c := range []struct {
		name          string
		value         []byte
		major         int
		before, since string
	}{
		{"char", []byte{0xE9}, 15, "\xe9", `\351`},
		{"interval", greatest, 17, "178956970 years 7 mons 2147483647 days 2562047788:00:54.775807", "infinity"},
		{"pg_lsn", words(0x12276C8, 0), 19, "0/12276C8", "0/012276C8"},
	} {
		before, _ := printAs(baseType(c.name, len(c.value)), c.major-1, Field{c.value, Inline}, nil)
		since, _ := printAs(baseType(c.name, len(c.value)), c.major, Field{c.value, Inline}, nil)
		if before != c.before || since != c.since {
			t.Errorf("%s: %q, and since %d %q", c.name, before, c.major, since)
		}
	}
}

func TestFaults(t *testing.T) {
	text, extension := baseType("text", varlena), baseType("text", varlena)
	extension.OID = 20_000
	pointer := Field{words(3+4, 3, 1, 2), External}
	for name, c := range map[string]struct {
		t      *catalog.Type
		field  Field
		chunks []byte
		want   Fault
	}{
		"a whole out-of-line value":      {text, pointer, []byte("abc"), OK},
		"no chunks":                      {text, pointer, nil, NoToast},
		"too few chunks":                 {text, pointer, []byte("ab"), NoToast},
		"too many chunks":                {text, pointer, []byte("abcd"), Damaged},
		"lz4 that ends in a repeat":      {text, Field{append(words(methodLZ4<<30|5), 0x10, 'a', 1, 0), Compressed}, nil, Damaged},
		"a zero in text":                 {text, Field{[]byte("a\x00"), Inline}, nil, Damaged},
		"a missing value, not known":     {text, Field{State: NoMissing}, nil, NoSchema},
		"a type that is not listed":      {baseType("tsquery", varlena), Field{words(0), Inline}, nil, Type},
		"a user's type of a known name":  {extension, Field{[]byte("a"), Inline}, nil, Type},
		"a type that is not described":   {&catalog.Type{Length: 4, Align: 4}, Field{words(0), Inline}, nil, NoSchema},
		"a label that is not known":      {&catalog.Type{Kind: catalog.EnumType, Length: 4, Align: 4}, Field{words(9), Inline}, nil, NoSchema},
		"an array of some other element": {&catalog.Type{Kind: catalog.ArrayType, Length: varlena, Align: 4, Element: text}, Field{words(0, 0, 2), Inline}, nil, NoSchema},
	} {
		if _, fault := printAs(c.t, 18, c.field, c.chunks); fault != c.want {
			t.Errorf("%s: fault %d, want %d", name, fault, c.want)
		}
	}
}

func TestALengthThatLiesCostsNoMemory(t *testing.T) {
	block := make([]byte, 8<<20)
	n, err := lz4.CompressBlock(make([]byte, 4<<20), block, nil)
	if err != nil {
		t.Fatal(err)
	}
	const huge = sizeMask
	for _, s := range samples(t) {
		if s.layout.columns[sampleColumn].length != varlena || s.layout.columns[sampleColumn].verbatim && s.Columns[sampleColumn].Type.Name != "text" {
			continue
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var p Printer
		for _, f := range []Field{
			{append(words(huge), bytes.Repeat([]byte{0xFF}, 1<<10)...), Compressed},
			{append(words(methodLZ4<<30|(4<<20+1)), block[:n]...), Compressed},
		} {
			if _, fault := p.Append(nil, s.layout, sampleColumn, f, nil); fault != Damaged {
				t.Errorf("%s: fault %d", s.Columns[sampleColumn].Type.Name, fault)
			}
		}
		for _, b := range [][]byte{words(huge, huge, huge, huge), words(1, 0, 23, huge, 1), words(jsonbArray | jsonbSizeMask)} {
			p.Append(nil, s.layout, sampleColumn, Field{b, Inline}, nil)
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%s: %d bytes were allocated", s.Columns[sampleColumn].Type.Name, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestNestingPastTheLimitsIsRefused(t *testing.T) {
	for depth, want := range map[int]Fault{MaxJSONDepth: OK, MaxJSONDepth + 1: Type} {
		var b []byte
		for left := depth - 1; left > 0; left-- {
			b = append(b, words(jsonbArray|1, jsonbContainer<<28|uint32(8*left-4))...)
		}
		text, fault := printAs(baseType("jsonb", varlena), 18, Field{append(b, words(jsonbArray)...), Inline}, nil)
		if fault != want || want == OK && text != strings.Repeat("[", depth)+strings.Repeat("]", depth) {
			t.Errorf("jsonb of depth %d: fault %d", depth, fault)
		}
	}

	domain := baseType("int4", 4)
	for depth := 1; depth <= MaxTypeDepth+2; depth++ {
		domain = &catalog.Type{Kind: catalog.DomainType, Length: 4, Align: 4, Element: domain}
		if _, fault := printAs(domain, 18, Field{words(7), Inline}, nil); (fault == Type) != (depth > MaxTypeDepth) {
			t.Errorf("a domain of depth %d: fault %d", depth, fault)
		}
	}

	// Each level doubles the quotes, so that the text of this value would have terabytes.
	composite, value := baseType("text", varlena), []byte(`"`)
	for oid := range xlog.OID(40) {
		composite = &catalog.Type{OID: oid, Kind: catalog.CompositeType, Length: varlena, Align: 8, Fields: []catalog.Column{columnOf(composite)}}
		value = append(words(0, uint32(oid), 0, 1<<16, 24<<16, uint32(len(value)+4)<<2), value...)
	}
	if _, fault := printAs(composite, 18, Field{value, Inline}, nil); fault != Type {
		t.Errorf("40 composites: fault %d", fault)
	}
}

func TestDatesAgreeWithPackageTime(t *testing.T) {
	for days := int64(firstDay); days < 400_000; days += 1 + max(-days-900_000, 0)/1000 {
		year, month, dayOfMonth := time.Date(2000, 1, 1+int(days), 0, 0, 0, 0, time.UTC).Date()
		got, bc := appendDay(nil, days)
		if bc != (year <= 0) {
			t.Fatalf("day %d: BC is %v in the year %d", days, bc, year)
		}
		want := append2(append(append2(append(append4(nil, uint(max(year, 1-year))), '-'), uint(month)), '-'), uint(dayOfMonth))
		if !bytes.Equal(got, want) {
			t.Fatalf("day %d: got %s, want %s", days, got, want)
		}
	}
}

// The live test compares floats with the server's. This one tries more of those that lie halfway.
func TestFloatsReadBackAndAreNeverHalfway(t *testing.T) {
	random, longer := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		f, _ := strconv.ParseFloat(strconv.Itoa(1+random.IntN(1<<random.IntN(31)))+"e"+strconv.Itoa(8+random.IntN(18)), 64)
		text := string(float8.append(nil, f))
		printed, _ := new(big.Rat).SetString(text)
		for _, toward := range []float64{0, math.Inf(1)} {
			sum := new(big.Rat).Add(new(big.Rat).SetFloat64(f), new(big.Rat).SetFloat64(math.Nextafter(f, toward)))
			if back, _ := printed.Float64(); back != f || sum.Cmp(new(big.Rat).Add(printed, printed)) == 0 {
				t.Fatalf("%v is printed as %s", f, text)
			}
		}
		if f >= 1e15 && text != strconv.FormatFloat(f, 'e', -1, 64) {
			longer++
		}
	}
	if text := float8.append(nil, 1e23); longer < 100 || string(text) != "9.999999999999999e+22" {
		t.Errorf("%d floats needed more digits, and 1e23 is %s", longer, text)
	}
}

func BenchmarkRow(b *testing.B) {
	for _, s := range samples(b) {
		name := s.Columns[sampleColumn].Type.Name
		if !slices.Contains([]string{"int8", "numeric", "float8", "timestamptz", "text", "uuid", "jsonb", "_int4"}, name) {
			continue
		}
		b.Run(name, func(b *testing.B) {
			var (
				p      Printer
				fields []Field
				text   []byte
			)
			for i := 0; b.Loop(); i++ {
				fields, _ = s.layout.Deform(fields[:0], tupleOf(s.Tuples[i%len(s.Tuples)].Bytes))
				text = text[:0]
				for column, f := range fields {
					text, _ = p.Append(text, s.layout, column, f, nil)
				}
			}
		})
	}
}
