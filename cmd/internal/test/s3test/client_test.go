package s3test

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/walsift/walsift/reader/s3"
)

// These are the tests of package reader/s3, which cannot import this package itself.

func start(t *testing.T, c s3.Config) (*Server, *s3.FS) {
	t.Helper()
	s := Start()
	t.Cleanup(s.Close)
	c.Endpoint = s.URL
	c.Credentials = func() (s3.Credentials, error) {
		return s3.Credentials{AccessKeyID: AccessKeyID, SecretAccessKey: SecretAccessKey}, nil
	}
	bucket, err := s3.New(t.Context(), "wal", c)
	if err != nil {
		t.Fatal(err)
	}
	return s, bucket
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// inTurn gives the first requests of one kind these faults, and the rest the last of them.
func inTurn(isList bool, faults ...Fault) Settings {
	return Settings{Fault: func(r Request) (f Fault) {
		if r.IsList == isList {
			if f = faults[0]; len(faults) > 1 {
				faults = faults[1:]
			}
		}
		return f
	}}
}

func count(s *Server, isList bool) (n int) {
	for _, r := range s.Traffic().Requests {
		if r.IsList == isList {
			n++
		}
	}
	return n
}

func TestBucketIsAFileSystem(t *testing.T) {
	s, bucket := start(t, s3.Config{})
	names := []string{"a b+c/é&<.txt", "empty", "x/0000000100000000/1", "x/0000000100000001/2", "x/0000000100000001/deep/3", "x/00000002.history", "x-y"}
	for _, name := range names {
		s.Put("wal/"+name, []byte(strings.TrimPrefix(name, "empty")))
	}
	for _, marker := range []string{"x/", "x/0000000100000000/", "x"} {
		s.Put("wal/"+marker, nil)
	}
	s.Put("wal/x//odd", []byte("odd"))
	s.Set(Settings{PageSize: 2})
	if err := fstest.TestFS(bucket, append(names, "x/%2F/odd")...); err != nil {
		t.Fatal(err)
	}
	for _, r := range s.Traffic().Requests {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s was sent", r.Method, r.Path)
		}
	}
}

func TestObjectFaults(t *testing.T) {
	data := noise(200_000)
	for _, c := range []struct {
		name     string
		faults   []Fault
		requests int
		err      string
	}{
		{"503, 500, 429 and 408 pass", []Fault{Status(503, "SlowDown"), Status(500, "InternalError"), Status(429, "TooMany"), Status(408, "Late"), nil}, 5, ""},
		{"resets pass", []Fault{After(1, Reset), Reset, nil}, 3, ""},
		{"a stall before the answer", []Fault{Stall, nil}, 2, ""},
		{"a stall in the body", []Fault{After(70_000, Stall), nil}, 2, ""},
		{"more cuts than attempts", []Fault{After(25_000, Reset)}, 8, ""},
		{"a body that ends too soon", []Fault{Short(100), nil}, 2, ""},
		{"a range that is ignored", []Fault{After(5000, Reset), IgnoreRange}, 2, ""},
		{"503 for ever", []Fault{Status(503, "SlowDown")}, 5, "503 SlowDown: A test asked for this (after 5 attempts)"},
		{"empty bodies for ever", []Fault{Short(0)}, 5, "ended before the object did"},
		{"stalls for ever", []Fault{Stall}, 3, "stopped sending"},
		{"400", []Fault{Status(400, "RequestTimeout")}, 1, "400 RequestTimeout"},
		{"403", []Fault{Status(403, "AccessDenied")}, 1, "403 AccessDenied"},
		{"cold storage", []Fault{Status(403, "InvalidObjectState")}, 1, "InvalidObjectState: the object is in cold storage"},
		{"the bucket has gone", []Fault{Status(404, "NoSuchBucket")}, 1, "404 NoSuchBucket"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			config := s3.Config{Attempts: 5}
			if strings.Contains(c.name, "stall") {
				config.Timeout = time.Second
			}
			s, bucket := start(t, config)
			s.Put("wal/object", data)
			s.Set(inTurn(false, c.faults...))
			got, err := fs.ReadFile(bucket, "object")
			switch {
			case c.err == "" && (err != nil || !bytes.Equal(got, data)):
				t.Errorf("%d bytes, and %v", len(got), err)
			case c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)):
				t.Errorf("got %v, want %q", err, c.err)
			case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrNotExist):
				t.Errorf("%v passes for a fact about the object", err)
			}
			// On a loaded machine, any request may stall for a second.
			if n := count(s, false); n != c.requests && config.Timeout == 0 {
				t.Errorf("%d requests, want %d", n, c.requests)
			}
		})
	}
}

func TestResumingKeepsToOneVersion(t *testing.T) {
	s, bucket := start(t, s3.Config{})
	s.Put("wal/object", noise(100_000))
	s.Set(inTurn(false, After(5000, func(x *Exchange) {
		s.Put("wal/object", make([]byte, 100_000))
		Reset(x)
	}), nil))
	if _, err := fs.ReadFile(bucket, "object"); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("got %v", err)
	}
	requests := s.Traffic().Requests
	if h := requests[len(requests)-1].Header; h.Get("Range") != "bytes=5000-" || h.Get("If-Match") == "" {
		t.Errorf("it was resumed with %v", h)
	}
}

func TestObjectThatChangedSinceTheListing(t *testing.T) {
	s, bucket := start(t, s3.Config{})
	for _, name := range []string{"shorter", "longer", "gone"} {
		s.Put("wal/"+name, noise(100))
	}
	if _, err := bucket.ReadDir("."); err != nil {
		t.Fatal(err)
	}
	s.Put("wal/shorter", noise(50))
	s.Put("wal/longer", noise(150))
	s.Delete("wal/gone")
	for _, name := range []string{"shorter", "longer"} {
		if _, err := fs.ReadFile(bucket, name); err == nil || !strings.Contains(err.Error(), "replaced") {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, err := fs.ReadFile(bucket, "gone")
	if entries, _ := bucket.ReadDir("."); !errors.Is(err, fs.ErrNotExist) || len(entries) != 2 {
		t.Errorf("gone: %v, and %d are listed", err, len(entries))
	}
}

func TestListingFaults(t *testing.T) {
	const head = "<ListBucketResult><Name>wal</Name><IsTruncated>true</IsTruncated>"
	for _, c := range []struct {
		name   string
		faults []Fault
		err    string
	}{
		{"errors between pages", []Fault{nil, Status(503, "SlowDown"), nil, Reset, nil}, ""},
		{"a page that is cut", []Fault{nil, After(150, Reset), Short(150), nil}, ""},
		{"an empty page", []Fault{Page(head + "<NextContinuationToken>a</NextContinuationToken></ListBucketResult>"), nil}, ""},
		{"every page is cut", []Fault{nil, Short(150)}, "EOF"},
		{"no body", []Fault{Page("")}, "EOF"},
		{"a web page", []Fault{Page("<html><body>Welcome</body></html>")}, "not a listing"},
		{"no token", []Fault{Page(head + "</ListBucketResult>")}, "continuation token"},
		{"one token for ever", []Fault{Page(head + "<NextContinuationToken>a</NextContinuationToken></ListBucketResult>")}, "repeats a page"},
		{"a refusal of the second page", []Fault{nil, Status(403, "AccessDenied")}, "403 AccessDenied"},
		{"NoSuchKey", []Fault{Status(404, "NoSuchKey")}, "not a listing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s, bucket := start(t, s3.Config{Attempts: 3})
			for i := range 7 {
				s.Put(fmt.Sprint("wal/dir/", i), nil)
			}
			settings := inTurn(true, c.faults...)
			settings.PageSize = 2
			s.Set(settings)
			entries, err := bucket.ReadDir("dir")
			if c.err == "" && (err != nil || len(entries) != 7) || c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)) {
				t.Errorf("%d entries, and %v", len(entries), err)
			}
			if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%v passes for a fact about the bucket", err)
			}
		})
	}
}

func TestFoldersTakeOneListing(t *testing.T) {
	s, bucket := start(t, s3.Config{})
	put := func(folder, n int) { s.Put(fmt.Sprintf("wal/a/00000001%08X/00000001%08[1]X%08X", folder, n), nil) }
	files := func() (n int) {
		if err := fs.WalkDir(bucket, "a", func(_ string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() {
				n++
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
		return n
	}
	for folder := range 40 {
		put(folder, 1)
	}
	if n := files(); n != 40 || count(s, true) != 2 {
		t.Errorf("%d files in %d listings", n, count(s, true))
	}

	put(39, 0)
	put(40, 0)
	s.Put("wal/a/00000002.history", nil)
	s.Set(Settings{})
	bucket.Relist("0000000100000027")
	n, requests := files(), s.Traffic().Requests
	fromStart := func(r Request) bool { return r.Query.Get("start-after") != "a/0000000100000027" }
	if n != 43 || len(requests) > 3 || slices.ContainsFunc(requests[len(requests)-2:], fromStart) {
		t.Errorf("%d files after %v", n, requests)
	}
}

func TestRegionIsFollowed(t *testing.T) {
	s, bucket := start(t, s3.Config{})
	s.Put("wal/object", []byte("x"))
	s.Set(Settings{Fault: func(r Request) Fault {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			return nil
		}
		return func(x *Exchange) {
			x.W.Header().Set("x-amz-bucket-region", "eu-north-1")
			Status(301, "PermanentRedirect")(x)
		}
	}})
	if got, err := fs.ReadFile(bucket, "object"); string(got) != "x" {
		t.Error(err)
	}
}

func TestCertificateMustBeTrusted(t *testing.T) {
	s := Start()
	defer s.Close()
	s.Put("wal/object", []byte("x"))
	secure := httptest.NewUnstartedServer(s)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	for _, trusted := range []bool{false, true} {
		roots := x509.NewCertPool()
		if trusted {
			roots.AddCert(secure.Certificate())
		}
		bucket, err := s3.New(t.Context(), "wal", s3.Config{Endpoint: secure.URL, RootCAs: roots})
		if err == nil {
			_, err = fs.ReadFile(bucket, "object")
		}
		if text := fmt.Sprint(err); (err == nil) != trusted || !trusted && (!strings.Contains(text, "certificate") || strings.Contains(text, "attempts")) {
			t.Errorf("trusted is %v: %v", trusted, err)
		}
	}
}

func TestContextEndsAStall(t *testing.T) {
	s := Start()
	defer s.Close()
	ctx, cancel := context.WithCancel(t.Context())
	s.Set(inTurn(true, func(x *Exchange) { cancel(); Stall(x) }))
	bucket, err := s3.New(ctx, "wal", s3.Config{Endpoint: s.URL, Timeout: time.Hour})
	if err == nil {
		_, err = bucket.ReadDir(".")
	}
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
