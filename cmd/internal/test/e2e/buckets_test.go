package e2e

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
	"github.com/walsift/walsift/cmd/internal/test/s3test"
)

// This file gives any test a bucket named wal, in real MinIO or in the mock.

// bucket is s3://wal on a server that the test has started.
type bucket struct {
	t        testing.TB
	endpoint string
	mock     *s3test.Server // nil for MinIO
	client   *minio.Client  // nil for the mock
	// dir has each directory that was uploaded as disk-wal/NAME, which is as long as its URL.
	dir string
}

const bucketURL, bucketOnDisk = "s3://wal", "disk-wal"

func newBucket(t testing.TB, endpoint string) *bucket {
	b := &bucket{t: t, endpoint: endpoint, dir: t.TempDir()}
	check(t, os.Mkdir(filepath.Join(b.dir, bucketOnDisk), 0o755))
	return b
}

// mockBucket needs only Go.
func mockBucket(t testing.TB) *bucket {
	s := s3test.Start()
	t.Cleanup(s.Close)
	b := newBucket(t, s.URL)
	b.mock = s
	return b
}

// minioBucket starts MinIO on 127.0.0.1.
func minioBucket(t testing.TB) *bucket {
	t.Helper()
	program, home := pgtest.Program(t, "minio"), t.TempDir()
	// MinIO takes no open socket, so the port is closed again, and may be gone by then.
	for range 5 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		address := l.Addr().String()
		check(t, l.Close())
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		check(t, err)
		cmd := pgtest.Command(program, "server", "--address", address, "--console-address", "127.0.0.1:0", filepath.Join(home, "data"))
		cmd.Env = append(cmd.Env, "HOME="+home, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
			"MINIO_ROOT_USER="+s3test.AccessKeyID, "MINIO_ROOT_PASSWORD="+s3test.SecretAccessKey)
		cmd.Stdout, cmd.Stderr = log, log
		server := pgtest.Spawn(t, cmd)
		check(t, log.Close())
		t.Cleanup(func() {
			_ = server.Kill()
			server.Wait()
		})
		// Nothing is sent to the port until this very server says that it has it.
		pgtest.WaitFor(t, "MinIO", func() bool {
			text, _ := os.ReadFile(log.Name())
			return !server.Running() || strings.Contains(string(text), "API: http://"+address)
		})
		if !server.Running() {
			continue
		}
		b := newBucket(t, "http://"+address)
		b.client, err = minio.New(address, &minio.Options{
			Creds: credentials.NewStaticV4(s3test.AccessKeyID, s3test.SecretAccessKey, ""), Region: "us-east-1", Transport: new(http.Transport),
		})
		check(t, err)
		check(t, b.client.MakeBucket(t.Context(), "wal", minio.MakeBucketOptions{}))
		return b
	}
	t.Fatal("MinIO does not start")
	return nil
}

// upload puts the files under dir in the bucket, and returns their URL.
func (b *bucket) upload(name, dir string) string {
	b.t.Helper()
	check(b.t, os.Symlink(dir, filepath.Join(b.dir, bucketOnDisk, name)))
	if b.mock != nil {
		check(b.t, b.mock.PutDir("wal/"+name, dir))
		return bucketURL + "/" + name
	}
	check(b.t, fs.WalkDir(os.DirFS(dir), ".", func(file string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			_, err = b.client.FPutObject(b.t.Context(), "wal", name+"/"+file, filepath.Join(dir, file), minio.PutObjectOptions{})
		}
		return err
	}))
	return bucketURL + "/" + name
}

// command prepares the program to read the bucket.
func (b *bucket) command(args ...string) *exec.Cmd {
	cmd := walsiftCommand(args...)
	cmd.Dir, cmd.Env = b.dir, append(cmd.Env, "AWS_ENDPOINT_URL="+b.endpoint)
	return cmd
}

func (b *bucket) run(args ...string) pgtest.Result {
	b.t.Helper()
	return pgtest.Run(b.t, b.command(args...))
}

// equalsDisk requires the same output, messages and exit status from the bucket as from
// the directories that were uploaded. It returns those from the bucket.
func (b *bucket) equalsDisk(t *testing.T, args ...string) pgtest.Result {
	t.Helper()
	onDisk := make([]string, len(args))
	for i, arg := range args {
		onDisk[i] = strings.ReplaceAll(arg, bucketURL, bucketOnDisk)
	}
	want, got := pgtest.Run(t, b.command(onDisk...)), pgtest.Run(t, b.command(args...))
	plain := strings.NewReplacer(filepath.Join(b.dir, bucketOnDisk), bucketURL, bucketOnDisk, bucketURL).Replace
	what := strings.Join(args, " ")
	sameText(t, what+": the output", plain(got.Stdout), plain(want.Stdout))
	sameText(t, what+": the messages", plain(got.Stderr), plain(want.Stderr))
	if got.Exit != want.Exit {
		t.Errorf("%s: exit status %d, and %d from disk", what, got.Exit, want.Exit)
	}
	return got
}
