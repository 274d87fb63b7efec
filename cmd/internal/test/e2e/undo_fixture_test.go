package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
)

func TestUndoFixture(t *testing.T) {
	t.Parallel()
	schema := filepath.Join(shopFixture, "shop.schema")
	changes := shopChanges(t, string(contentsOf(t, filepath.Join(shopFixture, "changes.jsonl"))))
	accident := changes[len(changes)-2].XID
	undo := func(flags string, more ...string) pgtest.Result {
		return walsift(t, slices.Concat([]string{"undo", shopFixture}, strings.Fields(strings.ReplaceAll(flags, "XID", fmt.Sprint(accident))), more)...)
	}

	// The rows that the server's trigger saw go are inserted, the last first.
	var want []string
	for _, c := range slices.Backward(changes) {
		var values []string
		for _, column := range []string{"id", "customer", "total", "status", "placed", "note"} {
			switch value := c.Old[column]; {
			case value == nil:
				values = append(values, "NULL")
			case strings.Contains(*value, "\n"):
				values = append(values, "E"+sqlLiteral(strings.ReplaceAll(*value, "\n", `\n`)))
			default:
				values = append(values, sqlLiteral(*value))
			}
		}
		if c.XID == accident {
			want = append(want, "  ("+strings.Join(values, ", ")+")")
		}
	}
	whole := undo("--xid XID --schema", schema)
	_, inserted, _ := strings.Cut(whole.OK(t), `INSERT INTO "public"."orders" ("id", "customer", "total", "status", "placed", "note") OVERRIDING SYSTEM VALUE VALUES`+"\n")
	inserted, _, _ = strings.Cut(inserted, ";\n")
	sameText(t, "the rows", inserted, strings.Join(want, ",\n"))
	header, body, _ := strings.Cut(whole.Stdout, "\\set ON_ERROR_STOP on\n")
	sameText(t, "the header", header, strings.ReplaceAll(whole.Stderr, "walsift: note: ", "-- "))
	if !strings.Contains(header, "public.orders: insert 360 rows.") || !strings.HasSuffix(body, "\nCOMMIT;\n") || strings.Count(body, "COMMIT;") != 1 {
		t.Errorf("the script is\n%s", whole.Stdout)
	}

	output := filepath.Join(t.TempDir(), "undo.sql")
	if r := undo("--xid XID --output", output); r.Exit != 3 {
		t.Errorf("with no schema, the exit status is %d", r.Exit)
	}
	undo("--xid XID --schema", schema, "--output", output).OK(t) // the refusal left no file
	sameText(t, "--output", string(contentsOf(t, output)), whole.Stdout)

	all := shopChanges(t, walsift(t, "rows", shopFixture, "--schema", schema, "--format", "jsonl", "--xid", fmt.Sprint(accident)).OK(t))
	for flags, c := range map[string]struct {
		exit int
		says string
	}{
		"":                                 {2, "--xid or --since"},
		"--xid 5":                          {2, "nothing to undo"},
		"--xid XID --table customers":      {2, "nothing to undo"},
		"--xid XID --table nothing":        {2, "no such table"},
		"--xid XID,5":                      {3, "no commit of transaction 5"},
		"--xid XID --start " + all[0].LSN:  {3, "(no_page)"},
		"--xid XID --start " + all[99].LSN: {3, "may have changed rows before"},
		"--xid XID --end FF/0":             {1, "stops before --end"},
		// None of its changes is in this WAL, but its commit is.
		"--xid XID --start " + all[0].CommitLSN: {3, "may have changed rows before"},
	} {
		if r := undo(flags, "--schema", schema); r.Exit != c.exit || r.Stdout != "" || !strings.Contains(r.Stderr, c.says) {
			t.Errorf("%s: exit status %d, %d bytes, and %s", flags, r.Exit, len(r.Stdout), r.Stderr)
		}
		if c.exit == 2 {
			continue
		}
		r := undo(flags, "--schema", schema, "--partial")
		if r.Exit != c.exit || !strings.HasPrefix(r.Stdout, "-- THIS SCRIPT IS PARTIAL.") || !strings.Contains(r.Stdout, "-- Not covered: ") {
			t.Errorf("%s --partial: exit status %d, and %.300s", flags, r.Exit, r.Stdout)
		}
		for _, row := range regexp.MustCompile(`(?m)^  \('.*\)`).FindAllString(r.Stdout, -1) {
			if !slices.Contains(want, row) {
				t.Errorf("%s --partial: no row was %s", flags, row)
			}
		}
	}
}

// Damage anywhere may hide a change, or the DDL that followed.
func TestUndoRefusesDamagedWAL(t *testing.T) {
	t.Parallel()
	schema := filepath.Join(shopFixture, "shop.schema")
	changes := shopChanges(t, walsift(t, "rows", shopFixture, "--schema", schema, "--format", "jsonl").OK(t))
	at, err := xlog.ParseLSN(changes[len(changes)-100].LSN)
	check(t, err)
	names, err := filepath.Glob(shopFixture + "/*.zst")
	check(t, err)
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	segment, err := decoder.DecodeAll(contentsOf(t, names[0]), nil)
	check(t, err)
	segment[int(at)%len(segment)+4] ^= 1
	damaged := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(names[0]), ".zst"))
	check(t, os.WriteFile(damaged, segment, 0o600))

	args := []string{"undo", damaged, "--schema", schema, "--xid", fmt.Sprint(changes[0].XID)}
	if r := walsift(t, args...); r.Exit != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "no SQL was printed") {
		t.Errorf("undo: %+v", r)
	}
	if r := walsift(t, append(args, "--partial")...); r.Exit != 1 || !strings.Contains(r.Stdout, "-- Not covered: some of the WAL could not be read.") {
		t.Errorf("undo --partial: %+v", r)
	}
}

func TestUndoCommandOfFindRuns(t *testing.T) {
	t.Parallel()
	sh := pgtest.Program(t, "sh")
	source, err := filepath.Abs(testdata + "/incident-18")
	check(t, err)
	odd := filepath.Join(t.TempDir(), `it's $(a) "wal"`)
	check(t, os.Symlink(source, odd))
	text := walsift(t, "find", odd, "--timeline", "1", "--min-rows", "2000", "--since", "2020-01-01", "-j2").OK(t)
	commands := regexp.MustCompile(`(?m)^ +(walsift undo .*)$`).FindAllStringSubmatch(text, -1)
	if len(commands) != 1 {
		t.Fatalf("find prints\n%s", text)
	}
	words := pgtest.Run(t, pgtest.Command(sh, "-c", `printf '%s\n' `+commands[0][1])).OK(t)
	sameText(t, "the command", words, strings.Join([]string{"walsift", "undo", odd, "--xid", "889", "--timeline", "1", ""}, "\n"))
}
