package capture

import (
	"encoding/json"
	"fmt"
)

// selectRows runs a query and decodes its rows, whose columns are named for the fields
// of T. Going through JSON lets the server do the quoting, and shows a null as such.
func selectRows[T any](s *session, sql string) ([]T, error) {
	rows, err := s.query(`SELECT to_json(r) FROM (` + sql + `) r`)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(rows))
	for i, row := range rows {
		if len(row) != 1 {
			return nil, fmt.Errorf("the server answered with %d columns in place of one", len(row))
		}
		if err := json.Unmarshal(row[0], &values[i]); err != nil {
			return nil, fmt.Errorf("the server's answer makes no sense: %w", err)
		}
	}
	return values, nil
}

// selectRow is selectRows for a query that gives one row.
func selectRow[T any](s *session, sql string) (value T, err error) {
	values, err := selectRows[T](s, sql)
	if err != nil {
		return value, err
	}
	if len(values) != 1 {
		return value, fmt.Errorf("the server answered with %d rows in place of one", len(values))
	}
	return values[0], nil
}
