package e2e

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const apiList = "testdata/api.txt"

// What is exported is kept for good. So a new name has to be added to the list on purpose,
// with -update, and not even that removes or changes a line.
func TestExportedAPIIsTheListedOne(t *testing.T) {
	text, err := os.ReadFile(apiList)
	check(t, err)
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	exported := exportedAPI(t)
	for _, line := range listed {
		if !slices.Contains(exported, line) {
			t.Errorf("this is gone, or has changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		check(t, os.WriteFile(apiList, []byte(strings.Join(exported, "\n")+"\n"), 0o644))
		return
	}
	for _, line := range exported {
		if !slices.Contains(listed, line) {
			t.Errorf("this is new; if it is meant to stay, run the test with -update: %s", line)
		}
	}
}

// exportedAPI returns a sorted line for each exported name, field and method.
func exportedAPI(t *testing.T) (lines []string) {
	noteSources()
	var paths []string
	for name := range maps.Keys(publicPackages) {
		paths = append(paths, modulePath+name)
	}
	out, err := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...).Output()
	check(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range paths {
		pkg, err := packages.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			for _, text := range describeObject(pkg.Scope().Lookup(name)) {
				lines = append(lines, strings.TrimPrefix(path, modulePath)+": "+text)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describeObject(object types.Object) (lines []string) {
	if !object.Exported() {
		return nil
	}
	qualify := func(other *types.Package) string {
		if other == object.Pkg() {
			return ""
		}
		return other.Name()
	}
	typeOf := func(t types.Type) string { return types.TypeString(t, qualify) }
	switch o := object.(type) {
	case *types.Const:
		if typeOf(o.Type()) == "Op" || o.Name() == "NewestVersion" { // whose numbers are documented to change
			return []string{"const " + o.Name() + " " + typeOf(o.Type())}
		}
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), typeOf(o.Type()), o.Val().ExactString())}
	case *types.Var:
		return []string{"var " + o.Name() + " " + typeOf(o.Type())}
	case *types.Func:
		return []string{"func " + o.Name() + describeSignature(o.Signature(), typeOf)}
	}

	named, name := object.Type(), object.Name()
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, "type "+typeOf(named)+" struct")
		for f := range underlying.Fields() {
			if f.Exported() {
				lines = append(lines, "field "+name+"."+f.Name()+" "+typeOf(f.Type()))
			}
		}
	case *types.Interface:
		// Adding a method breaks the caller's own implementations, so the count is listed.
		lines = append(lines, fmt.Sprintf("type %s interface of %d methods", name, underlying.NumMethods()))
	default:
		lines = append(lines, "type "+name+" "+typeOf(underlying))
	}
	if _, isStruct := named.Underlying().(*types.Struct); isStruct && types.Comparable(named) {
		lines = append(lines, "type "+name+" is comparable")
	}
	for receiver, t := range map[string]types.Type{name: named, "*" + name: types.NewPointer(named)} {
		for m := range types.NewMethodSet(t).Methods() {
			if m.Obj().Exported() && (t == named || types.NewMethodSet(named).Lookup(nil, m.Obj().Name()) == nil) {
				lines = append(lines, "method ("+receiver+") "+m.Obj().Name()+describeSignature(m.Obj().(*types.Func).Signature(), typeOf))
			}
		}
	}
	return lines
}

// describeSignature leaves out the names of parameters, which callers do not depend on.
func describeSignature(s *types.Signature, typeOf func(types.Type) string) string {
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, typeOf(v.Type()))
		}
		return strings.Join(parts, ", ")
	}
	text := ""
	for p := range s.TypeParams().TypeParams() {
		text += "[" + p.Obj().Name() + " " + typeOf(p.Constraint()) + "]"
	}
	if text += "(" + list(s.Params()); s.Variadic() {
		text += "..."
	}
	return strings.TrimSuffix(text+") ("+list(s.Results())+")", " ()")
}
