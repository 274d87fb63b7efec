package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

func sliceLSN(t *testing.T, s string) xlog.LSN {
	t.Helper()
	lsn, err := xlog.ParseLSN(s)
	check(t, err)
	return lsn
}

// sliceEquals requires that pg_waldump prints want from a slice, given only the
// names of its files.
func sliceEquals(t *testing.T, pg pgtest.Install, dir string, start, end xlog.LSN, want string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	defer os.RemoveAll(out)
	args := []string{"slice", dir, "-s", start.String(), "-e", end.String(), "--out", out}
	if want == "" {
		if r := walsift(t, args...); r.Exit != 2 || !strings.Contains(r.Stderr, "no whole record") {
			t.Errorf("%v to %v holds no record, but slice exits with %d: %s", start, end, r.Exit, r.Stderr)
		}
		return
	}
	r := walsiftJSON[fixtureReport](t, 0, args...)
	r.dir = out
	what := fmt.Sprintf("the slice from %v to %v", start, end)
	sameText(t, what, fixtureDump(t, pg, r.span()...), want)
	sameText(t, "walsift dump of "+what, walsift(t, "dump", out).OK(t), want)
	if n := strings.Count("\n"+want, "\nrmgr: "); n != r.Records {
		t.Errorf("%s reports %d records, and has %d", what, r.Records, n)
	}
}

func TestSliceEqualsPgWaldumpOnRandomRanges(t *testing.T) {
	for _, name := range liveCases(t,
		"all-13", "all-14", "all-15", "all-16", "all-17", "all-18", "bigrecord-18", "overwrite-13", "overwrite-18", "cross4gb-18",
		"all-19", "overwrite-19",
	) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pg := pgtest.Find(t, strconv.Itoa(captured(t, name).Major))
			c := unpacked(t, name)
			first, last := sliceLSN(t, c.StartLSN), sliceLSN(t, c.EndLSN)
			random := rand.New(rand.NewPCG(uint64(first), 1))
			for i := range 8 {
				start, end := first, last
				if i > 0 {
					start += xlog.LSN(random.Uint64N(uint64(last - first)))
					end = min(last, start+xlog.LSN(random.Uint64N(1<<(9+2*i))))
				}
				want := pg.Waldump(t, "-p", c.Dir, "-s", start.String(), "-e", end.String()).Stdout
				if strings.HasPrefix(want, "first record is after") { // on stderr from 17
					_, want, _ = strings.Cut(want, "\n")
				}
				sliceEquals(t, pg, c.Dir, start, end, want)
			}
		})
	}
}

// Each slice starts or ends with a record that is next to an oddity.
func TestSliceAtAwkwardPlaces(t *testing.T) {
	nearHeaders := xloggen.Case{Name: "near-headers", Step: func(g *xloggen.Generator) {
		for _, offset := range []xlog.LSN{0x2018, 0x4020, 0x6028, 0xFFFF8, 0x200028, 0x300030} {
			g.PadTo(0x1000000 + offset)
			g.Commit()
		}
	}}
	for _, v := range []xlog.Version{xlog.OldestVersion, slices.Max(liveVersions())} {
		for _, c := range append(xloggen.Cases(), nearHeaders) {
			t.Run(v.String()+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				pg := pgtest.Find(t, v.String())
				wal := xlogtest.New(t, xloggen.Options{Version: v}, c.Step)
				dir, records := wal.Dir(t), wal.Records
				// That these are pg_waldump's lines is another test's business.
				lines := strings.SplitAfter(walsift(t, "dump", dir).OK(t), "\n")
				cut := func(i, j int) {
					i, j = max(i, 0), min(j, len(records)-1)
					if i <= j {
						sliceEquals(t, pg, dir, records[i].LSN, records[j].End, strings.Join(lines[i:j+1], ""))
					}
				}
				cut(0, len(records))
				for i, r := range records {
					if r.Rmgr == xlog.RmgrXLOG || len(r.Raw) > wal.Format.PageSize {
						cut(i-1, i)
						cut(i, i+1)
						cut(i+1, i+1)
					}
				}
			})
		}
	}
}

func TestSliceAcrossARealPromotion(t *testing.T) {
	pg := pgtest.Find(t, "18")
	for _, name := range []string{"promotion-18", "diverged-18"} {
		c := captured(t, name)
		sliceEquals(t, pg, c.Dir, sliceLSN(t, c.StartLSN), sliceLSN(t, c.EndLSN), walsift(t, "dump", c.Dir).OK(t))
	}
}

func TestSliceIsUnpackedByTheUsualTools(t *testing.T) {
	c := captured(t, "all-18")
	start := sliceLSN(t, c.StartLSN) + 0x2A0000
	args := []string{"slice", c.Dir, "-s", start.String(), "-e", (start + 2000).String()}
	plain := fixtureOf(t, args...)
	want, err := os.ReadFile(plain.span()[0])
	check(t, err)
	for method, program := range map[string]func(*testing.T) string{
		"zstd": func(t *testing.T) string { return pgtest.Program(t, "zstd") },
		"gzip": func(t *testing.T) string { return pgtest.Program(t, "gzip") },
		"lz4":  func(t *testing.T) string { return pgtest.Program(t, "lz4") },
	} {
		t.Run(method, func(t *testing.T) {
			r := fixtureOf(t, append(slices.Clip(args), "--compress", method)...)
			files, _ := filepath.Glob(filepath.Join(r.dir, r.First+".*"))
			if len(files) != 1 {
				t.Fatalf("the slice has the files %v", files)
			}
			if got := pgtest.Run(t, pgtest.Command(program(t), "-dc", files[0])).OK(t); got != string(want) {
				t.Error("it does not unpack to the plain slice")
			}
			if info, err := os.Stat(files[0]); err != nil || info.Size() > 8<<10 {
				t.Errorf("it should be a few kB: %v, %v", info.Size(), err)
			}
		})
	}
}

// sliceNames matches what descriptions show of users' names and messages.
var sliceNames = regexp.MustCompile(`(?s)(RESTORE_POINT |PREPARE gid |MESSAGE |Tablespace .{0,120}CREATE ).*`)

func TestSliceScrubKeepsStatisticsAndDescriptions(t *testing.T) {
	for _, major := range pgtest.Majors {
		t.Run(major, func(t *testing.T) {
			t.Parallel()
			pg := pgtest.Find(t, major)
			c := unpacked(t, "all-"+major)
			r := fixtureOf(t, "slice", c.Dir, "--scrub")
			dump := func(span []string, args ...string) string { return fixtureDump(t, pg, append(args, span...)...) }
			sameText(t, "the statistics", dump(r.span(), "--stats=record"), dump(c.span(), "--stats=record"))

			got := dump(r.span(), "-b")
			sameText(t, "walsift dump", walsift(t, "dump", "-b", r.dir).OK(t), got)
			withoutNames := func(text string) string {
				records := strings.Split(text, "\nrmgr: ")
				for i := range records {
					if !strings.HasPrefix(records[i], "Heap") && !strings.HasPrefix(records[i], "Btree") {
						records[i] = sliceNames.ReplaceAllString(records[i], "$1")
					}
				}
				return strings.Join(records, "\n")
			}
			sameText(t, "the descriptions", withoutNames(got), withoutNames(dump(c.span(), "-b")))
		})
	}
}

// sliceMarkers puts Zq7 and a word wherever a user's data can reach WAL. The
// indexes are on expressions, so that each one's marker is in no table.
const sliceMarkers = `
CREATE EXTENSION btree_gist;
CREATE EXTENSION bloom;
CREATE TABLE "Zq7catalog" (n int PRIMARY KEY, t text, big text);
ALTER TABLE "Zq7catalog" RENAME TO m;
ALTER TABLE m ALTER big SET STORAGE external, REPLICA IDENTITY FULL;
CREATE FUNCTION mark(word text, n int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN 'Zq7' || word || n; END $$;
CREATE INDEX ON m USING btree (mark('btree', n));
CREATE INDEX ON m USING hash (mark('hash', n % 2));
CREATE INDEX ON m USING gist (mark('gist', n));
CREATE INDEX ON m USING spgist (mark('spgist', n));
CREATE INDEX ON m USING gin ((ARRAY[mark('gin', n)])) WITH (fastupdate = off);
CREATE INDEX ON m USING gin ((ARRAY[mark('pending', n)]));
CREATE INDEX ON m USING brin (mark('brin', n));
CREATE INDEX ON m USING bloom (t);
INSERT INTO m SELECT i, mark('heap', i) FROM generate_series(1, 1500) i;
INSERT INTO m VALUES (0, '', repeat(mark('toast', 0), 2000));
COPY m (n, t) FROM stdin;
-1	Zq7copy
-2	Zq7copy
\.
UPDATE m SET t = mark('update', n) WHERE n % 10 = 1;
DELETE FROM m WHERE n % 3 = 0;
VACUUM m;
REINDEX TABLE m;
SELECT pg_logical_emit_message(true, mark('prefix', 1), mark('message', 1));
SELECT pg_logical_emit_message(false, mark('prefix', 2), repeat(mark('message', 2), 3000));
SELECT pg_create_restore_point(mark('point', 1));
BEGIN;
INSERT INTO m VALUES (-3);
PREPARE TRANSACTION 'Zq7gid';
COMMIT PREPARED 'Zq7gid';
`

// sliceImages logs, with one compression, pages whose contents are not otherwise
// in WAL: building an index writes only images.
const sliceImages = `
SET wal_compression = %[1]s;
CREATE TABLE "%[1]s" AS SELECT i FROM generate_series(1, 2000) i;
CREATE INDEX ON "%[1]s" ((mark('%[1]s', i) || repeat(left(md5(i::text), 4), i / 100)));
`

func TestSliceScrubLeavesNoMarker(t *testing.T) {
	for release, methods := range map[string][]string{
		"13": {"on"}, "14": {"on"}, "15-debian": {"pglz", "lz4", "zstd"}, "16": {"pglz"},
		"17": {"pglz", "lz4", "zstd"}, "18": {"pglz", "lz4", "zstd"},
	} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			s := pgtest.Start(t, release, "wal_level = logical", "max_prepared_transactions = 1")
			start, script := s.LSN(), sliceMarkers
			for _, method := range methods {
				script += fmt.Sprintf(sliceImages, method)
			}
			path := filepath.Join(t.TempDir(), "markers.sql")
			check(t, os.WriteFile(path, []byte(script), 0o644))
			s.Script(path)
			hash, err := strconv.Atoi(s.SQL("SELECT hashtext(mark('hash', 1))"))
			check(t, err)
			end := s.LSN()
			s.Switch()

			// restored returns a slice's files, and the pages that its images restore to.
			restored := func(args ...string) (files, pages []byte) {
				r := fixtureOf(t, append([]string{"slice", s.WAL, "-s", start, "-e", end}, args...)...)
				dir := filepath.Join(t.TempDir(), "pages")
				if args := append([]string{"-q", "--save-fullpage", dir}, r.span()...); s.Major >= 16 {
					fixtureDump(t, s.Install, args...)
				} else {
					walsift(t, append([]string{"dump"}, args...)...).OK(t)
				}
				return sliceBytes(t, r.dir), sliceBytes(t, dir)
			}
			files, pages := restored()
			markers := [][]byte{{byte(hash), byte(hash >> 8), byte(hash >> 16), byte(hash >> 24)}}
			for _, word := range strings.Fields("catalog btree gist spgist gin pending brin heap toast copy update prefix message point gid") {
				markers = append(markers, []byte("Zq7"+word))
			}
			for _, marker := range markers {
				if !bytes.Contains(files, marker) {
					t.Errorf("%q is not in the slice even without --scrub", marker)
				}
			}
			for _, method := range methods {
				marker := []byte("Zq7" + method + "1234")
				if markers = append(markers, marker); !bytes.Contains(pages, marker) || bytes.Contains(files, marker) {
					t.Errorf("%q should be in compressed images, and only there", marker)
				}
			}

			scrubbed, blank := restored("--scrub")
			for _, marker := range markers {
				if at := bytes.Index(scrubbed, marker); at >= 0 {
					t.Errorf("%q survives at byte %d of the files", marker, at)
				}
			}
			if !bytes.Equal(blank, make([]byte, len(pages))) {
				t.Errorf("the images restore to %d bytes, which should be %d zeros", len(blank), len(pages))
			}
		})
	}
}

// sliceBytes returns the contents of a directory's files, end to end.
func sliceBytes(t *testing.T, dir string) (all []byte) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		check(t, err)
		all = append(all, data...)
	}
	return all
}
