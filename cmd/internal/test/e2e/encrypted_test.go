package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

const testPassphrase = "hunter2, é "

func secretFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// asSaved returns a text as editors and shells save it.
func asSaved(text string) []string {
	windows := strings.ReplaceAll(strings.TrimSuffix(text, "\n")+"\n", "\n", "\r\n")
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return []string{text, strings.TrimSuffix(text, "\n") + "\n", "\uFEFF" + windows, string(wide)}
}

func walsiftWith(t *testing.T, variables []string, args ...string) pgtest.Result {
	t.Helper()
	cmd := walsiftCommand(args...)
	cmd.Env = append(cmd.Env, variables...)
	return pgtest.Run(t, cmd)
}

// refusesKey requires exit status 2, with a cause and without a secret.
func refusesKey(t *testing.T, want string, args ...string) {
	t.Helper()
	for _, command := range []string{"verify", "dump"} {
		r := walsift(t, append([]string{command}, args...)...)
		if r.Exit != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, want) || strings.Contains(r.Stderr, "hunter") {
			t.Errorf("%s %v: exit status %d, want %q in: %s", command, args, r.Exit, want, r.Stderr)
		}
	}
}

// noticesHarm damages the largest file in dir near its end, where a decompressor may never look.
func noticesHarm(t *testing.T, dir string, args ...string) {
	t.Helper()
	var segment string
	var data []byte
	for _, name := range fileNames(t, dir) {
		other, err := os.ReadFile(filepath.Join(dir, name))
		if check(t, err); len(other) > len(data) {
			segment, data = filepath.Join(dir, name), other
		}
	}
	flipped := slices.Clone(data)
	flipped[len(data)-2] ^= 1
	for name, harmed := range map[string][]byte{"flipped": flipped, "cut": data[:len(data)-16], "halved": data[:len(data)/32*16]} {
		check(t, os.WriteFile(segment, harmed, 0o600))
		if r := walsift(t, append([]string{"verify", dir}, args...)...); r.Exit != 1 || !strings.Contains(r.Stdout, segment+": ") {
			t.Errorf("%s: exit status %d: %s%s", name, r.Exit, r.Stdout, r.Stderr)
		}
	}
	check(t, os.WriteFile(segment, data, 0o600))
}

func TestEncryptedByPgBackRest(t *testing.T) {
	t.Parallel()
	program := pgtest.Program(t, "pgbackrest")
	s := pgtest.Find(t, "15").Init(t, 1)
	repo, plain, conf := filepath.Join(s.Dir, "repo"), pgtest.TempDir(t), filepath.Join(s.Dir, "pgbackrest.conf")
	passphrase := strings.TrimSpace(testPassphrase)
	check(t, os.WriteFile(conf, fmt.Appendf(nil, "[global]\nrepo1-path=%s\nlock-path=%s\nlog-level-file=off\nrepo1-cipher-type=aes-256-cbc\nrepo1-cipher-pass=%s\n"+
		"[shop]\npg1-path=%s\npg1-socket-path=%[2]s\npg1-user=postgres\n", repo, s.Dir, passphrase, s.Data), 0o644))
	options := []string{"--config=" + conf, "--stanza=shop"}
	s.Run(program, append(options, "--no-online", "stanza-create")...)
	const kind = "$(case %f in *[05A]) echo zst;; *[16B]) echo lz4;; *[27C]) echo bz2;; *[38D]) echo none;; *) echo gz;; esac)"
	s.Start("archive_mode = on", fmt.Sprintf("archive_command = '%s %s --compress-type=%s archive-push %%p && cp %%p %s/%%f'", program, strings.Join(options, " "), kind, plain))
	s.SQL("CREATE TABLE orders (n int)")
	s.Run(program, append(options, "--start-fast", "--archive-copy", "--compress-type=lz4", "backup")...)
	archiveTraffic(s, 1)
	s.SQL("DROP TABLE orders")
	s.Switch()
	s.Stop()

	want, key := archiveOracle(t, s.Install, archivePath(t, plain)), "--passphrase-file="+secretFile(t, passphrase+"\n")
	stanza := filepath.Join(repo, "archive", "shop")
	for _, dir := range []string{repo, stanza, filepath.Join(stanza, "15-1", "0000000100000000")} {
		archiveReads(t, want, dir, key)
	}
	if r := walsift(t, "verify", repo, key); !strings.Contains(r.Stdout, "pgBackRest backup started") || strings.Contains(r.Stdout, "skipped") {
		t.Errorf("verify says: %s", r.Stdout)
	}
	for _, text := range asSaved(passphrase) {
		walsift(t, "dump", "-n1", repo, "--passphrase-file", secretFile(t, text)).OK(t)
	}
	walsiftWith(t, []string{"PGBACKREST_REPO1_CIPHER_PASS=" + passphrase}, "dump", "-n1", repo).OK(t)
	refusesKey(t, "--passphrase-file", repo)
	refusesKey(t, "the passphrase is wrong", repo, "--passphrase-file", secretFile(t, "hunter3"))
	refusesKey(t, "extra line break", repo, "--passphrase-file", secretFile(t, passphrase+"\n\n"))

	// The copy of WAL in a backup has a passphrase of its own, in that backup's manifest.
	walsift(t, "dump", "-n1", filepath.Join(repo, "backup", "shop", "latest"), key).OK(t)
	archiveShell(t, s.Dir, "tar czf repo.tgz repo/archive")
	archiveReads(t, want, filepath.Join(s.Dir, "repo.tgz"), key)

	b := minioBucket(t)
	check(t, os.Remove(filepath.Join(repo, "backup", "shop", "latest"))) // a bucket has no links
	url := b.upload("pgbackrest", repo)
	if r := b.equalsDisk(t, "find", url, "--since", "2h", key); !strings.Contains(r.OK(t), "orders") {
		t.Errorf("find says: %s", r.Stdout)
	}
	b.equalsDisk(t, "verify", url, key).OK(t)
	segments, _ := filepath.Glob(filepath.Join(stanza, "15-1", "*", "*-*"))
	b.equalsDisk(t, "dump", url+strings.TrimPrefix(segments[1], repo), key).OK(t)

	temp := t.TempDir()
	for _, operand := range []string{repo, filepath.Join(s.Dir, "repo.tgz")} {
		if r := walsiftWith(t, []string{"TMPDIR=" + temp}, "bench", operand, key); r.Exit != 2 || !strings.Contains(r.Stderr, "is encrypted") {
			t.Errorf("bench: exit status %d: %s", r.Exit, r.Stderr)
		}
	}
	if r := walsiftWith(t, []string{"TMPDIR=" + temp}, "replay", repo, key); !strings.Contains(r.OK(t), "Nothing was timed") {
		t.Errorf("replay says: %s", r.Stdout)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}

	noticesHarm(t, filepath.Dir(segments[0]), key)
	check(t, os.Truncate(filepath.Join(stanza, "archive.info"), 40))
	walsift(t, "verify", repo, key).OK(t) // by its copy
	for _, file := range append(segments, filepath.Join(stanza, "archive.info"), filepath.Join(stanza, "archive.info.copy")) {
		check(t, os.WriteFile(file, []byte("PGBR006"+strings.Repeat("\xA5", 100)), 0o600))
	}
	refusesKey(t, "format 6", repo, key)
}

func TestEncryptedByGPG(t *testing.T) {
	t.Parallel()
	pgtest.Program(t, "gpg")
	pgtest.Program(t, "lz4")
	c, dir := unpacked(t, "promotion-18"), pgtest.TempDir(t) // the path of the agent's socket must be short
	archiveShell(t, dir, `export GNUPGHOME=$PWD/home; mkdir -m 700 home walg barman symmetric
		echo s2k-count 65536 >home/gpg-agent.conf
		trap 'gpgconf --kill all' EXIT
		g() { gpg --batch --quiet --no-auto-key-locate --disable-dirmngr --trust-model always --pinentry-mode loopback "$@"; }
		g --passphrase "$2" --quick-generate-key locked rsa2048 encr,sign never
		g --passphrase "" --quick-generate-key open future-default default never
		g --passphrase "$2" --armor --export-secret-keys locked >locked.asc
		g --export-secret-keys open >open.gpg
		g --armor --export locked >public.asc
		for f in "$1"/0*; do
			name=$(basename "$f")
			lz4 <"$f" | g --encrypt -z 0 -r locked >"walg/$name.lz4"
			g --encrypt -z 1 --sign -u open -r open <"$f" >"barman/$name"
			g --symmetric -z 1 --armor --s2k-count 65536 --passphrase "$2" <"$f" >"symmetric/$name"
		done
		tar c -C "$1" . | gzip -1 | g --encrypt -R open >wal.tar.gz.gpg`, c.Dir, testPassphrase)
	in := func(name string) string { return filepath.Join(dir, name) }
	want, passphrase := walsift(t, "dump", c.Dir).OK(t), "--passphrase-file="+secretFile(t, testPassphrase)
	locked, open := "--key-file="+in("locked.asc"), "--key-file="+in("open.gpg")
	archiveReads(t, want, in("walg"), locked, passphrase)
	archiveReads(t, want, in("barman"), open)
	archiveReads(t, want, in("symmetric"), passphrase)
	archiveReads(t, want, in("wal.tar.gz.gpg"), open)

	piped, err := os.Open(in("wal.tar.gz.gpg"))
	check(t, err)
	defer piped.Close()
	cmd := walsiftCommand("dump", "-", open)
	cmd.Stdin = piped
	sameText(t, "the dump of standard input", pgtest.Run(t, cmd).OK(t), want)
	b := mockBucket(t)
	b.equalsDisk(t, "verify", b.upload("walg", in("walg")), locked, passphrase).OK(t)

	armored, err := os.ReadFile(in("locked.asc"))
	check(t, err)
	for _, text := range asSaved(string(armored)) {
		walsift(t, "dump", "-n1", in("walg"), passphrase, "--key-file", secretFile(t, text)).OK(t)
	}
	for _, variable := range []string{"WALG_PGP_KEY_PATH=" + in("locked.asc"), "WALG_PGP_KEY=" + strings.ReplaceAll(string(armored), "\n", `\n`)} {
		walsiftWith(t, []string{variable, "WALG_PGP_KEY_PASSPHRASE=" + testPassphrase}, "dump", "-n1", in("walg")).OK(t)
	}
	wrong := "--passphrase-file=" + secretFile(t, "hunter3")
	refusesKey(t, "--key-file", in("walg"))
	refusesKey(t, "the key that was given is wrong", in("walg"), open)
	refusesKey(t, "only its public key", in("walg"), "--key-file", in("public.asc"))
	refusesKey(t, "is damaged", in("walg"), "--key-file", secretFile(t, string(armored[:200])))
	refusesKey(t, "--passphrase-file", in("walg"), locked)
	refusesKey(t, "the passphrase is wrong", in("walg"), locked, wrong)
	refusesKey(t, "the passphrase is wrong", in("symmetric"), wrong)
	noticesHarm(t, in("walg"), locked, passphrase)
	noticesHarm(t, in("barman"), open)
}

// sodiumScript has libsodium encrypt each file in place, in chunks of WAL-G's size.
const sodiumScript = `
import ctypes, sys
sodium = ctypes.CDLL("libsodium.so.23")
sodium.sodium_init()
length = ctypes.c_ulonglong
for path in sys.argv[2:]:
    data = open(path, "rb").read()
    state, header = ctypes.create_string_buffer(sodium.crypto_secretstream_xchacha20poly1305_statebytes()), ctypes.create_string_buffer(24)
    sodium.crypto_secretstream_xchacha20poly1305_init_push(state, header, bytes.fromhex(sys.argv[1]))
    with open(path, "wb") as out:
        out.write(header.raw)
        for at in range(0, len(data) + 1, 8192):
            chunk = data[at:at + 8192]
            sealed = ctypes.create_string_buffer(len(chunk) + 17)
            sodium.crypto_secretstream_xchacha20poly1305_push(state, sealed, None, chunk, length(len(chunk)), None, length(0), 0 if len(chunk) == 8192 else 3)
            out.write(sealed.raw)
`

func TestEncryptedByLibsodium(t *testing.T) {
	t.Parallel()
	pgtest.Program(t, "lz4")
	pgtest.Program(t, "brotli")
	python := pgtest.Program(t, "/usr/bin/python3")
	const text = "hunter2, and twenty-five long"
	key := []byte(text + "\x00\x00\x00")
	c, dir := unpacked(t, "promotion-18"), t.TempDir()
	archiveShell(t, dir, `mkdir lz4 br plain; cp "$1"/0* plain
		for f in "$1"/0*; do lz4 <"$f" >"lz4/$(basename "$f").lz4"; brotli -q 1 <"$f" >"br/$(basename "$f").br"; done
		"$2" -c "$3" "$4" */0*`, c.Dir, python, sodiumScript, hex.EncodeToString(key))
	want, flag := walsift(t, "dump", c.Dir).OK(t), "--key-file="+secretFile(t, text)
	for _, kind := range []string{"lz4", "br", "plain"} {
		archiveReads(t, want, filepath.Join(dir, kind), flag)
		refusesKey(t, "--key-file", filepath.Join(dir, kind))
		refusesKey(t, "the key is wrong", filepath.Join(dir, kind), "--key-file", secretFile(t, text+"er"))
	}
	dir = filepath.Join(dir, "lz4")
	for _, spelling := range slices.Concat(asSaved(text), asSaved(hex.EncodeToString(key)), []string{base64.StdEncoding.EncodeToString(key), string(key) + "cut off"}) {
		walsift(t, "dump", "-n1", dir, "--key-file", secretFile(t, spelling)).OK(t)
	}
	for _, variable := range []string{"WALG_LIBSODIUM_KEY=" + hex.EncodeToString(key), "WALG_LIBSODIUM_KEY_PATH=" + secretFile(t, hex.EncodeToString(key))} {
		walsiftWith(t, []string{variable, "WALG_LIBSODIUM_KEY_TRANSFORM=hex"}, "dump", "-n1", dir).OK(t)
	}
	refusesKey(t, "at least 25", dir, "--key-file", secretFile(t, "hunter2"))
	b := mockBucket(t)
	b.equalsDisk(t, "verify", b.upload("walg", dir), flag).OK(t)
	noticesHarm(t, dir, flag)

	// A key does no harm to WAL that is not encrypted.
	archiveReads(t, want, captured(t, "promotion-18").Dir, flag)
}
