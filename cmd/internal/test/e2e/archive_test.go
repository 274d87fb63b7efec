package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// archiveTraffic writes a few segments of ordinary transactions.
func archiveTraffic(s *pgtest.Server, megabytes int) {
	s.SQL("CREATE TABLE IF NOT EXISTS t (id serial PRIMARY KEY, body text)")
	for range 8 * megabytes {
		s.SQL("INSERT INTO t (body) SELECT repeat(md5(i::text), 35) FROM generate_series(1, 100) i")
	}
}

// archiveOracle is what a release's pg_waldump prints for plain segments, given
// in order. Across a promotion it needs them all named for one timeline.
func archiveOracle(t *testing.T, pg pgtest.Install, segments []string) string {
	t.Helper()
	dir, names := t.TempDir(), []string{}
	newest := filepath.Base(segments[len(segments)-1])[:8]
	for _, path := range segments {
		data, err := os.ReadFile(path)
		check(t, err)
		data = append(data, make([]byte, 1<<20-len(data))...)
		names = append(names, newest+filepath.Base(path)[8:24])
		check(t, os.WriteFile(filepath.Join(dir, names[len(names)-1]), data, 0o644))
	}
	r := pg.Waldump(t, "-p", dir, names[0], names[len(names)-1])
	if r.Stdout == "" || r.Exit != 0 && !strings.Contains(r.Stderr, "got 0") {
		t.Fatalf("pg_waldump: %s", r.Stderr)
	}
	return r.Stdout
}

// archivePath returns the files of a flat directory that recovery would read: of
// each position, that of the newest timeline.
func archivePath(t *testing.T, dir string) (path []string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, strings.Repeat("[0-9A-F]", 24)))
	check(t, err)
	for _, file := range files {
		position := filepath.Base(file)[8:]
		path = append(slices.DeleteFunc(path, func(p string) bool { return filepath.Base(p)[8:] >= position }), file)
	}
	return path
}

// archiveReads requires that dump prints want, and that verify passes with as
// many records.
func archiveReads(t *testing.T, want string, operands ...string) {
	t.Helper()
	sameText(t, fmt.Sprint("the dump of ", operands), walsift(t, append([]string{"dump"}, operands...)...).OK(t), want)
	if got := walsiftJSON[verifyReport](t, 0, append([]string{"verify"}, operands...)...); got.Records != strings.Count(want, "\n") {
		t.Errorf("verify %v counts %d records of %d", operands, got.Records, strings.Count(want, "\n"))
	}
}

// archiveShell runs a script in dir.
func archiveShell(t *testing.T, dir, script string, args ...string) {
	t.Helper()
	cmd := pgtest.Command(pgtest.Program(t, "bash"), append([]string{"-euc", script, "bash"}, args...)...)
	cmd.Dir = dir
	pgtest.Run(t, cmd).OK(t)
}

func TestArchiveCapturesEqualTheirPlainSegments(t *testing.T) {
	for _, program := range []string{"gzip", "zstd", "lz4", "bzip2", "tar"} {
		pgtest.Program(t, program)
	}
	// Unfinished streams make the programs fail, after writing all that there is.
	const unpack = `shopt -s globstar nullglob
		for f in "$1"/*.tar.gz; do tar xf "$f"; done
		for f in "$1"/**/0???????????????????????[.-]*; do
			name=$(basename "$f")
			case $name in
			*.backup*) continue ;;
			*.gz*) z=gzip ;; *.zst) z=zstd ;; *.lz4*) z=lz4 ;; *.bz2) z=bzip2 ;;
			esac
			$z -dc <"$f" >"${name:0:24}" || [[ $name = *.partial ]]
		done`
	for _, name := range []string{
		"promotion-18", "promotion-gzip-18", "diverged-18", "pgbackrest-15", "basebackup-18", "receivewal-none-18",
		"receivewal-gzip-18", "receivewal-gzip-live-18", "receivewal-lz4-18", "receivewal-lz4-live-18",
	} {
		t.Run(name, func(t *testing.T) {
			c, plain := captured(t, name), t.TempDir()
			archiveShell(t, plain, unpack, c.Dir)
			archiveReads(t, archiveOracle(t, pgtest.Find(t, fmt.Sprint(c.Major)), archivePath(t, plain)), c.Dir)
		})
	}
}

func TestArchiveFromEachProgram(t *testing.T) {
	c := unpacked(t, "promotion-18")
	want := archiveOracle(t, pgtest.Find(t, "18"), archivePath(t, c.Dir))
	each := func(command, suffix string) string {
		return fmt.Sprintf(`for f in "$1"/0*; do %s <"$f" >"$(basename "$f")%s"; done`, command, suffix)
	}
	for _, tool := range []struct{ program, script string }{
		{"xz", each("xz -1", ".xz")},
		{"xz", each("xz -1 --block-size=100KiB --check=sha256", "")},
		{"xz", each("xz -1 --format=lzma", ".lzma")},
		{"brotli", each("brotli -q 3", ".br")},
		{"zstd", each("zstd --long=27", "")},
		{"lz4", each("lz4 -l", ".lz4")},
		{"lz4", each("lz4 -BD -B4 -BX", "")},
		{"tar", `ls -r "$1" | tar cf wal.tar --format=gnu -C "$1" -T -`},
		{"tar", `cp -r --sparse=always "$1" wal; tar cSf wal.tar --format=gnu wal; rm -r wal`},
		{"tar", `cp -r --sparse=always "$1" wal; tar cSf wal.tar --format=pax wal; rm -r wal`},
		{"tar", `cp -r --sparse=always "$1" wal; tar cSzf wal.tgz --format=pax --sparse-version=0.1 wal; rm -r wal`},
		{"zstd", `tar c -C "$1" . | zstd >wal.tar.zst`},
	} {
		t.Run(tool.program, func(t *testing.T) {
			pgtest.Program(t, tool.program)
			dir := t.TempDir()
			archiveShell(t, dir, tool.script, c.Dir)
			archiveReads(t, want, dir)
			files, err := filepath.Glob(filepath.Join(dir, "*"))
			check(t, err)
			archiveReads(t, want, files...)
			if len(files) == 1 {
				data, err := os.ReadFile(files[0])
				check(t, err)
				cmd := walsiftCommand("dump", "-")
				cmd.Stdin = bytes.NewReader(data)
				sameText(t, "the dump of standard input", pgtest.Run(t, cmd).OK(t), want)
			}
		})
	}
	t.Run("lzop", func(t *testing.T) {
		dir := t.TempDir()
		archiveShell(t, dir, each(pgtest.Program(t, "lzop"), ".lzo"), c.Dir)
		if r := walsift(t, "verify", dir); r.Exit != 2 || !strings.Contains(r.Stderr, "compressed with lzo") {
			t.Errorf("exit status %d: %s", r.Exit, r.Stderr)
		}
	})
}

func TestArchiveFromBarman(t *testing.T) {
	barman := pgtest.Program(t, "barman")
	c := unpacked(t, "promotion-18")
	want := archiveOracle(t, pgtest.Find(t, "18"), archivePath(t, c.Dir))
	for _, compression := range []string{"gzip", "bzip2", "pygzip", "pybzip2"} {
		t.Run(compression, func(t *testing.T) {
			home := t.TempDir()
			archiveShell(t, home, `
				printf '%s\n' [barman] "barman_home = $PWD/home" "barman_user = $(id -un)" "log_file = $PWD/log" [shop] \
					"conninfo = host=$PWD" 'ssh_command = false' 'backup_options = concurrent_backup' 'archiver = on' "compression = $3" >conf
				mkdir -p home/shop/incoming home/shop/base/first
				cp "$2"/0* home/shop/incoming
				"$1" -c conf archive-wal shop
				[ -z "$(ls home/shop/incoming)" ]`, barman, c.Dir, compression)
			archiveReads(t, want, filepath.Join(home, "home"))
		})
	}
	for compression, suffix := range map[string]string{"gzip": ".gz", "bzip2": ".bz2", "snappy": ".snappy"} {
		t.Run("cloud "+compression, func(t *testing.T) {
			python := pgtest.Program(t, "barman-python")
			// What barman-cloud-wal-archive does before it uploads, with Barman's own code.
			const upload = `
import glob, os, sys
from barman.clients.cloud_compression import compress
from barman.xlog import hash_dir
for path in glob.glob(sys.argv[1] + "/0*"):
    folder = os.path.join("shop/wals", hash_dir(path))
    os.makedirs(folder, exist_ok=True)
    with open(path, "rb") as plain, open(os.path.join(folder, os.path.basename(path) + sys.argv[3]), "wb") as out:
        out.write(compress(plain, sys.argv[2]).read())`
			bucket := t.TempDir()
			archiveShell(t, bucket, `"$1" -c "${@:2}"`, python, upload, c.Dir, compression, suffix)
			archiveReads(t, want, bucket)
		})
	}
}

func TestArchiveFromPgBackRest(t *testing.T) {
	program := pgtest.Program(t, "pgbackrest")
	s := pgtest.Find(t, "15").Init(t, 1)
	repo, plain := filepath.Join(s.Dir, "repo"), pgtest.TempDir(t)
	conf := filepath.Join(s.Dir, "pgbackrest.conf")
	check(t, os.WriteFile(conf, fmt.Appendf(nil, "[global]\nrepo1-path=%s\nlock-path=%s\nlog-level-file=off\n"+
		"repo2-path=%[1]s2\nrepo2-cipher-type=aes-256-cbc\nrepo2-cipher-pass=test\n", repo, s.Dir), 0o644))
	options := []string{"--config=" + conf, "--stanza=shop", "--pg1-path=" + s.Data}
	s.Run(program, append(options, "--no-online", "stanza-create")...)
	const kind = "$(case %f in *[05A]) echo zst;; *[16B]) echo lz4;; *[27C]) echo bz2;; *[38D]) echo none;; *) echo gz;; esac)"
	s.Start("archive_mode = on", fmt.Sprintf("archive_command = '%s %s --compress-type=%s archive-push %%p && cp %%p %s/%%f'", program, strings.Join(options, " "), kind, plain))
	archiveTraffic(s, 1)
	s.Switch()

	want := archiveOracle(t, s.Install, archivePath(t, plain))
	for _, below := range []string{"", "archive", "archive/shop", "archive/shop/15-1", "archive/shop/15-1/0000000100000000"} {
		archiveReads(t, want, filepath.Join(repo, below))
	}
	if r := walsift(t, "verify", repo+"2"); r.Exit != 2 || !strings.Contains(r.Stderr, "it is encrypted") {
		t.Errorf("an encrypted repository: exit status %d: %s", r.Exit, r.Stderr)
	}
}

func TestArchiveFromReceivewalAndBasebackup(t *testing.T) {
	s := pgtest.Start(t, "18")
	s.Switch()
	dirs := map[string]*pgtest.Process{}
	for _, method := range []string{"none", "gzip", "lz4"} {
		dir := pgtest.TempDir(t)
		dirs[dir] = pgtest.Spawn(t, s.Command("pg_receivewal", "-D", dir, "--compress", method, "--synchronous", "--no-loop"))
	}
	caughtUp := func() bool {
		return s.SQL("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming' AND coalesce(flush_lsn, sent_lsn) = pg_current_wal_flush_lsn()") == "3"
	}
	pgtest.WaitFor(t, "pg_receivewal to start", caughtUp)
	archiveTraffic(s, 2)
	end := s.SQL("SELECT pg_current_wal_flush_lsn()")
	pgtest.WaitFor(t, "pg_receivewal to catch up", caughtUp)
	for dir, receiver := range dirs {
		start := walsiftJSON[verifyReport](t, 0, "verify", dir).Start
		want := s.Waldump(t, "-p", s.WAL, "-s", start, "-e", end).OK(t)
		archiveReads(t, want, dir, "-e", end)
		check(t, receiver.Kill())
		receiver.Wait()
		archiveReads(t, want, dir, "-e", end)
	}

	for _, options := range [][]string{{"-Xstream"}, {"-Xstream", "-z"}, {"-Xfetch"}, {"-Xfetch", "-Zlz4"}, {"-Xfetch", "-Zserver-zstd"}} {
		dir := filepath.Join(pgtest.TempDir(t), "backup")
		s.Run("pg_basebackup", append([]string{"-D", dir, "-Ft", "-c", "fast", "--no-sync"}, options...)...)
		got := walsiftJSON[verifyReport](t, 0, "verify", dir)
		want := s.Waldump(t, "-p", s.WAL, "-s", got.Start, "-e", got.End).OK(t)
		if archiveReads(t, want, dir); !strings.Contains(want, "BACKUP_END") {
			t.Errorf("%v: the WAL found does not reach the backup's end", options)
		}
	}
}

func TestArchiveFollowCrossesAPromotion(t *testing.T) {
	archive := pgtest.TempDir(t)
	primary := pgtest.Start(t, "18", "archive_mode = on", fmt.Sprintf("archive_command = 'gzip -1 <%%p >%[1]s/%%f.tmp && mv %[1]s/%%f.tmp %[1]s/%%f.gz'", archive))
	standby := primary.Standby()
	start := primary.LSN()
	follow := func(dir string) *pgtest.Process {
		return pgtest.Spawn(t, walsiftCommand("dump", "--follow", "-r", "LogicalMessage", "-n", "2", "-s", start, dir))
	}
	followers := []*pgtest.Process{follow(archive), follow(standby.Data)}
	primary.SQL("SELECT pg_logical_emit_message(true, 'before', 'x')")
	archiveTraffic(primary, 1)
	primary.Switch()
	primary.SQL("INSERT INTO t DEFAULT VALUES")
	standby.CatchUp(primary)
	primary.Crash()
	standby.Promote()
	standby.SQL("SELECT pg_logical_emit_message(true, 'after', 'x')")
	standby.Switch()
	for _, follower := range followers {
		pgtest.WaitFor(t, "the follower", func() bool { return !follower.Running() })
		if got := follower.Wait().OK(t); !strings.Contains(got, `"before"`) || !strings.Contains(got, `"after"`) {
			t.Errorf("followed %q", got)
		}
	}
}
