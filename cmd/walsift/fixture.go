package main

import (
	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/fixture"
	"github.com/walsift/walsift/cmd/internal/render"
)

// This file has what gen and slice share: the directory, and the report on it.

func outFlag() cli.Flag {
	return &cli.StringFlag{Name: "out", Usage: "write into `DIR`, which must be new or empty"}
}

func outOf(c *cli.Context) (string, error) {
	if c.String("out") == "" {
		return "", cmdline.Errorf("--out is required: a new or empty directory")
	}
	return c.String("out"), nil
}

// fixtureFact is a line of the text report, and a column of the CSV.
type fixtureFact struct {
	label, key string
	value      render.Cell
}

// fixtureDocument is the report of gen and of slice.
func fixtureDocument(title string, json any, r fixture.Report, more ...fixtureFact) *render.Document {
	var facts render.Facts
	csv := &render.Table{Rows: make([][]render.Cell, 1)}
	for _, f := range append([]fixtureFact{
		{"First segment", "first_segment", render.Text(r.FirstSegment)},
		{"Last segment", "last_segment", render.Text(r.LastSegment)},
		{"Start", "start_lsn", render.LSN(r.Start)},
		{"End", "end_lsn", render.LSN(r.End)},
		{"Records", "records", render.Count(r.Records)},
	}, more...) {
		facts = append(facts, render.Fact{Label: f.label, Value: f.value})
		csv.Columns, csv.Rows[0] = append(csv.Columns, render.Column{Key: f.key}), append(csv.Rows[0], f.value)
	}
	return &render.Document{Title: title, Blocks: []render.Block{facts}, JSON: json, CSV: csv}
}
