package undo

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // for the parts of a script that never change
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/rows"
)

var (
	//go:embed settings.sql
	settingsSQL string
	//go:embed opening.sql
	openingSQL string
	//go:embed closing.sql
	closingSQL string
)

// An INSERT ends at either limit. The server holds a whole statement in memory, many times over.
const (
	maxInsertRows  = 1000
	maxInsertBytes = 256 << 10
)

// Advice says how a script behaves. It follows the summary.
func (s *Script) Advice() []string {
	if !s.HasSteps() {
		return nil
	}
	conflicts := "If a row has been changed since, or its key used again, the script fails and changes nothing."
	if s.options.SkipConflicts {
		conflicts = "A row that has been changed since, or whose key has been used again, is skipped with a warning."
	}
	return []string{
		conflicts,
		"Run it with psql -f, as a superuser. It has worked only if psql's last line is COMMIT.",
		"It locks these tables against writers. Triggers and rules do not fire, unless they are ENABLE ALWAYS or ENABLE REPLICA.",
	}
}

// Write writes the script, with lines of comment at its head.
func (s *Script) Write(ctx context.Context, out io.Writer, header []string) error {
	if s.refused {
		return errors.New("the script is not whole")
	}
	tables := slices.DeleteFunc(s.sorted(), func(t *table) bool { return t.written() == 0 })
	w := &writer{Writer: bufio.NewWriterSize(out, 64<<10), script: s, quoter: quoter{encoding: "UTF8"}}
	if len(tables) > 0 {
		w.quoter = tables[0].quoter
	}
	for _, line := range header {
		w.print(strings.TrimSpace("-- "+w.comment(line)) + "\n")
	}
	w.print("\\set ON_ERROR_STOP on\n\\set ON_ERROR_ROLLBACK off\n\\set QUIET on\nBEGIN;\n")
	if len(tables) > 0 {
		w.opening(tables)
		err := s.spool.each(!s.options.Forwards, func(e entry) error {
			if w.entries++; w.entries%1024 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			return w.entry(e)
		})
		if err != nil {
			return err
		}
		w.endInsert()
		w.print("\n" + closingSQL)
	}
	w.print("\\set QUIET off\nCOMMIT;\n")
	return w.Flush()
}

// writer writes a script. Like its buffer, it keeps the first error for Flush.
type writer struct {
	*bufio.Writer
	quoter
	script  *Script
	entries int64

	// The INSERT that is being written.
	insertion, rows, size int
	keys                  []byte
}

func (w *writer) print(text string) { _, _ = w.WriteString(text) }

func (w *writer) opening(tables []*table) {
	// SQL_ASCII has the server take the bytes as they are, so it serves for an encoding that is not known.
	fmt.Fprintf(w, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;\nSET LOCAL client_encoding = '%s';\n%s\n", cmp.Or(w.encoding, "SQL_ASCII"), settingsSQL)
	var locks, values []string
	for _, t := range tables {
		columns := "NULL"
		if t.replaced > 0 {
			count := 0
			for _, c := range t.source.Latest.Columns {
				if !c.Dropped {
					count++
				}
			}
			columns = fmt.Sprint(count)
		}
		locks = append(locks, "ONLY "+t.name)
		values = append(values, fmt.Sprintf("(%d::bigint, %s, %s::int)", t.id.oid, w.regclass(t.source.Latest.Name), columns))
	}
	fmt.Fprintf(w, "LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE;\n", strings.Join(locks, ",\n  "))
	fmt.Fprintf(w, "CREATE TEMPORARY TABLE walsift_options ON COMMIT DROP AS SELECT %t AS skip_conflicts;\n", w.script.options.SkipConflicts)
	fmt.Fprintf(w, "CREATE TEMPORARY TABLE walsift_tables (id, relation, known_columns) ON COMMIT DROP AS VALUES\n  %s;\n", strings.Join(values, ",\n  "))
	w.print(openingSQL)
	if w.script.options.SkipConflicts {
		w.print("CREATE INDEX ON pg_temp.walsift_conflicts USING hash (key) WHERE key <> '';\n")
		for _, t := range tables {
			if t.steps[rows.Insert] > 0 {
				fmt.Fprintf(w, onConflictSQL, t.id.oid)
			}
		}
	}
	w.print("\n")
}

// onConflictSQL sets a psql variable to the clause that skips as many of a table's used
// keys as can be. ON CONFLICT refuses to consider a deferrable constraint.
const onConflictSQL = `SELECT CASE WHEN bool_or(condeferrable) IS NOT TRUE THEN 'ON CONFLICT DO NOTHING'
  ELSE pg_catalog.concat(min(pg_catalog.format('ON CONFLICT ON CONSTRAINT %%I DO NOTHING', conname)) FILTER (WHERE contype = 'p' AND NOT condeferrable)) END AS walsift_skip_%[1]d
  FROM pg_constraint JOIN pg_temp.walsift_tables ON conrelid = relation WHERE id = %[1]d AND contype IN ('p', 'u', 'x') \gset
`

func (w *writer) entry(e entry) error {
	if e.insertion != w.insertion || w.rows >= maxInsertRows || w.size >= maxInsertBytes {
		w.endInsert()
	}
	if e.insertion != 0 {
		insert := &w.script.insertions[e.insertion-1]
		if w.rows == 0 {
			if w.script.options.SkipConflicts {
				w.print("WITH hit AS (")
			}
			w.print(insert.head)
		} else {
			w.print(",")
			w.keys = append(w.keys, ", "...)
		}
		w.insertion, w.rows, w.size = e.insertion, w.rows+1, w.size+len(e.sql)
		w.keys = append(w.keys, e.key...)
		if insert.bare {
			w.rows, e.sql = maxInsertRows, []byte("DEFAULT VALUES")
		}
		w.print("\n  ")
	}
	_, err := w.Write(e.sql)
	return err
}

func (w *writer) endInsert() {
	if w.rows == 0 {
		return
	}
	if insert := &w.script.insertions[w.insertion-1]; w.script.options.SkipConflicts {
		fmt.Fprintf(w, "\n  :walsift_skip_%[1]d RETURNING %[2]s COLLATE \"C\" AS key)\n  INSERT INTO pg_temp.walsift_conflicts SELECT %[1]d, 'insert', key, 0 "+
			"FROM (SELECT pg_catalog.unnest(ARRAY[%[3]s]) EXCEPT ALL SELECT key FROM hit) AS skipped (key)", insert.table.oid, insert.key, w.keys)
	}
	w.print(";\n")
	w.insertion, w.rows, w.size, w.keys = 0, 0, 0, w.keys[:0]
}
