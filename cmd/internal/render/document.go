// Package render prints reports. A command describes its report once, as a
// [Document], and [Write] turns that into text, JSON, CSV or an HTML page.
//
// Any string in a document may come from WAL: each format escapes it.
package render

import (
	"bufio"
	"fmt"
	"io"

	"github.com/walsift/walsift/xlog"
)

// Format is a value of --format that every report takes.
type Format string

// The formats of a report.
const (
	FormatText Format = "text"
	FormatJSON Format = "json"
	FormatCSV  Format = "csv"
	FormatHTML Format = "html"
)

// Document is one report.
type Document struct {
	Title  string  // heads the HTML page; text leaves it out
	Blocks []Block // what text and HTML show, in order
	JSON   any     // what JSON shows, through encoding/json
	CSV    *Table  // what CSV shows; if nil, the first table in Blocks

	// Source stands under the title of the HTML page, and says what the report was
	// made from. The program fills it in for every command.
	Source Facts
	// Period is the WAL that Source is to name. A command sets it only if that is not
	// what its last scan of the input read.
	Period Period
}

// Period is a stretch of WAL.
type Period struct {
	Start, End xlog.LSN      // a zero Start is that of the input
	Timeline   xlog.Timeline // whose history leads through it; zero for the input's own route
}

// Add appends blocks to the document.
func (d *Document) Add(blocks ...Block) { d.Blocks = append(d.Blocks, blocks...) }

// Say appends a paragraph. A [Cell] prints as it does in a table.
func (d *Document) Say(format string, args ...any) {
	d.Add(Paragraph(fmt.Sprintf(format, args...)))
}

// Block is a part of a document: [Heading], [Paragraph], [Note], [Code],
// [Facts], *[Table] or *[Chart].
type Block interface {
	text(*textWriter)
	html(*htmlWriter)
}

// Heading opens a section.
type Heading string

// Paragraph is prose. A terminal wraps it; elsewhere it stays on one line.
type Paragraph string

// Note is a paragraph of lesser weight, such as an assumption or a caveat.
type Note string

// Code is lines to be copied as they stand, and so never wrapped.
type Code []string

// Facts is a list of labelled values.
type Facts []Fact

// Fact is one labelled value.
type Fact struct {
	Label string
	Value Cell
}

// Write prints the document. The terminal describes w, and is zero for a file
// or a pipe.
func Write(w io.Writer, f Format, d *Document, t Terminal) error {
	if f == FormatJSON {
		return WriteJSON(w, d.JSON)
	}
	out := bufio.NewWriterSize(w, 64<<10) // keeps its first error for Flush
	var err error
	switch f {
	case FormatText:
		err = writeText(out, d, t)
	case FormatCSV:
		writeCSV(out, d.csvTable(), t)
	case FormatHTML:
		writeHTML(out, d)
	default:
		err = fmt.Errorf("unknown format %q", f)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func (d *Document) csvTable() *Table {
	if d.CSV != nil {
		return d.CSV
	}
	for _, b := range d.Blocks {
		if t, ok := b.(*Table); ok {
			return t
		}
	}
	return &Table{}
}
