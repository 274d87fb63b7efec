package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// A codeBlock is a fenced block of the README or of a page in docs.
type codeBlock struct {
	page     string
	line     int
	language string
	text     string
}

func (b codeBlock) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

func manualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(moduleRoot + "/docs/*.md")
	check(t, err)
	pages := map[string]string{}
	for _, file := range append(paths, moduleRoot+"/README.md") {
		text, err := os.ReadFile(file)
		check(t, err)
		pages[strings.TrimPrefix(filepath.ToSlash(file), moduleRoot+"/")] = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	return pages
}

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func codeBlocks(t *testing.T) (blocks []codeBlock) {
	t.Helper()
	pages := manualPages(t)
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		text := pages[name]
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			indent, body := text[at[2]:at[3]], text[at[6]:at[7]]
			body = strings.ReplaceAll("\n"+body, "\n"+indent, "\n")[1:]
			blocks = append(blocks, codeBlock{name, 1 + strings.Count(text[:at[0]], "\n"), text[at[4]:at[5]], body})
		}
	}
	return blocks
}

// shownAs reports whether output is what the manual shows. As cli.md says, a line of "..."
// stands for any number of lines.
func shownAs(output, shown string) bool {
	pattern := ""
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(output)
}

// The console examples of a page run in order, in a directory of their own that has testdata.
func TestManualConsoleExamples(t *testing.T) {
	bash := pgtest.Program(t, "bash")
	data, err := filepath.Abs(testdata)
	check(t, err)
	noteSources()
	dirs := map[string]string{}
	for _, b := range codeBlocks(t) {
		if b.language != "console" {
			continue
		}
		if dirs[b.page] == "" {
			dirs[b.page] = t.TempDir()
			check(t, os.Symlink(data, filepath.Join(dirs[b.page], "testdata")))
		}
		t.Run(b.String(), func(t *testing.T) {
			for _, example := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				command, shown := splitExample(strings.TrimSuffix(example, "\n") + "\n")
				cmd := pgtest.Command(bash, "-c", "exec 2>&1; "+command)
				cmd.Dir, cmd.Env = dirs[b.page], append(cmd.Env, "PATH="+searchPathFor(t, command))
				if output := pgtest.Run(t, cmd).Stdout; !shownAs(output, shown) {
					t.Errorf("$ %s\nprints:\n%.3000s\nThe manual shows:\n%s", command, output, shown)
				}
			}
		})
	}
	if len(dirs) < 10 {
		t.Errorf("only %d pages have examples", len(dirs))
	}
}

// splitExample separates a command from its output. The command goes on while a quote is open.
func splitExample(example string) (command, output string) {
	for line := range strings.Lines(example) {
		if command += line; strings.Count(command, `"`)%2 == 0 {
			break
		}
	}
	return strings.TrimSpace(command), example[len(command):]
}

// searchPathFor returns a PATH with walsift, and skips the test if another program is missing.
func searchPathFor(t *testing.T, command string) string {
	t.Helper()
	dirs := []string{filepath.Dir(binary), os.Getenv("PATH")}
	for _, word := range strings.Fields(command) {
		switch word {
		case "jq", "duckdb", "zstd":
			if !strings.Contains(command, "--compress "+word) {
				pgtest.Program(t, word)
			}
		case "pg_waldump": // the real one, and not our link
			dirs = slices.Insert(dirs, 0, pgtest.Find(t, "18").Bin)
		}
	}
	return strings.Join(dirs, string(os.PathListSeparator))
}

// The Go examples are built as a program of another module. Those that are followed by a
// text block are run too, and must print it.
func TestManualGoExamples(t *testing.T) {
	noteSources()
	var functions, calls, want string
	blocks := codeBlocks(t)
	for i, b := range blocks {
		switch {
		case b.language != "go":
		case strings.HasPrefix(b.text, "func "):
			functions += b.text
		default:
			functions += fmt.Sprintf("func example%d(ctx context.Context, wal *reader.Archive) error {\n{\n%s}\nreturn nil\n}\n", i, b.text)
			if i+1 < len(blocks) && blocks[i+1].language == "text" {
				calls += fmt.Sprintf("fmt.Println(%q)\nif err := example%d(context.Background(), wal); err != nil {\npanic(err)\n}\n", b, i)
				want += b.String() + "\n" + blocks[i+1].text
			}
		}
	}
	source := "package main\nimport (\n\"context\"\n\"fmt\"\n\"os\"\n\"testing\"\n\"time\"\n"
	for name := range publicPackages {
		if strings.Contains(functions, path.Base(name)+".") {
			source += fmt.Sprintf("%q\n", modulePath+name)
		}
	}
	source += ")\n" + functions + "func myReader(string) []xlog.LSN { return nil }\n" +
		"func main() {\nwal, _ := reader.Open(\"testdata/incident-18\", reader.Options{})\n" + calls + "}\n"

	root, err := filepath.Abs(moduleRoot)
	check(t, err)
	dir, module := t.TempDir(), strings.TrimSuffix(modulePath, "/")
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		check(t, err)
		if name == "go.mod" { // the same requirements, and this module too
			text = fmt.Appendf([]byte(strings.Replace(string(text), module, "example.com/reader", 1)), "require %s v0.0.0\nreplace %[1]s => %q\n", module, root)
		}
		check(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o644))
	build := exec.Command("go", "build", "-o", "examples.exe", ".")
	build.Dir = dir
	pgtest.Run(t, build).OK(t)

	run := pgtest.Command(filepath.Join(dir, "examples.exe"))
	run.Dir = root
	if got := pgtest.Run(t, run).OK(t); got != want || strings.Count(want, "\n") < 14 {
		t.Errorf("the examples print:\n%s\nThe manual shows:\n%s", got, want)
	}
}

var (
	link    = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug = regexp.MustCompile(`[^\w -]`)
)

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages := manualPages(t)
	for name, text := range pages {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target, found := text, true
			if m[1] != "" {
				file := path.Join(path.Dir(name), m[1])
				_, err := os.Stat(filepath.Join(moduleRoot, file))
				target, found = pages[file], err == nil
			}
			isAnchor := func(h []string) bool {
				return strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}
			if !found || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(target, -1), isAnchor) {
				t.Errorf("%s links to %s, which does not exist", name, m[0][1:])
			}
		}
	}
}
