package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/walsift/walsift/cmd/internal/awsenv"
	"github.com/walsift/walsift/cmd/internal/cmdline"
	"github.com/walsift/walsift/cmd/internal/getopt"
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/s3"
)

// This file lets a URL stand for a path.

const bucketScheme = "s3://"

func isBucketURL(path string) bool { return strings.HasPrefix(path, bucketScheme) }

// urlAuthority matches a URL, alone or as an option's value, up to the end of its host.
var urlAuthority = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:--?[\w-]+=|-\w)??([A-Za-z][A-Za-z0-9]+)://([^/]*)`)
})

// refuseSecretsInURLs comes before any message can repeat an argument. A password may have
// a slash in it, so a colon in a bucket's name counts too.
func refuseSecretsInURLs(args []string) error {
	for _, arg := range args {
		if !strings.Contains(arg, "://") {
			continue
		}
		m := urlAuthority().FindStringSubmatch(arg)
		if m != nil && strings.HasSuffix(strings.ToLower(m[1]), "s3") && strings.ContainsAny(m[2], "@:") {
			return cmdline.Errorf("a URL with a user, a password or a port is refused: give s3://BUCKET/PREFIX, and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL")
		}
	}
	return nil
}

// bucketFlags are the options whose value may be in a bucket.
var bucketFlags = []string{"path", "pgdata", "names"}

// refuseBucketsInFlags keeps a URL from being taken for a directory named "s3:".
func refuseBucketsInFlags(settings []getopt.Setting) error {
	for _, s := range settings {
		if isBucketURL(s.Value) && !slices.Contains(bucketFlags, s.Name) {
			return cmdline.Errorf("--%s cannot be in a bucket: walsift never writes to one, and reads only WAL and names from one", s.Name)
		}
	}
	return nil
}

// refuseOtherURLs does not repeat the URL, which may have a secret anywhere in it.
func refuseOtherURLs(paths []string) error {
	for _, path := range paths {
		if !strings.Contains(path, "://") || isBucketURL(path) {
			continue
		}
		if _, err := os.Stat(path); err != nil && urlAuthority().MatchString(path) {
			return cmdline.Errorf("%s:// is not supported: give s3://BUCKET/PREFIX, with AWS_ENDPOINT_URL for a service other than Amazon's", urlAuthority().FindStringSubmatch(path)[1])
		}
	}
	return nil
}

// remotes is the buckets that one command reads, and what has been opened in them.
type remotes struct {
	config  *s3.Config
	buckets map[string]fs.FS // by s3://BUCKET

	mu       sync.Mutex
	archives []*reader.Archive
	failed   error // while reading something other than WAL
}

// mount returns the bucket of a URL, and the path within it.
func (r *remotes) mount(c *cli.Context, url string) (bucket fs.FS, within string, err error) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(url, bucketScheme), "/")
	if r.config == nil {
		config, err := awsenv.Config(c.Context)
		if err != nil {
			return nil, "", err
		}
		r.config, r.buckets = &config, map[string]fs.FS{}
	}
	root := bucketScheme + name
	if r.buckets[root] == nil {
		bucket, err := s3.New(c.Context, name, *r.config)
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", root, err)
		}
		r.buckets[root] = bucket
	}
	return r.buckets[root], cmp.Or(path.Clean("/" + rest)[1:], "."), nil
}

func (r *remotes) watch(a *reader.Archive) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.archives = append(r.archives, a)
}

// failure returns the first failure of the network or the service, or nil. Some steps pass
// over errors, as a search for a time does. So whatever they returned, no report is printed
// after a failure, and the exit status is 2.
func (r *remotes) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.failed
	for _, a := range r.archives {
		err = cmp.Or(err, a.Err())
	}
	return err
}

// statPath is os.Stat for a path or a URL.
func statPath(c *cli.Context, path string) (fs.FileInfo, error) {
	if !isBucketURL(path) {
		return os.Stat(path)
	}
	fsys, err := openInBucket(c, path)
	if err != nil {
		return nil, err
	}
	return fs.Stat(fsys, ".")
}

// openDirectory is os.DirFS for a path or a URL, but fails if the directory cannot be read.
func openDirectory(c *cli.Context, dir string) (fs.FS, error) {
	if !isBucketURL(dir) {
		_, err := os.ReadDir(dir)
		return os.DirFS(dir), err
	}
	fsys, err := openInBucket(c, dir)
	if err == nil {
		_, err = fs.ReadDir(fsys, ".")
	}
	return fsys, err
}

// openInBucket returns a file system whose root is a URL's object or directory.
func openInBucket(c *cli.Context, dir string) (fs.FS, error) {
	r := &invocationOf(c).remotes
	bucket, within, err := r.mount(c, dir)
	return watchedFS{r, bucket, strings.TrimRight(dir, "/"), within}, err
}

// openFile is os.Open for a path or a URL.
func openFile(c *cli.Context, path string) (io.ReadCloser, error) {
	if !isBucketURL(path) {
		return os.Open(path)
	}
	fsys, err := openInBucket(c, path)
	if err != nil {
		return nil, err
	}
	return fsys.Open(".")
}

// watchedFS is a part of a bucket whose failures are kept, even if its reader passes over them.
type watchedFS struct {
	remotes     *remotes
	bucket      fs.FS
	url, within string
}

// judge gives an error its URL, and keeps it unless it says only that a file is absent.
func (w watchedFS) judge(name string, err error) error {
	if err == nil || err == io.EOF {
		return err
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	err = fmt.Errorf("%s: %w", strings.TrimSuffix(w.url+"/"+name, "/."), err)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
		w.remotes.mu.Lock()
		defer w.remotes.mu.Unlock()
		w.remotes.failed = cmp.Or(w.remotes.failed, err)
	}
	return err
}

func (w watchedFS) Open(name string) (fs.File, error) {
	if err := w.remotes.failure(); err != nil {
		return nil, err
	}
	f, err := w.bucket.Open(path.Join(w.within, name))
	if err != nil {
		return nil, w.judge(name, err)
	}
	return watchedFile{f, w, name}, nil
}

func (w watchedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := w.remotes.failure(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(w.bucket, path.Join(w.within, name))
	return entries, w.judge(name, err)
}

type watchedFile struct {
	fs.File
	fsys watchedFS
	name string
}

func (f watchedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, f.fsys.judge(f.name, err)
}

// openURLs opens operands of which some are URLs. pg_waldump takes none, so only its
// simplest rules apply: two segments in one directory are a range, and a bare name is
// looked for in --path, or beside the first segment.
func openURLs(c *cli.Context, dir string, operands []string, o reader.Options) (*reader.Archive, error) {
	if o.Method != reader.Pread {
		return nil, cmdline.Errorf("--read %v is a way to read files on disk: a bucket has only pread", o.Method)
	}
	if len(operands) == 0 {
		o.OneTimeline, operands, dir = true, []string{dir}, ""
	}
	paths := slices.Clone(operands)
	for i, operand := range operands {
		isBare := !strings.ContainsAny(operand, `/\`) && operand != "-"
		_, notHere := os.Stat(operand)
		switch {
		case isBare && isBucketURL(dir):
			paths[i] = strings.TrimRight(dir, "/") + "/" + operand
		case isBare && i == 1 && len(operands) == 2 && notHere != nil && isSegmentName(operand) && isSegmentName(paths[0]):
			paths[i] = paths[0][:strings.LastIndex(paths[0], "/")+1] + operand
		case !isBucketURL(operand):
			paths[i] = findOperand(c, dir, operand)
		}
	}
	r := &invocationOf(c).remotes
	for _, path := range paths {
		if !isBucketURL(path) {
			continue
		}
		if _, _, err := r.mount(c, path); err != nil {
			return nil, err
		}
	}
	o.Remote = r.buckets

	open := func() (*reader.Archive, error) { return reader.OpenFiles(paths, o) }
	switch first, last := paths[0], paths[len(paths)-1]; {
	case len(paths) == 2 && isSegmentName(first) && isSegmentName(last) && path.Dir(first) == path.Dir(last):
		open = func() (*reader.Archive, error) { return reader.OpenBetween(first, last, o) }
	case len(paths) > 1:
		o.WholePages = false
	case !o.OneTimeline:
		info, err := statPath(c, first)
		if err != nil {
			return nil, err
		}
		o.WholePages = o.WholePages && !info.IsDir()
	}
	a, err := open()
	if err == nil {
		r.watch(a)
	}
	return a, err
}
