// Package names reads and writes lists of relation names: the CSV that --names takes,
// and the report of the names command.
package names

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
)

// Query lists one database's relations in the form that [ReadCSV] reads. Into a
// file psql would write the database's own encoding, so it asks for UTF-8 wherever the
// server can convert to that.
const Query = `DO $$ BEGIN
  IF getdatabaseencoding() NOT IN ('SQL_ASCII', 'MULE_INTERNAL') THEN SET client_encoding = 'UTF8'; END IF;
END $$;
COPY (
  SELECT coalesce(nullif(c.reltablespace, 0), d.dattablespace) AS tablespace,
         CASE WHEN c.relisshared THEN 0 ELSE d.oid END AS database,
         pg_relation_filenode(c.oid) AS relfilenode,
         n.nspname AS schema,
         c.relname AS name,
         tn.nspname || '.' || t.relname AS table,
         c.relkind AS kind
  FROM pg_class c
  JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_database d ON d.datname = current_database()
  LEFT JOIN pg_index i ON i.indexrelid = c.oid
  LEFT JOIN pg_class toasted ON toasted.reltoastrelid = coalesce(i.indrelid, c.oid)
  JOIN pg_class t ON t.oid = coalesce(toasted.oid, i.indrelid, c.oid)
  JOIN pg_namespace tn ON tn.oid = t.relnamespace
  WHERE pg_relation_filenode(c.oid) IS NOT NULL AND c.relpersistence <> 't'
  ORDER BY 3
) TO STDOUT (FORMAT csv, HEADER);
`

// MaxCSVSize is the most that ReadCSV reads: room for millions of relations.
const MaxCSVSize = 256 << 20

type column int

const (
	tablespaceColumn column = iota
	databaseColumn
	fileNodeColumn
	schemaColumn
	nameColumn
	tableColumn // optional, as is the next
	kindColumn
	columnCount
)

// headings holds each column's name, then what pg_class and its kin call it.
var headings = [columnCount][]string{
	{"tablespace", "reltablespace"}, {"database", "reldatabase"}, {"relfilenode", "filenode"},
	{"schema", "nspname"}, {"name", "relname"}, {"table"}, {"kind", "relkind"},
}

// header holds each column's position, or -1.
type header [columnCount]int

func parseHeader(fields []string) (h header, missing []string) {
	for c, names := range headings {
		h[c] = slices.IndexFunc(fields, func(field string) bool {
			return slices.Contains(names, strings.Map(func(r rune) rune {
				if unicode.IsLetter(r) {
					return unicode.ToLower(r)
				}
				return -1
			}, field))
		})
		if h[c] < 0 && column(c) < tableColumn {
			missing = append(missing, names[0])
		}
	}
	return h, missing
}

func (h *header) field(fields []string, c column) string {
	if h[c] < 0 || h[c] >= len(fields) {
		return ""
	}
	return trim(fields[h[c]])
}

// text is field, less the apostrophe that keeps a spreadsheet from running it.
func (h *header) text(fields []string, c column) string {
	s := h.field(fields, c)
	if len(s) > 1 && s[0] == '\'' && strings.IndexByte("=+-@", s[1]) >= 0 {
		return s[1:]
	}
	return s
}

func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\u200B' })
}

// ReadCSV reads a list with the columns tablespace, database, relfilenode,
// schema and name, and optionally table and kind. It takes the list as psql or a
// spreadsheet saves it, and several lists joined end to end.
func ReadCSV(r io.Reader) ([]catalog.Entry, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxCSVSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxCSVSize {
		return nil, fmt.Errorf("it is larger than %d MB", MaxCSVSize>>20)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	if trim(text) == "" {
		return nil, errors.New("it is empty")
	}
	separator, skipped, body, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	var (
		h       header
		entries []catalog.Entry
	)
	records := newCSVReader(body, separator)
	for {
		fields, err := records.Read()
		if err == io.EOF {
			break
		} else if parse := (*csv.ParseError)(nil); errors.As(err, &parse) {
			return nil, fmt.Errorf("line %d: %w", skipped+parse.StartLine, parse.Err)
		}
		if isFiller(fields) {
			continue
		}
		entry, err := h.parse(fields)
		if err != nil {
			if next, missing := parseHeader(fields); missing == nil {
				h = next
				continue
			}
			line, _ := records.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", skipped+line, err)
		}
		if entry.File.FileNode != 0 { // a view has none
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// decodeText returns the file's text in UTF-8, with plain newlines.
func decodeText(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0")) {
		return "", errors.New("it is a workbook or an archive: save it as CSV")
	}
	// These are the encodings that a list may have had since its first format version.
	saved := utf.UTF8
	switch start := string(data[:min(len(data), 2)]); {
	case start == "\xFF\xFE", strings.IndexByte(start, 0) == 1:
		saved, data = utf.UTF16(utf.LittleEndian, utf.IgnoreBOM), data[:len(data)&^1]
	case start == "\xFE\xFF", strings.LastIndexByte(start, 0) == 0:
		saved, data = utf.UTF16(utf.BigEndian, utf.IgnoreBOM), data[:len(data)&^1]
	case !utf8.Valid(data):
		saved = charmap.Windows1252
	}
	text, err := saved.NewDecoder().Bytes(data)
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\uFEFF", "", "\x1A", "").Replace(string(text)), err
}

func newCSVReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace, r.ReuseRecord = separator, -1, separator != '\t', true
	return r
}

// maxTitleLines bounds the search for the header.
const maxTitleLines = 50

// findHeader skips any title, and returns the text from the header on.
func findHeader(text string) (separator rune, skipped int, body string, err error) {
	_, fewestMissing := parseHeader(nil)
	for body = text; body != "" && skipped < maxTitleLines; skipped++ {
		line, rest, _ := strings.Cut(body, "\n")
		for _, separator := range ",;\t|" {
			fields, _ := newCSVReader(line, separator).Read()
			_, missing := parseHeader(fields)
			if missing == nil {
				return separator, skipped, body, nil
			}
			if len(missing) < len(fewestMissing) {
				fewestMissing = missing
			}
		}
		body = rest
	}
	return 0, 0, "", fmt.Errorf("it needs a header with the columns tablespace, database, relfilenode, schema and name, and lacks %s",
		strings.Join(fewestMissing, ", "))
}

// isFiller reports whether a row is blank, a comment, or psql's rule, status or row count.
func isFiller(fields []string) bool {
	line := trim(strings.Join(fields, ""))
	if strings.Trim(line, "-+ `") == "" {
		return true
	}
	if line == "DO" { // the status of the first statement of Query
		return true
	}
	comment := line[0] == '#' && len(fields) < int(tableColumn)
	rowCount := line[0] == '(' && (strings.HasSuffix(line, " rows)") || strings.HasSuffix(line, " row)"))
	return comment || rowCount
}

func (h *header) parse(fields []string) (e catalog.Entry, err error) {
	if needed := slices.Max(h[:tableColumn]) + 1; len(fields) < needed {
		return e, fmt.Errorf("it has %d fields, and needs %d", len(fields), needed)
	}
	if h.field(fields, fileNodeColumn) == "" && h.field(fields, nameColumn) != "" {
		return e, nil
	}
	for c, oid := range []*xlog.OID{&e.File.Tablespace, &e.File.Database, &e.File.FileNode} {
		field := h.field(fields, column(c))
		n, ok := parseWholeNumber(field)
		if !ok && strings.Contains(field, "E+") {
			return e, fmt.Errorf("the %s is %.40q, which may have lost digits: save the column as whole numbers", headings[c][0], field)
		} else if !ok {
			return e, fmt.Errorf("the %s is %.40q, not an OID such as 16384", headings[c][0], field)
		}
		*oid = n
	}
	e.Name = catalog.Name{Schema: h.text(fields, schemaColumn), Name: h.text(fields, nameColumn)}
	e.Table, e.Kind = h.text(fields, tableColumn), catalog.ParseKind(h.field(fields, kindColumn))
	switch {
	case e.File.FileNode == 0:
	case e.File.Tablespace == 0:
		return e, errors.New("the tablespace is 0, pg_class's word for the database's default: give that tablespace's OID, usually 1663")
	case e.Name.Name == "":
		return e, errors.New("the name is empty")
	}
	return e, nil
}

// parseWholeNumber also reads 16,384, 16.384, 16 384 and 16384.0. What is in
// groups of three digits is taken for thousands, since an OID has no fraction.
func parseWholeNumber(s string) (xlog.OID, bool) {
	s = strings.Trim(s, `'="`) // how spreadsheets mark a number as text
	if i := strings.LastIndexAny(s, ".,"); i > 0 && len(s)-i <= 3 && strings.Trim(s[i+1:], "0") == "" {
		s = s[:i]
	}
	groups := strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(",.'’", r) || unicode.IsSpace(r) })
	for i, group := range groups {
		if i > 0 && (len(group) != 3 || len(groups[0]) > 3) {
			return 0, false
		}
	}
	n, err := strconv.ParseUint(strings.Join(groups, ""), 10, 32)
	return xlog.OID(n), err == nil
}
