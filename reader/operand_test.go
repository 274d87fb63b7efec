package reader

import (
	"bytes"
	"context"
	"crypto/sha1"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/walsift/walsift/xlog/xloggen"
	"github.com/walsift/walsift/xlog/xlogtest"
)

// tree is files that a test arranges.
type tree fstest.MapFS

func (files tree) put(name string, data []byte) { files[name] = &fstest.MapFile{Data: data} }

// move renames a file, and passes it through pack unless that is nil.
func (files tree) move(from, to string, pack func([]byte) []byte) {
	data := files[from].Data
	if delete(files, from); pack != nil {
		data = pack(data)
	}
	files.put(to, data)
}

func (files tree) onDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS(files)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 0x10
	return data
}

// sixSegments has a promotion in its third segment, and ends within its sixth.
func sixSegments(t *testing.T) (wal *xlogtest.WAL, files tree) {
	wal = xlogtest.New(t, xloggen.Options{}, bulky(1.3), xloggen.TimelineFork, bulky(3.2))
	files = tree{"00000002.history": wal.FS["00000002.history"]}
	for _, name := range wal.Segments {
		files[name] = wal.FS[name]
	}
	if len(wal.Segments) != 6 || wal.Segments[1][7] != '1' || wal.Segments[2][7] != '2' {
		t.Fatalf("the segments are %v", wal.Segments)
	}
	return wal, files
}

func TestEveryFileIsReadOrReported(t *testing.T) {
	wal, sound := sixSegments(t)
	seg := wal.Segments
	data := func(i int) []byte { return sound[seg[i]].Data }
	const history = "00000002.history"
	zip := func(p []byte) []byte { return zipped("x", p) }
	each := func(from, to int, pattern string, pack func([]byte) []byte) func(tree) {
		return func(files tree) {
			for _, name := range seg[from:to] {
				files.move(name, fmt.Sprintf(pattern, name), pack)
			}
		}
	}
	inTar := func(files tree, name string, members ...string) {
		inside := tree{}
		for _, member := range members {
			inside[member] = files[member]
			delete(files, member)
		}
		files.put(name, tarOf(t, fstest.MapFS(inside), ""))
	}
	repository := func(files tree, dir string, suffix func([]byte) string) {
		for _, name := range seg {
			files.move(name, dir+name[:16]+"/"+name+suffix(files[name].Data), nil)
		}
		files.move(history, dir+history, nil)
	}
	barman := func(files tree) { repository(files, "shop/wals/", func([]byte) string { return "" }) }
	sum := func(p []byte) string { return fmt.Sprintf("-%x", sha1.Sum(p)) }
	pgBackRest := func(files tree) { repository(files, "archive/shop/18-1/", sum) }
	inRepository := func(dir string, i int) string { return dir + seg[i][:16] + "/" + seg[i] }
	theirs := xlogtest.New(t, xloggen.Options{Seed: 7, Start: 0x2000028}, bulky(0.1), func(g *xloggen.Generator) {
		for range 8 {
			g.Switch()
			g.Commit()
		}
	})
	upgraded := func(n int) func(tree) {
		return func(files tree) {
			for _, name := range theirs.Segments[:n] {
				files[name] = theirs.FS[name]
			}
		}
	}

	for _, c := range []struct {
		name    string
		arrange func(tree)
		kinds   string // see audited.kinds
		says    string
		readAll bool
		noted   bool // whether Notes has anything
	}{
		{"a folder for each day", func(f tree) { each(0, 2, "20261001/%s", nil)(f); each(2, 4, "20261002/%s.gz", gzipped)(f) }, "", "", true, false},
		{"history in a sibling folder", func(f tree) { each(0, 6, "site/xlog/%s", nil)(f); f.move(history, "site/timeline/"+history, nil) }, "", "", true, false},
		{"tars beside segments", func(f tree) { inTar(f, "1.tar", seg[0], history); inTar(f, "more/2", seg[1], seg[5]) }, "", "", true, false},
		{"folders in a tar", func(f tree) {
			each(0, 2, "a/%s", nil)(f)
			each(2, 6, "b/%s", nil)(f)
			inTar(f, "all.tar", slices.Collect(maps.Keys(f))...)
		}, "", "", true, false},
		{"an archive under the name backup", each(3, 6, "backup/%s", nil), "", "", true, false},
		{"copies set aside, and sidecars", func(f tree) {
			f.put(seg[1]+".bak", data(1)[:9000])
			f.put(seg[1]+".gpg", encrypted(data(1)))
			f.put(history+".old", []byte("anything"))
			f.put("00000001000000000000000A.sha256", []byte("its segment has expired\n"))
		}, "", "", true, false},

		{"the newer half is encrypted", each(3, 6, "%s.gz.gpg", encrypted), "unreadable!", seg[3] + ".gz.gpg: it is encrypted (OpenPGP): give the secret key with --key-file or WALG_PGP_KEY_PATH; the same goes for 2 more", false, true},
		{"the older half is encrypted", each(0, 2, "%s.enc", scrambled), "unreadable", seg[0] + ".enc: it is not WAL, or it is encrypted", false, true},
		{"a zip in mid-archive", each(3, 4, "%s.zip", zip), "unreadable!", "it is a zip archive", false, true},
		{"a zip under the segment's name", each(3, 4, "%s", zip), "unreadable!", "it is a zip archive", false, false},
		{"a tar under the segment's name", each(3, 4, "%s.gz", func(p []byte) []byte { return gzipped(tarOf(t, fstest.MapFS{"x": {Data: p}}, "")) }), "unreadable!", "it is a tar", false, false},
		{"compressed twice", each(3, 4, "%s.gz", func(p []byte) []byte { return gzipped(gzipped(p)) }), "unreadable!", "compressed twice", false, false},
		{"a zip of the last day", func(f tree) { delete(f, seg[5]); f.put("today.zip", zipped(seg[5], data(5))) }, "unreadable", "today.zip: it is a zip", false, true},
		{"a tar that is encrypted without a mark", func(f tree) { f.move(seg[5], "today.tar.enc", scrambled) }, "skipped", "today.tar.enc: it is not WAL, or", false, true},
		{"a zip of something else", func(f tree) { f.put("notes.zip", zip(nil)) }, "skipped", "notes.zip: it is a zip", true, true},
		{"padded with zeros", each(0, 6, "%s.gz", func(p []byte) []byte { return append(gzipped(p), make([]byte, 70000)...) }), "", "", true, false},

		{"a temporary name", each(3, 4, "archtemp.%s.1.2", nil), "gap!", "holds segment " + seg[3] + ", but no restore_command", true, true},
		{"a meaningless name", func(f tree) { f.move(seg[3], "rescued", nil) }, "gap!", "rescued: it holds segment " + seg[3], true, true},
		{"the newer half is set aside", each(2, 6, "%s.old", nil), "gap!", "the same goes for 3 more", true, true},
		{"every name has a prefix", func(f tree) { each(0, 6, "shop_%s", nil)(f); f.move(history, "shop_"+history, nil) }, "skipped skipped", "the same goes for 5 more", true, true},
		{"an upload in mid-archive", each(3, 4, "%s.tmp", nil), "gap!", seg[3] + ".tmp", true, true},
		{"half an upload in mid-archive", each(3, 4, "%s.part", func(p []byte) []byte { return p[:70000] }), "skipped gap!", seg[3] + ".part", false, true},
		{"an upload at the end", each(5, 6, "%s.tmp", nil), "skipped", "unfinished upload", false, true},
		{"a stray that outlived its neighbours", func(f tree) {
			old := xlogtest.New(t, xloggen.Options{Start: 0x500028}, xloggen.Commits(1))
			f[old.Segments[0]+".bak"] = old.FS[old.Segments[0]]
		}, "skipped", "the WAL that follows it is gone", true, true},

		{"a renamed history", func(f tree) { f.move(history, history+".bak", nil) }, "history!", "no restore_command would find it", true, true},
		{"an encrypted history", func(f tree) { f.move(history, history+".gpg", encrypted) }, "history!", history + ".gpg: it is encrypted", true, true},
		{"a history that was put out of use", func(f tree) { f.put("00000003.history.off", []byte("1\t0/1000120\tx\n")) }, "skipped", "00000003.history.off", true, true},
		{"histories that differ", func(f tree) { f.put("z/"+history, []byte("1\t0/1000120\tx\n")) }, "conflict", "z/" + history, true, false},
		{"a zipped backup history", func(f tree) { f.put(seg[0]+".00000028.backup.zip", zip(nil)) }, "skipped", "backup.zip: it is a zip", true, true},

		{"a folder that cannot be read", each(5, 6, "locked/%s", nil), "unreadable", "locked: the directory cannot be read: permission denied", false, true},
		{"a folder too far down", each(5, 6, "1/2/3/4/5/6/7/%s", nil), "skipped", "1/2/3/4/5/6/7: it is more than 6 levels down", false, true},
		{"a base backup's own WAL", each(5, 6, "backup/full/pg_wal/%s", nil), "skipped", "name it to have it read", false, true},
		{"a tar that is cut between two members", func(f tree) {
			inTar(f, "1.tar", seg[4])
			delete(f, seg[5])
			whole := f["1.tar"].Data
			f.put("1.tar", whole[:len(whole)-2*512])
		}, "unreadable!", "1.tar: the tar cannot be read to its end: it is cut short", false, true},
		{"two broken tars", func(f tree) {
			f.put("1.tar", tarOf(t, fstest.MapFS{seg[0]: sound[seg[0]]}, "")[:megabyte+2100])
			f.put("2.tar", tarOf(t, fstest.MapFS{seg[1]: sound[seg[1]]}, "")[:megabyte+2100])
			f.put("3.tar", []byte("Salted__12345678"))
		}, "unreadable unreadable unreadable!", "1.tar: the tar cannot be read to its end", true, true},

		{"pg_upgrade into one archive", upgraded(2), "foreign", "give --start 0/2000000 --timeline 1", true, true},
		{"and most of it is the new cluster's", upgraded(9), "foreign", "the same goes for 8 more", true, true},
		{"another cluster in a subdirectory", func(f tree) { f["old/"+theirs.Segments[0]] = theirs.FS[theirs.Segments[0]] }, "skipped", "old: it belongs to another cluster", true, true},

		{"Barman serves wals first", func(f tree) {
			barman(f)
			f.put("shop/incoming/"+seg[3], data(3))
			f.put(inRepository("shop/wals/", 3), flipped(data(3), 500000))
		}, "conflict", "reader: " + inRepository("shop/wals/", 3) + ": damaged WAL", false, false},
		{"and incoming before streaming", func(f tree) {
			barman(f)
			f.move(inRepository("shop/wals/", 3), "shop/incoming/"+seg[3], nil)
			f.put("shop/streaming/"+seg[3], flipped(data(3), 500000))
		}, "conflict", "shop/streaming/" + seg[3] + ": it differs", true, false},
		{"pgBackRest refuses two checksums", func(f tree) {
			pgBackRest(f)
			other := flipped(data(5), megabyte-1)
			f.put(inRepository("archive/shop/18-1/", 5)+sum(other), other)
		}, "conflict!", "pgBackRest refuses", true, false},
		{"but not one checksum twice", func(f tree) {
			pgBackRest(f)
			f.put(inRepository("archive/shop/18-1/", 3)+sum(data(3))+".gz", gzipped(data(3)))
		}, "", "", true, false},
		{"and finds nothing without a checksum", func(f tree) {
			pgBackRest(f)
			f.move(inRepository("archive/shop/18-1/", 3)+sum(data(3)), inRepository("archive/shop/18-1/", 3), nil)
		}, "gap!", "no restore_command", true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := maps.Clone(sound)
			c.arrange(files)
			got := auditOf(t, opened(t)(OpenFS(lockedFS{fstest.MapFS(files)}, Options{Audit: true})))
			report := strings.NewReplacer(" (blocks true)", "", " (blocks false)", "").Replace(got.String())
			if got.kinds() != c.kinds || !strings.Contains(report, c.says) || (len(got.read) == len(wal.Records)) != c.readAll || (got.Notes() != nil) != c.noted {
				t.Errorf("want %q with %q, got %v\nof %d; notes %q", c.kinds, c.says, got, len(wal.Records), got.Notes())
			}
			for _, e := range got.faults {
				if strings.Contains(c.kinds, "unreadable") && e.Cause != Unreadable {
					t.Errorf("a file that cannot be read is taken for something else: %v", e)
				}
			}
		})
	}

	t.Run("padded to a segment's size", func(t *testing.T) {
		files := maps.Clone(sound)
		each(3, 4, "%s", func(p []byte) []byte { return append(gzipped(p), make([]byte, megabyte)...)[:megabyte] })(files)
		wantText(t, auditOf(t, opened(t)(OpenFS(fstest.MapFS(files), Options{Audit: true}))), "it is a gzip stream that is padded")
		files.move(seg[3], seg[3]+".gz", nil)
		wantSound(t, opened(t)(OpenFS(fstest.MapFS(files), Options{})), wal.Records)
	})
	t.Run("nothing but zips", func(t *testing.T) {
		files := maps.Clone(sound)
		each(0, 6, "%s.zip", zip)(files)
		_, err := OpenFS(fstest.MapFS(files), Options{})
		wantText(t, err, seg[0]+".zip: it is a zip archive, which is not supported: unpack it with unzip; the same goes for 5 more")
	})
	t.Run("the advice for the newer cluster works", func(t *testing.T) {
		files := maps.Clone(sound)
		upgraded(2)(files)
		if a := opened(t)(OpenFS(fstest.MapFS(files), Options{Start: 0x2000000, Timeline: 1})); a.Format() != theirs.Format {
			t.Errorf("format %+v", a.Format())
		}
	})
	t.Run("two clusters", func(t *testing.T) {
		files := maps.Clone(sound)
		each(0, 2, "a/%s", nil)(files)
		each(2, 6, "b/%s", nil)(files)
		files["c/"+theirs.Segments[0]] = theirs.FS[theirs.Segments[0]]
		_, err := OpenFS(fstest.MapFS(files), Options{})
		wantText(t, err, "2 clusters or stanzas; name one of: a (with 1 more of the same cluster, up to b), c")
		dir := files.onDisk(t)
		_, err = OpenFiles([]string{filepath.Join(dir, "a"), filepath.Join(dir, "c")}, Options{})
		wantText(t, err, "the input holds the WAL of 2 clusters")
	})
	t.Run("two stanzas of one cluster", func(t *testing.T) {
		files := maps.Clone(sound)
		pgBackRest(files)
		files.put(inRepository("archive/clone/18-1/", 0)+sum(data(0)), data(0))
		_, err := OpenFS(fstest.MapFS(files), Options{})
		wantText(t, err, "name one of: archive/clone/18-1, archive/shop/18-1")
	})
	t.Run("links", func(t *testing.T) {
		files := maps.Clone(sound)
		each(0, 6, "20261001/%s", nil)(files)
		dir := files.onDisk(t)
		for name, target := range map[string]string{"latest": "20261001", "loop": ".", "20261002": "/no/such/mount", "000000010000000000000020": "gone"} {
			if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
				t.Skip(err)
			}
		}
		got := auditOf(t, opened(t)(Open(dir, Options{Audit: true})))
		wantText(t, got, "20261002: it is a symbolic link to something that is not there")
		wantText(t, got, "000000010000000000000020: it is a symbolic link to something that is not there")
		if n := len(got.Segments()); n != len(seg)+1 {
			t.Errorf("%d segments", n)
		}
	})
}

func TestArchiveAndWALDirectory(t *testing.T) {
	wal, sound := sixSegments(t)
	seg := wal.Segments
	data := func(i int) []byte { return sound[seg[i]].Data }
	old := data(0)
	// A standby writes into a recycled file, and leaves the rest of the page as it was.
	cut := recordsWithin(wal, 0x1300000+300000, noBound)[0].LSN - 0x1300000
	overOld := slices.Concat(data(3)[:cut], old[cut:])
	overZeros := slices.Concat(data(3)[:300001], make([]byte, megabyte-300001))
	end := int(wal.Records[len(wal.Records)-1].End%megabyte+7) &^ 7

	for _, c := range []struct {
		name     string
		archived int // how many segments the archive has
		other    tree
		kinds    string
		note     string
	}{
		{"the segment in progress", 5, tree{seg[4]: sound[seg[4]], seg[5]: sound[seg[5]]}, "", ""},
		{"a base backup's last segment", 6, tree{seg[2]: sound[seg[2]], seg[3]: {Data: overZeros}}, "skipped", "it adds nothing"},
		{"an older standby's files", 6, tree{seg[3]: {Data: overOld}, seg[4]: {Data: old}, seg[5]: {Data: make([]byte, megabyte)}}, "skipped recycled", "it adds nothing"},
		{"another tail after the last record", 6, tree{seg[5]: {Data: slices.Concat(data(5)[:end], old[end:])}}, "skipped", "it adds nothing"},
		{"a real difference", 6, tree{seg[3]: {Data: flipped(data(3), 500000)}}, "skipped conflict", "it adds nothing"},
		{"a hole is not an end", 6, tree{seg[3]: {Data: overZeros}, seg[4]: sound[seg[4]]}, "skipped conflict", "it adds nothing"},
		{"nothing at all", 6, tree{"archive_status/x.done": {}}, "skipped", "it adds nothing, since it holds no WAL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := tree{"z/wal/00000002.history": sound["00000002.history"]}
			for _, name := range seg[:c.archived] {
				files.put("z/wal/"+name+".gz", gzipped(sound[name].Data))
			}
			for name, f := range c.other {
				files["data/pg_wal/"+name] = f
			}
			dir := files.onDisk(t)
			operands := []string{filepath.Join(dir, "z/wal"), filepath.Join(dir, "data")}
			for range 2 {
				slices.Reverse(operands)
				got := auditOf(t, opened(t)(OpenFiles(operands, Options{Audit: true})))
				if len(got.read) != len(wal.Records) || got.faults != nil || got.kinds() != c.kinds || !strings.Contains(fmt.Sprint(got.Notes()), c.note) {
					t.Errorf("want %q, got %v\nof %d; notes %q", c.kinds, got, len(wal.Records), got.Notes())
				}
			}
		})
	}

	// Where the names favour the shorter copy, the contents decide.
	for name, shorter := range map[string]tree{
		"another pg_wal":          {"a/pg_wal/" + seg[3]: {Data: overOld}, "a/pg_wal/" + seg[4]: {Data: old}},
		"a copy under any name":   {"a/" + seg[3]: {Data: overZeros}},
		"pg_receivewal is behind": {"a/" + seg[3] + ".partial": {Data: overZeros}},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(shorter)
			for name, f := range sound {
				files["b/pg_wal/"+name] = f
			}
			got := auditOf(t, opened(t)(OpenFS(fstest.MapFS(files), Options{Audit: true})))
			if len(got.read) != len(wal.Records) || got.faults != nil || slices.ContainsFunc(got.findings, func(f Finding) bool { return f.Kind.IsFault() }) {
				t.Error(got)
			}
		})
	}
}

func TestAnyMixOfOperands(t *testing.T) {
	wal, files := sixSegments(t)
	seg := wal.Segments
	files.move(seg[0], "repo/shop/wals/"+seg[0][:16]+"/"+seg[0], gzipped)
	files.move(seg[1], "monday", func(p []byte) []byte { return gzipped(tarOf(t, fstest.MapFS{"x/" + seg[1]: {Data: p}}, "")) })
	files.move(seg[2], "one/"+seg[2], nil)
	files.move(seg[3], "base/base.tar", func(p []byte) []byte { return tarOf(t, fstest.MapFS{"pg_wal/" + seg[3]: {Data: p}}, "") })
	files.move(seg[4], "data/pg_wal/"+seg[4], nil)
	files.move(seg[5], "stream/"+seg[5]+".partial", nil)
	dir := files.onDisk(t)
	var operands []string
	for _, name := range []string{"repo", "monday", "one/" + seg[2], "base", "data", "stream", "00000002.history"} {
		operands = append(operands, filepath.Join(dir, name))
	}
	for range operands {
		operands = append(operands[1:], operands[0])
		a := opened(t)(OpenFiles(operands, Options{}))
		if wantSound(t, a, wal.Records); a.Notes() != nil {
			t.Error(a.Notes())
		}
	}
	a := opened(t)(OpenFiles(append(operands, filepath.Join(dir, "data/pg_wal")), Options{}))
	wantSound(t, a, wal.Records)
	wantText(t, a.Notes(), "pg_wal: it adds nothing")
}

func TestFollowSeveralDirectories(t *testing.T) {
	wal, sound := sixSegments(t)
	seg := wal.Segments
	dir := tree{
		"archive/1/" + seg[0]: sound[seg[0]], "archive/1/00000002.history": sound["00000002.history"],
		"old.tar":          {Data: tarOf(t, fstest.MapFS{seg[1]: sound[seg[1]]}, "")},
		"pg_wal/" + seg[2]: sound[seg[0]], // recycled
	}.onDisk(t)
	steps := []string{"archive/2/" + seg[2], "pg_wal/" + seg[3], "archive/3/" + seg[4], "pg_wal/" + seg[5]}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	o := ScanOptions{Follow: true, Limit: int64(len(wal.Records)), OnWait: func(*Error) (err error) {
		if len(steps) > 0 {
			err = os.MkdirAll(filepath.Join(dir, filepath.Dir(steps[0])), 0o700)
			writeInto(t, dir, steps[0], sound[filepath.Base(steps[0])].Data)
			steps = steps[1:]
		}
		return err
	}}
	a := opened(t)(OpenFiles([]string{filepath.Join(dir, "pg_wal"), filepath.Join(dir, "old.tar"), filepath.Join(dir, "archive")}, Options{}))
	got, err := Scan(ctx, a, o, func() noBatch { return noBatch{} }, func(noBatch) error { return nil })
	if err != nil || got.Records != int64(len(wal.Records)) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestManyStraysOpenFewFiles(t *testing.T) {
	files, secret := manySegments(t, 20_000), &fstest.MapFile{Data: encrypted(make([]byte, 100))}
	for i, name := range slices.Sorted(maps.Keys(files)) {
		if files[name+".gpg"] = secret; i >= 10_000 {
			delete(files, name)
		}
	}
	var opens atomic.Int64
	a := opened(t)(OpenFS(countingFS{files, &opens}, Options{}))
	if notes := a.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "the same goes for 9999 more") || opens.Load() > 12 {
		t.Errorf("%q, for %d opens", notes, opens.Load())
	}
}

func TestBackupHistoriesAreFoundOnce(t *testing.T) {
	wal := xlogtest.New(t, xloggen.Options{}, xloggen.Commits(1))
	name, text := wal.Segments[0], []byte("START WAL LOCATION: 0/1000028 (file x)\nSTOP WAL LOCATION: 0/1000100 (file x)\n")
	files := tree{"xlog/" + name: wal.FS[name]}
	for _, path := range []string{"a/pg_wal/%s.00000028.backup", "meta/%s.00000028.backup", "meta/%s.00000060.backup.old"} {
		files.put(fmt.Sprintf(path, name), text)
	}
	var got []string
	for _, f := range opened(t)(OpenFS(fstest.MapFS(files), Options{})).route.Load().Backups {
		got = append(got, strings.Replace(f.Path, name, "SEG", 1))
	}
	wantText(t, got, "[meta/SEG.00000028.backup meta/SEG.00000060.backup.old]")
}
