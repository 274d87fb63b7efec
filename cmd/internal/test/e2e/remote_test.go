package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/cmd/internal/test/s3test"
)

var faultSeeds = flag.Int("fault-seeds", 2, "read a bucket under this many series of random faults")

func fileNames(t testing.TB, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "0") {
			names = append(names, e.Name())
		}
	}
	return names
}

func TestBucketEqualsDiskInMinIO(t *testing.T) {
	t.Parallel()
	b := minioBucket(t)
	for _, name := range []string{"pgbackrest-15", "diverged-18", "basebackup-18", "receivewal-lz4-live-18", "recycled-18"} {
		url := b.upload(name, captured(t, name).Dir)
		b.equalsDisk(t, "dump", url).OK(t)
		b.equalsDisk(t, "verify", url)
	}

	dir := unpacked(t, "incident-18").Dir
	url, names := b.upload("a b+é", dir), fileNames(t, dir)
	first, second, last := url+"/"+names[0], url+"/"+names[1], url+"/"+names[len(names)-1]
	since := walsiftJSON[verifyReport](t, 0, "verify", filepath.Join(dir, names[0])).Time
	for _, args := range [][]string{
		{"dump", "-b", "-j1"}, {"dump", "--stats=record", "-j8"}, {"dump", "--format=jsonl", "--shard=2/3"}, {"dump", "--format=parquet"},
		{"dump", "--format=csv", "--since", since}, {"stats", "--by=table"}, {"stats", "--by=time", "--format=html"},
		{"verify", "--format=json"}, {"find"}, {"find", "--since", since}, {"find", "--at", since}, {"names"}, {"replay", "--no-timings"},
	} {
		if r := b.equalsDisk(t, append(args, url)...); r.OK(t) == "" {
			t.Errorf("%v prints nothing", args)
		}
	}
	for _, operands := range [][]string{
		{url + "/"}, {second}, {first, second}, {first, names[1]}, {"-p", url}, {"-p", url, names[1]}, {last, first, second},
		{filepath.Join(dir, names[0]), url}, {second, bucketOnDisk + "/a b+é/" + names[0], last},
	} {
		b.equalsDisk(t, append([]string{"dump", "--stats"}, operands...)...)
	}

	out := t.TempDir()
	b.run("slice", url, "--out", filepath.Join(out, "slice")).OK(t)
	sameText(t, "the slice", walsift(t, "dump", filepath.Join(out, "slice")).OK(t), walsift(t, "dump", dir).OK(t))
	b.run("bench", second, "--read=pread", "--block-size=256kB", "--runs=1").OK(t)
	b.run("replay", second, "--reader=physical").OK(t)

	tars := t.TempDir()
	archiveShell(t, tars, `tar cf wal.tar -C "$1" .; mkdir z; gzip -1 <wal.tar >z/wal.tar.gz; mkdir gap; cp "$1"/0* gap; rm "gap/$2"`, dir, names[1])
	url = b.upload("tars", tars)
	for _, operand := range []string{"/wal.tar", "/z", "/z/wal.tar.gz"} {
		b.equalsDisk(t, "verify", url+operand).OK(t)
	}
	for _, command := range []string{"verify", "dump", "find"} {
		if r := b.equalsDisk(t, command, url+"/gap"); r.Exit != 1 {
			t.Errorf("%s of a gap: exit status %d", command, r.Exit)
		}
	}
	b.equalsDisk(t, "verify", bucketURL+"/pgbackrest-15", bucketURL+"/diverged-18")

	cmd := b.command("verify", url)
	cmd.Env = append(cmd.Env, "AWS_SECRET_ACCESS_KEY=another-secret")
	if r := pgtest.Run(t, cmd); r.Exit != 2 || !strings.Contains(r.Stderr, url+": the service answered 403 SignatureDoesNotMatch") {
		t.Errorf("with a wrong secret: exit status %d: %s", r.Exit, r.Stderr)
	}
}

func TestBucketGivesNames(t *testing.T) {
	t.Parallel()
	s := pgtest.Start(t, "18")
	s.SQL("CREATE TABLE orders (n int)")
	dir := pgtest.TempDir(t)
	list := s.Command("psql", "-Xq")
	list.Stdin = strings.NewReader(walsift(t, "names", "--sql").OK(t))
	check(t, os.WriteFile(filepath.Join(dir, "names.csv"), []byte(pgtest.Run(t, list).OK(t)), 0o644))
	s.Stop()

	b := mockBucket(t)
	for _, source := range [][]string{{"--pgdata", b.upload("data", s.Data)}, {"--names", b.upload("lists", dir) + "/names.csv"}} {
		if r := b.equalsDisk(t, append([]string{"names"}, source...)...); !strings.Contains(r.OK(t), "orders") {
			t.Errorf("%v does not name the table", source)
		}
	}
	b.mock.Set(s3test.Settings{Fault: func(r s3test.Request) s3test.Fault {
		if strings.HasSuffix(r.Path, "/5/1259") {
			return s3test.Status(http.StatusForbidden, "AccessDenied")
		}
		return nil
	}})
	if r := b.run("names", "--pgdata", bucketURL+"/data"); r.Exit != 2 || r.Stdout != "" {
		t.Errorf("without pg_class: exit status %d: %s", r.Exit, r.Stderr)
	}
}

// Each thing that a command asks for is refused in turn. Wherever in the command that
// happens, it must not be taken for a fact about the WAL.
func TestBucketFailureIsNeverAVerdict(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, command string }{
		{"pgbackrest-15", "verify"}, {"diverged-18", "verify --format=prometheus"}, {"basebackup-18", "verify"},
		{"promotion-18", "dump --skip-damage -r XLOG"}, {"promotion-18", "dump --stats --shard=1/2 --skip-damage"},
		{"promotion-18", "stats --since=2020-01-01 --skip-damage --format=html"}, {"promotion-18", "find --since=2020-01-01"},
		{"promotion-18", "replay --no-timings"}, {"promotion-18", "dump --skip-damage --output=out"}, {"promotion-18", "slice --out=out"},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			b := mockBucket(t)
			args := append(strings.Fields(c.command), b.upload(c.name, captured(t, c.name).Dir))
			sound, asked := b.run(args...), map[string]bool{}
			for _, r := range b.mock.Traffic().Requests {
				asked[r.Path] = true
			}
			for _, path := range slices.Sorted(maps.Keys(asked)) {
				check(t, os.RemoveAll(filepath.Join(b.dir, "out")))
				b.mock.Set(s3test.Settings{Fault: func(r s3test.Request) s3test.Fault {
					if r.Path == path {
						return s3test.Status(http.StatusForbidden, "AccessDenied")
					}
					return nil
				}})
				r := b.run(args...)
				if r.Exit == sound.Exit && r.Stdout == sound.Stdout && r.Stderr == sound.Stderr && !strings.HasPrefix(c.command, "verify") {
					continue // it was only fetched ahead
				}
				printsRecords := strings.HasSuffix(c.command, "XLOG") && strings.HasPrefix(sound.Stdout, r.Stdout)
				_, err := os.Stat(filepath.Join(b.dir, "out"))
				saysWhy := strings.Count(r.Stderr, "\n") == 1 && strings.HasPrefix(r.Stderr, "walsift: error: "+bucketURL) && strings.Contains(r.Stderr, "403 AccessDenied")
				if r.Exit != 2 || !saysWhy || r.Stdout != "" && !printsRecords || err == nil {
					t.Errorf("without %s: exit status %d\n%.300s\n%s", path, r.Exit, r.Stdout, r.Stderr)
				}
			}
		})
	}
}

func TestBucketOutlastsRandomFaults(t *testing.T) {
	t.Parallel()
	b := mockBucket(t)
	url := b.upload("repo", captured(t, "pgbackrest-15").Dir)
	for seed := range *faultSeeds {
		random, failures := rand.New(rand.NewPCG(uint64(seed), 0)), map[string]int{}
		b.mock.Set(s3test.Settings{PageSize: 3, Fault: func(r s3test.Request) s3test.Fault {
			size := 1 + random.IntN(1<<random.IntN(17))
			faults := []s3test.Fault{
				s3test.Status(503, "SlowDown"), s3test.Status(500, "InternalError"), s3test.Reset,
				s3test.After(size, s3test.Reset), s3test.Short(size), s3test.IgnoreRange,
			}
			if random.IntN(2) == 0 || failures[r.Path] == 3 {
				return nil
			}
			failures[r.Path]++
			return faults[random.IntN(len(faults))]
		}})
		b.equalsDisk(t, []string{"verify", "dump"}[seed%2], url).OK(t)
	}
}

func TestBucketObjectThatIsAbsentOrBad(t *testing.T) {
	t.Parallel()
	b, dir := mockBucket(t), captured(t, "incident-18").Dir
	url, second := b.upload("a", dir), fileNames(t, dir)[1]
	b.mock.Set(s3test.Settings{Fault: func(r s3test.Request) s3test.Fault {
		if strings.HasSuffix(r.Path, second) {
			return s3test.Status(http.StatusNotFound, "NoSuchKey")
		}
		return nil
	}})
	if r := b.run("dump", "-q", url); r.Exit != 1 || !strings.Contains(r.Stderr, "removed while being read") {
		t.Errorf("an object that expires: exit status %d: %s", r.Exit, r.Stderr)
	}
	b.mock.Set(s3test.Settings{})
	data, err := os.ReadFile(filepath.Join(dir, second))
	check(t, err)
	b.mock.Put("wal/a/"+second, data[:len(data)/2])
	if r := b.run("verify", url); r.Exit != 1 || !strings.Contains(r.Stdout, url+"/"+second) {
		t.Errorf("an object that is stored short: exit status %d: %s", r.Exit, r.Stdout)
	}
}

// segmentsTouched returns how many segments have been asked for.
func segmentsTouched(traffic s3test.Traffic) int {
	touched := map[string]bool{}
	for _, r := range traffic.Requests {
		if !r.IsList {
			touched[r.Path] = true
		}
	}
	return len(touched)
}

// manySegments generates an archive of n segments, and returns their size on disk.
func manySegments(t testing.TB, n int, size string, args ...string) (dir string, bytes int64) {
	dir = filepath.Join(t.TempDir(), "wal")
	pgtest.Run(t, walsiftCommand(append([]string{"gen", "--out", dir, "--segment-size", size}, args...)...)).OK(t)
	names := fileNames(t, dir)
	if len(names) < n {
		t.Fatalf("gen wrote %d segments, and %d are needed", len(names), n)
	}
	for _, name := range names[n:] {
		check(t, os.Remove(filepath.Join(dir, name)))
	}
	info, err := os.Stat(filepath.Join(dir, names[0]))
	check(t, err)
	return dir, int64(n) * info.Size()
}

func TestBucketRequests(t *testing.T) {
	t.Parallel()
	const segments = 99
	dir, bytes := manySegments(t, segments, "1MB", "--workload=messages", "--duration=35s")
	b := mockBucket(t)
	url, names := b.upload("a", dir), fileNames(t, dir)
	middle, err := time.Parse(time.RFC3339Nano, walsiftJSON[verifyReport](t, 0, "verify", filepath.Join(dir, names[70])).Time)
	check(t, err)
	window := fmt.Sprintf("--since=%s --until=%s", middle.Format(time.RFC3339Nano), middle.Add(300*time.Millisecond).Format(time.RFC3339Nano))
	for _, c := range []struct {
		command string
		most    int
	}{
		{"verify -j1", segments}, {"verify -j16", segments}, {"dump -q -j2", segments}, {"stats --by=table", segments}, {"find", segments},
		{"dump -n1 -j16", 12}, {"dump -n1000 -j16", 12}, {"dump -q -j16 --shard=3/8", 20},
		{"dump -q -j16 " + window, 24}, {"stats -j16 " + window, 24}, {"find -j16 " + window, 24},
	} {
		// Once the reader is under way, answers wait for one another. That shows several in flight on any machine.
		waiting, several := 0, make(chan struct{})
		b.mock.Set(s3test.Settings{Fault: func(r s3test.Request) s3test.Fault {
			if name := filepath.Base(r.Path); c.most < segments || r.IsList || name < names[80] || waiting == 4 {
				return nil
			}
			if waiting++; waiting == 4 {
				close(several)
			}
			return func(x *s3test.Exchange) {
				select {
				case <-several:
					x.Serve(x.W)
				case <-time.After(10 * time.Second):
					s3test.Status(http.StatusForbidden, "FewerThanFourInFlight")(x)
				}
			}
		}})
		b.run(append(strings.Fields(c.command), url)...).OK(t)
		traffic := b.mock.Traffic()
		touched := segmentsTouched(traffic)
		t.Logf("%s: %d segments, %d requests, %d bytes", c.command, touched, len(traffic.Requests), traffic.Bytes)
		if touched > c.most || len(traffic.Requests) > touched+1 || traffic.Bytes > bytes {
			t.Errorf("%s takes too much", c.command)
		}
	}
}

func TestBucketLeavesBaseBackupsUnlisted(t *testing.T) {
	t.Parallel()
	b := mockBucket(t)
	url := b.upload("repo", captured(t, "pgbackrest-15").Dir)
	for i := range 20 {
		b.mock.Put(fmt.Sprintf("wal/repo/backup/shop/%dF/pg_data/PG_VERSION", i), []byte("15\n"))
	}
	b.run("verify", url).OK(t)
	for _, r := range b.mock.Traffic().Requests {
		if strings.Contains(r.Path, "/backup/") || r.IsList && r.Query.Get("delimiter") == "" && !strings.Contains(r.Path, "/15-1/") {
			t.Errorf("it asks for %s", r.Path)
		}
	}
}

func TestBucketFollow(t *testing.T) {
	t.Parallel()
	b, dir := mockBucket(t), unpacked(t, "promotion-18").Dir
	put := func(name string) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		if !strings.Contains(name, ".history") {
			name = name[:16] + "/" + name
		}
		b.mock.Put("wal/server/wals/"+name, data)
	}
	names := fileNames(t, dir)
	put(names[0])
	cmd := b.command("dump", "--follow", bucketURL+"/server")
	output, input, err := os.Pipe()
	check(t, err)
	defer output.Close()
	cmd.Stdout = input
	p := pgtest.Spawn(t, cmd)
	check(t, input.Close())
	lines := bufio.NewReader(output)
	for i, want := range slices.Collect(strings.Lines(walsift(t, "dump", dir).OK(t))) {
		if got, _ := lines.ReadString('\n'); got != want {
			t.Fatalf("line %d is %q, want %q", i, got, want)
		}
		if i == 0 { // the history first, and then the segments, as a server archives them
			put("00000002.history")
			for _, name := range names[1:] {
				put(name)
			}
		}
	}
	b.mock.Set(s3test.Settings{Fault: func(s3test.Request) s3test.Fault { return s3test.Status(http.StatusForbidden, "AccessDenied") }})
	if r := p.Wait(); r.Exit != 2 || !strings.Contains(r.Stderr, "AccessDenied") {
		t.Errorf("exit status %d: %s", r.Exit, r.Stderr)
	}
	if r := b.mock.Traffic().Requests[0]; r.Query.Get("start-after") == "" {
		t.Errorf("it lists all of %s again", r.Path)
	}
}

func TestBucketRefusals(t *testing.T) {
	t.Parallel()
	b := mockBucket(t)
	url := b.upload("a", captured(t, "torn-18").Dir)
	for _, c := range []struct{ variable, command, want string }{
		{"", "dump s3://user:hunter2@wal/a", "a user, a password or a port"},
		{"", "dump --pth=s3://user:hun/hunter2@wal/a", "a user, a password or a port"},
		{"", "dump -ps3://hunter2@wal/a", "a user, a password or a port"},
		{"AWS_ENDPOINT_URL=" + strings.Replace(b.endpoint, "//", "//user:hunter2@", 1), "dump " + url, "a user or a password"},
		{"AWS_ENDPOINT_URL_S3=hunter2", "dump " + url, "not a URL"},
		{"AWS_MAX_ATTEMPTS=0", "dump " + url, "AWS_MAX_ATTEMPTS"},
		{"AWS_ACCESS_KEY_ID=", "dump " + url, "only one of"},
		{"", "dump gs://wal/a?key=hunter2", "gs:// is not supported"},
		{"", "dump s3://", "not the name of a bucket"},
		{"", "dump s3://other/a", "s3://other/a: the service answered 404 NoSuchBucket"},
		{"", "dump s3://wal/b", "s3://wal/b: there is no such object"},
		{"", "dump --read=mmap " + url, "only pread"},
		{"", "dump --output=s3://wal/out " + url, "--output cannot be in a bucket"},
		{"", "slice --out=s3://wal/out " + url, "--out cannot be in a bucket"},
		{"", "gen --workload=tpcb --out=s3://wal/out", "--out cannot be in a bucket"},
		{"", "dump --passphrase-file=hunter2 " + url, "--passphrase-file: the file cannot be read"},
	} {
		cmd := b.command(strings.Fields(c.command)...)
		if c.variable != "" {
			cmd.Env = append(cmd.Env, c.variable)
		}
		if r := pgtest.Run(t, cmd); r.Exit != 2 || !strings.Contains(r.Stderr, c.want) || strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("%s %s: exit status %d: %s", c.variable, c.command, r.Exit, r.Stderr)
		}
	}
	if r := walsift(t, "dump", url); !strings.Contains(r.Stderr, "ThisTestHasNoEndpoint") {
		t.Errorf("a test without an endpoint gets: %s", r.Stderr)
	}
}

func TestBucketCredentials(t *testing.T) {
	t.Parallel()
	b, dir := mockBucket(t), t.TempDir()
	url := b.upload("a", captured(t, "torn-18").Dir)
	file := func(name, text string) string {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	profiles := "AWS_SHARED_CREDENTIALS_FILE=" + file("credentials", "[default]\naws_access_key_id=DEFAULT\naws_secret_access_key=hunter2\n"+
		"[other]\naws_access_key_id=OTHER\naws_secret_access_key=hunter2\n[role]\nrole_arn=x\n")
	const keys = `"SecretAccessKey":"hunter2","Token":"token","Expiration":"2100-01-01T00:00:00Z","Code":"Success"}`

	// One more mock plays the services that hand out roles.
	roles := s3test.Start()
	defer roles.Close()
	answer := func(r s3test.Request) s3test.Fault {
		switch {
		case r.Method == http.MethodPost:
			return s3test.Page(`<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>` +
				`<AccessKeyId>WEB</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey><Expiration>2100-01-01T00:00:00Z</Expiration>` +
				`</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		case strings.HasPrefix(r.Path, "container"):
			return s3test.Page(`{"AccessKeyId":"CONTAINER",` + keys)
		case strings.HasSuffix(r.Path, "/role"):
			return s3test.Page(`{"AccessKeyId":"INSTANCE",` + keys)
		}
		return s3test.Page("role")
	}
	for _, c := range []struct {
		variables     []string
		signedBy, err string
		asksForRole   bool
	}{
		{[]string{profiles, "AWS_ACCESS_KEY_ID=ENV", "AWS_SECRET_ACCESS_KEY=hunter2", "AWS_REGION=eu-west-3"}, "ENV/", "", false},
		{[]string{profiles}, "DEFAULT/", "", false},
		{[]string{profiles, "AWS_PROFILE=other"}, "OTHER/", "", false},
		{[]string{profiles, "AWS_PROFILE=role"}, "", "role_arn", false},
		{[]string{profiles, "AWS_PROFILE=absent"}, "", `profile "absent"`, false},
		{[]string{"AWS_SHARED_CREDENTIALS_FILE=" + file("broken", "[default]\nhunter2\n")}, "", "cannot be parsed", false},
		{[]string{"AWS_WEB_IDENTITY_TOKEN_FILE=" + file("token", "x"), "AWS_ROLE_ARN=x", "AWS_ENDPOINT_URL_STS=" + roles.URL}, "WEB/", "", true},
		{[]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + roles.URL + "/container"}, "CONTAINER/", "", true},
		{nil, "", "", false},
	} {
		b.mock.Set(s3test.Settings{})
		roles.Set(s3test.Settings{Fault: answer})
		cmd := b.command("dump", "-n1", url)
		cmd.Env = slices.Concat(cmd.Env, []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + roles.URL}, c.variables)
		r := pgtest.Run(t, cmd)
		if (r.Exit != 0) != (c.err != "") || !strings.Contains(r.Stderr, c.err) || strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("%v: exit status %d: %s", c.variables, r.Exit, r.Stderr)
		}
		for _, request := range b.mock.Traffic().Requests {
			if signature := request.Header.Get("Authorization"); !strings.Contains(signature, c.signedBy) || (signature == "") != (c.signedBy == "") {
				t.Errorf("%v: signed as %q", c.variables, signature)
			}
		}
		if n := len(roles.Traffic().Requests); (n > 0) != c.asksForRole {
			t.Errorf("%v: %d requests for a role", c.variables, n)
		}
	}

	// The metadata service is played by the mock too. It gets one second, which a loaded machine may miss.
	pgtest.WaitFor(t, "the instance's role", func() bool {
		cmd := b.command("dump", "-n1", url)
		cmd.Env = append(cmd.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_EC2_METADATA_SERVICE_ENDPOINT="+roles.URL, "AWS_EC2_METADATA_DISABLED=false")
		b.mock.Set(s3test.Settings{})
		pgtest.Run(t, cmd).OK(t)
		return strings.Contains(b.mock.Traffic().Requests[0].Header.Get("Authorization"), "INSTANCE/")
	})
}
