package render

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func sample(name string) *Document {
	table := &Table{
		Columns: []Column{
			{Title: "Table", Key: "key"}, {Title: "Records", Key: "records", Minor: true},
			{Title: "Data", Key: "record_bytes"}, {Title: "Images", Key: "fpi_bytes"}, {Title: "Share"}, {Key: "seconds"},
		},
		Total: []Cell{Text("Total"), Count(1234570), Bytes(3<<20 + 100), Bytes(1 << 20)},
		Bar:   []int{2, 3},
	}
	table.Add(Text("orders"), Count(1234567), Bytes(3<<20), Bytes(1<<20), Share(3, 4), Duration(1500*time.Millisecond))
	table.Add(Text(name), Count(3), Bytes(100), Bytes(0), Share(0, 0))
	d := &Document{Title: name, JSON: map[string]string{"name": name}}
	d.Say("%v in %s.", Bytes(4<<20), Plural(2, "table"))
	d.Add(table, Heading(name), Code{name}, Facts{{name, Text(name)}}, Note(name))
	for _, kind := range []ChartKind{Bars, StackedBars, Lines, Columns} {
		d.Add(&Chart{
			Kind: kind, Title: name, Labels: []string{"a", name, "c"}, Marks: []Mark{{1, name}}, MarkName: name,
			Series: []Series{{name, []Cell{Bytes(5000), Bytes(9000), {}}}, {"b", []Cell{Bytes(700), Bytes(0), Bytes(3000)}}},
		})
	}
	return d
}

func rendered(t *testing.T, f Format, d *Document, term Terminal) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, f, d, term); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestText(t *testing.T) {
	const want = `4.0 MB in 2 tables.

Table     Records    Data  Images  Share
------  ---------  ------  ------  -----
orders  1,234,567  3.0 MB  1.0 MB  75.0%
注文            3   100 B     0 B
------  ---------  ------  ------  -----
Total   1,234,570  3.0 MB  1.0 MB

注文
    注文

注文  注文

注文
`
	if got := rendered(t, FormatText, sample("注文"), Terminal{}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestBarsFitTheTerminal(t *testing.T) {
	for width := 40; width < 130; width++ {
		got := rendered(t, FormatText, sample("x"), Terminal{Width: width})
		for line := range strings.Lines(got) {
			if utf8.RuneCountInString(line)-1 > width {
				t.Fatalf("wider than %d: %q", width, line)
			}
		}
		if !strings.Contains(got, "██▒▒") || strings.Contains(got, "\x1b") {
			t.Fatalf("want a stacked bar and no colour at width %d:\n%s", width, got)
		}
	}
}

func TestLongTableLooksLikeAShortOne(t *testing.T) {
	names := []string{"", " a ", "注文", "x\ty"}
	table := &Table{Columns: []Column{{Title: "Name"}, {Title: "N"}, {Title: "Note"}}, Bar: []int{1}, Unbarred: 1, Row: func(i int) []Cell {
		return []Cell{Text(names[i%4]), Count(i % 4 * 999), Text(names[i%3])}[:i%5%4]
	}}
	text := func(rows int) []string {
		table.Len = rows
		return strings.Split(rendered(t, FormatText, &Document{Blocks: []Block{table}}, Terminal{Width: 60}), "\n")
	}
	short, long := text(61), text(maxLaidOut+1)
	if len(long) != maxLaidOut+4 || !slices.Equal(short[:62], long[:62]) {
		t.Errorf("%d lines that begin %q, want %q", len(long), long[:62], short[:62])
	}
}

func TestCSV(t *testing.T) {
	const want = "key,records,record_bytes,fpi_bytes,seconds\norders,1234567,3145728,1048576,1.5\n\"'=A(\"\"\uFFFD\"\")\",3,100,0,\n"
	if got := rendered(t, FormatCSV, sample("=A(\"\xff\")"), Terminal{}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCells(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.FixedZone("CET", 3600))
	for _, c := range []struct {
		cell      Cell
		text, csv string
	}{
		{Count(-123456), "-123,456", "-123456"},
		{ID(uint32(4000000000)), "4000000000", "4000000000"},
		{Bytes(1023), "1023 B", "1023"},
		{Bytes(1<<20 - 1), "1.0 MB", "1048575"},
		{Duration(1250 * time.Microsecond), "1.25 ms", "0.00125"},
		{Duration(time.Minute), "1 min", "60"},
		{Share(1, 8), "12.5%", "0.125"},
		{Ratio(20, 2), "10x", "10"},
		{Ratio(1, 0), "", ""},
		{Rate(3 << 29), "1.5 GB/s", "1610612736"},
		{Number(0.01234), "0.0123", "0.01234"},
		{LSN(1<<32 | 0xA8), "1/A8", "1/A8"},
		{At(at), "2026-01-02 03:04:05.000000 CET", "2026-01-02T02:04:05.000000Z"},
	} {
		if text, csv := c.cell.String(), string(c.cell.appendCSV(nil, Terminal{})); text != c.text || csv != c.csv {
			t.Errorf("got %q and %q, want %q and %q", text, csv, c.text, c.csv)
		}
	}
	got, err := json.Marshal([]Time{Time(at), {}})
	if want := `["2026-01-02T02:04:05.000000Z",null]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestSafe(t *testing.T) {
	const in = "é\x1b[2J\u009b\xff\u202e\n\t"
	if got, want := Safe(in), `é\x1b[2J\xc2\x9b\xff\xe2\x80\xae\x0a\x09`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := string(AppendSafe(nil, []byte(in))), `é\x1b[2J\xc2\x9b\xff\xe2\x80\xae`+"\n\t"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzTextStaysText checks that no name can break out of any format.
func FuzzTextStaysText(f *testing.F) {
	for _, s := range []string{"", "<script>&'\"", "=1+1", " @x", "a\nb\r,;", "\x1b]0;x\a\x7f\u009b\u202e", "\xff\x00", "%s", "\x1b]0;\x00\x00\x00\x80\x9b\u202e", "\x1b\xae\xae\xff\xff\x00\x00\u009b\u302e"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, name string) {
		d := sample(name)
		for _, format := range []Format{FormatText, FormatJSON, FormatCSV, FormatHTML} {
			out := rendered(t, format, d, Terminal{Width: 80})
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && SteersTerminal(r) }) {
				t.Errorf("%s is not safe on a terminal: %q", format, out)
			}
		}
		var back map[string]string
		if err := json.Unmarshal([]byte(rendered(t, FormatJSON, d, Terminal{})), &back); err != nil || back["name"] != string([]rune(name)) {
			t.Errorf("JSON gave %q, %v", back, err)
		}
		rows, err := csv.NewReader(strings.NewReader(rendered(t, FormatCSV, d, Terminal{}))).ReadAll()
		if err != nil || len(rows) != 3 || looksLikeFormula([]byte(rows[2][0])) {
			t.Errorf("CSV gave %q, %v", rows, err)
		}
		// How many labels fit on an axis depends on their width, so keep that.
		harmless := sample(strings.Map(func(r rune) rune {
			if r < utf8.RuneSelf {
				return 'x' // all markup is ASCII
			}
			return r
		}, Safe(name)))
		if got, want := elements(t, d), elements(t, harmless); got != want {
			t.Errorf("HTML has the elements %s, want %s", got, want)
		}
	})
}

func elements(t *testing.T, d *Document) string {
	t.Helper()
	page := bytes.Map(func(r rune) rune { return min(r, 0xFFFD) }, []byte(rendered(t, FormatHTML, d, Terminal{})))
	dec := xml.NewDecoder(bytes.NewReader(page))
	dec.Strict, dec.AutoClose = false, xml.HTMLAutoClose
	var names []string
	for {
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			return strings.Join(names, " ")
		} else if err != nil {
			t.Fatal(err)
		}
		if e, ok := token.(xml.StartElement); ok {
			names = append(names, e.Name.Local)
		}
	}
}
