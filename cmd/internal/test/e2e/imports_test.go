package e2e

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const modulePath = "github.com/walsift/walsift/"

// publicPackages is the whole API, with the other public packages that each may
// import. The commands may import them all; the compiler keeps them out of what is
// internal to the libraries.
var publicPackages = map[string][]string{
	"xlog":          {},
	"xlog/rmgr":     {"xlog"},
	"xlog/page":     {"xlog", "xlog/rmgr"},
	"xlog/txn":      {"xlog", "xlog/rmgr"},
	"xlog/catalog":  {"xlog", "xlog/rmgr", "xlog/page", "xlog/txn"},
	"xlog/xloggen":  {"xlog", "xlog/rmgr", "xlog/page"},
	"xlog/xlogtest": {"xlog", "xlog/xloggen"},
	"reader":        {"xlog"},
	"reader/verify": {"xlog", "xlog/rmgr", "xlog/txn", "reader"},
	"reader/s3":     {"reader"},
	"reader/ring":   {"xlog", "xlog/rmgr", "reader"},
	"stats":         {"xlog", "xlog/rmgr", "xlog/txn"},
}

// soleImporters names the one package that may use an import, or those under it.
var soleImporters = map[string]string{
	"testing":                               "xlog/xlogtest",
	"github.com/jackc/pgx":                  "cmd/internal/capture",
	"github.com/olekukonko/tablewriter":     "cmd/internal/render",
	modulePath + "cmd/internal/test/pgtest": "cmd/internal/test/peerbench",
}

func TestImportsPointOneWay(t *testing.T) {
	found := map[string]bool{}
	for _, dir := range moduleDirs {
		check(t, filepath.WalkDir(filepath.Join(moduleRoot, dir), func(file string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
				return err
			}
			source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
			check(t, err)
			name := strings.TrimPrefix(filepath.ToSlash(file), moduleRoot+"/")
			pkg := path.Dir(name)
			if source.Name.Name == "main" && dir != "cmd" {
				return nil // a generator
			}
			found[pkg] = true
			for _, spec := range source.Imports {
				imported, err := strconv.Unquote(spec.Path.Value)
				check(t, err)
				if reason := forbiddenImport(pkg, imported); reason != "" {
					t.Errorf("%s imports %s: %s", name, imported, reason)
				}
			}
			return nil
		}))
	}
	for pkg := range found {
		if _, ok := publicPackages[pkg]; !ok && pkg != "cmd/walsift" && !strings.Contains(pkg, "/internal/") {
			t.Errorf("%s is a new public package", pkg)
		}
	}
	for pkg := range publicPackages {
		if !found[pkg] {
			t.Errorf("the public package %s is gone", pkg)
		}
	}
}

// forbiddenImport says why pkg may not import a path, or returns "".
func forbiddenImport(pkg, imported string) string {
	for prefix, sole := range soleImporters {
		if (imported == prefix || strings.HasPrefix(imported, prefix+"/")) && pkg != sole {
			return "only " + sole + " may"
		}
	}
	if imported == "C" {
		return "the program must build without cgo"
	}
	owner, _, _ := strings.Cut(pkg, "/internal/")
	if owner == "cmd" || pkg == "cmd/walsift" {
		return ""
	}
	ours, isOurs := strings.CutPrefix(imported, modulePath)
	ours, _, _ = strings.Cut(ours, "/internal/")
	host, _, _ := strings.Cut(imported, "/")
	switch {
	case isOurs && ours != owner && !slices.Contains(publicPackages[owner], ours):
		return "imports point from cmd through stats and reader to xlog"
	case !isOurs && owner == "xlog" && strings.Contains(host, "."):
		return "xlog uses the standard library only"
	case host == "log":
		return "libraries do not log"
	case owner == "stats" && (imported == "os" || imported == "io/fs"):
		return "stats knows no files"
	}
	return ""
}
