package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// An engine skips the pages and row groups whose bounds rule out a filter, so a
// false bound silently loses rows.
func TestParquetBoundsAreTrueOrAbsent(t *testing.T) {
	a := open(t, xlogtest.New(t, xloggen.Options{}, oddTables, awkwardRows, xloggen.Commits(20000), oddTables))
	for _, perBlock := range []bool{false, true} {
		for _, groupSize := range []int{0, 100 << 10} {
			t.Run(fmt.Sprintf("per block %v, groups of %d", perBlock, groupSize), func(t *testing.T) {
				checkBounds(t, written(t, a, 2, Options{Format: Parquet, PerBlock: perBlock, groupSize: groupSize, With: allExtras, Names: namesOf(t, a)}))
			})
		}
	}
}

func checkBounds(t *testing.T, data []byte) {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	for g, group := range file.RowGroups() {
		for i, chunk := range group.ColumnChunks() {
			path := file.Schema().Columns()[i]
			long := path[0] == "description" || path[0] == "fields"
			if err := checkChunk(chunk.(*parquet.FileColumnChunk), !long); err != nil {
				t.Fatalf("row group %d of %d, column %v: %v", g, len(file.RowGroups()), path, err)
			}
		}
	}
}

// checkChunk compares a column's statistics and its page index with its values.
func checkChunk(chunk *parquet.FileColumnChunk, needsIndex bool) error {
	pages, err := pageValues(chunk)
	if err != nil {
		return err
	}
	kind, all := chunk.Type(), slices.Concat(pages...)
	low, high, bounded := chunk.Bounds()
	if err := checkValues(kind, all, chunk.NullCount(), bounded, low, high); err != nil {
		return fmt.Errorf("statistics: %w", err)
	}

	if err := checkPlaces(chunk, pages); err != nil {
		return err
	}
	index, err := chunk.ColumnIndex()
	switch {
	case errors.Is(err, parquet.ErrMissingColumnIndex) && !needsIndex:
		return nil
	case err != nil:
		return err
	case index.NumPages() != len(pages):
		return fmt.Errorf("the index has %d of %d pages", index.NumPages(), len(pages))
	}
	var lows, highs []parquet.Value
	for i, values := range pages {
		if err := checkValues(kind, values, index.NullCount(i), true, index.MinValue(i), index.MaxValue(i)); err != nil {
			return fmt.Errorf("page %d: %w", i, err)
		}
		if onlyNulls := index.NullCount(i) == int64(len(values)); index.NullPage(i) != onlyNulls {
			return fmt.Errorf("page %d has only nulls: %v, and the index says otherwise", i, onlyNulls)
		} else if !onlyNulls {
			lows, highs = append(lows, index.MinValue(i)), append(highs, index.MaxValue(i))
		}
	}
	if index.IsDescending() {
		slices.Reverse(lows)
		slices.Reverse(highs)
	}
	sorted := slices.IsSortedFunc(lows, kind.Compare) && slices.IsSortedFunc(highs, kind.Compare)
	if (index.IsAscending() || index.IsDescending()) && !sorted {
		return errors.New("the pages' bounds are not in the order that the index claims")
	}
	return nil
}

// checkPlaces compares the rows at which the index says that pages begin, by which an engine skips
// the pages of other columns.
func checkPlaces(chunk *parquet.FileColumnChunk, pages [][]parquet.Value) error {
	places, err := chunk.OffsetIndex()
	if err != nil || places.NumPages() != len(pages) {
		return errors.Join(errors.New("the index lacks the places of the pages"), err)
	}
	var rows int64
	for i, values := range pages {
		if places.FirstRowIndex(i) != rows {
			return fmt.Errorf("page %d begins at row %d, and the index says %d", i, rows, places.FirstRowIndex(i))
		}
		for _, v := range values {
			rows += int64(1 - v.RepetitionLevel())
		}
	}
	return nil
}

func checkValues(kind parquet.Type, values []parquet.Value, nulls int64, bounded bool, low, high parquet.Value) error {
	for _, v := range values {
		if v.IsNull() {
			nulls--
		} else if bounded && (kind.Compare(v, low) < 0 || kind.Compare(v, high) > 0) {
			return fmt.Errorf("%.60q is not from %.60q to %.60q", v.String(), low.String(), high.String())
		}
	}
	if nulls != 0 {
		return fmt.Errorf("the count of nulls is off by %d", nulls)
	}
	return nil
}

func pageValues(chunk parquet.ColumnChunk) (all [][]parquet.Value, _ error) {
	pages := chunk.Pages()
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		values := make([]parquet.Value, page.NumValues())
		if n, err := page.Values().ReadValues(values); n != len(values) {
			return nil, errors.Join(fmt.Errorf("read %d of %d values", n, len(values)), err)
		}
		all = append(all, values) // the page is never released, so they stay good
	}
}
