package rmgr

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/xlog"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/fields.md")

// keysOf lists a struct's JSON keys, and adds to objects the structs nested in it.
func keysOf(t reflect.Type, objects map[reflect.Type][]string) (keys []string) {
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("wal")
		key, option, _ := strings.Cut(tag, ",")
		if option == "inline" {
			keys = append(keys, keysOf(f.Type, objects)...)
		} else if tagged {
			value := f.Type
			if value.Kind() == reflect.Slice && option == "" {
				key, value = key+"[]", value.Elem()
			}
			key = "`" + key + "`"
			if keys = append(keys, key); len(nestedKeys(value, objects)) > 0 && !slices.Contains(objects[value], key) {
				objects[value] = append(objects[value], key)
			}
		}
	}
	return keys
}

func nestedKeys(t reflect.Type, objects map[reflect.Type][]string) []string {
	if t == reflect.TypeFor[xlog.TID]() {
		return []string{"`block`", "`offset`"}
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return keysOf(t, objects)
}

func (v versions) note() string {
	switch {
	case v == always:
		return ""
	case v.first == v.last:
		return fmt.Sprintf(" (%v)", v.first)
	case v.last == xlog.NewestVersion:
		return fmt.Sprintf(" (from %v)", v.first)
	}
	return fmt.Sprintf(" (%v to %v)", v.first, v.last)
}

func keyTables() string {
	var out strings.Builder
	objects := map[reflect.Type][]string{}
	out.WriteString("| Manager | Types | Keys |\n|---|---|---|\n")
	for id, m := range managers {
		var order []reflect.Type
		names := map[reflect.Type][]string{}
		for i, spec := range m.ops {
			if slices.ContainsFunc(m.ops[:i], func(earlier opSpec) bool { return earlier.name == spec.name }) {
				continue
			}
			for _, later := range m.ops[i:] { // A renumbered type has two rows.
				if later.name == spec.name {
					spec.versions.last = later.versions.last
				}
			}
			t := reflect.TypeOf(spec.payload()).Elem()
			if names[t] == nil {
				order = append(order, t)
			}
			names[t] = append(names[t], spec.name+spec.versions.note())
		}
		for _, t := range order {
			fmt.Fprintf(&out, "| %v | %s | %s |\n", xlog.RmgrID(id), strings.Join(names[t], ", "), strings.Join(keysOf(t, objects), " "))
		}
	}
	var rows []string
	for t, keys := range objects {
		rows = append(rows, fmt.Sprintf("| %s | %s |\n", strings.Join(keys, " "), strings.Join(nestedKeys(t, objects), " ")))
	}
	slices.Sort(rows)
	return out.String() + "\n## Nested objects\n\n| Under | Keys |\n|---|---|\n" + strings.Join(rows, "")
}

// The keys are a contract, so a change to one has to show in the manual.
func TestManualListsEveryKey(t *testing.T) {
	const path, heading = "../../docs/fields.md", "## Keys by record type\n\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), heading)
	if *update {
		if err := os.WriteFile(path, []byte(prose+heading+keyTables()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != keyTables() {
		t.Error("docs/fields.md is out of date: run go test ./xlog/rmgr -update")
	}
}
