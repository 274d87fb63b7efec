package s3

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/walsift/walsift/reader/internal/layout"
)

// A directory is listed with a delimiter, so that what lies under its subdirectories, such
// as the base backups, costs nothing until someone asks for it. The exception is the
// folders that pgBackRest and Barman name for the first 16 digits of their segments. There
// may be thousands, so one listing without a delimiter serves them all.

// listings is what is known of the bucket.
type listings struct {
	mu      sync.Mutex            // held during a request too, so that none is sent twice
	dirs    map[string]*directory // by path
	singles map[string]*entry     // what was asked for by its path alone; nil if it is absent
	probed  map[string]bool       // the directories in which a segment has been asked for in that way
}

type directory struct {
	files, subdirs map[string]*entry
	exists         bool // it has some key, if only the empty object that stands for it

	stale bool // the names at or after from have to be listed again
	from  string
}

func newDirectory() *directory {
	return &directory{files: map[string]*entry{}, subdirs: map[string]*entry{}}
}

// add takes a key, less the directory's own prefix.
func (d *directory) add(key string, object minio.ObjectInfo) {
	d.exists = true
	if part, _, isDeeper := strings.Cut(key, "/"); isDeeper {
		d.subdirs[nameOf(part)] = &entry{name: nameOf(part), isDir: true}
	} else if key != "" {
		d.files[nameOf(key)] = &entry{name: nameOf(key), size: object.Size, modified: object.LastModified, etag: strings.Trim(object.ETag, `"`)}
	}
}

// keepBefore takes from an older listing the names that were not listed again.
func (d *directory) keepBefore(old *directory) {
	for _, pair := range [...][2]map[string]*entry{{d.files, old.files}, {d.subdirs, old.subdirs}} {
		for name, e := range pair[1] {
			if key := keyOf(name); key < old.from || key == old.from && !e.isDir {
				pair[0][name], d.exists = e, true
			}
		}
	}
}

// find prefers a directory, unless an object of the same name has something in it. Some
// tools mark a directory with an empty one.
func (d *directory) find(name string) *entry {
	if file := d.files[name]; file != nil && (file.size > 0 || d.subdirs[name] == nil) {
		return file
	}
	return d.subdirs[name]
}

// ReadDir lists a directory, or returns the listing that it has kept.
func (f *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "list", Path: name, Err: fs.ErrInvalid}
	}
	f.listings.mu.Lock()
	defer f.listings.mu.Unlock()
	d, err := f.directory(name)
	if err == nil && !d.exists && name != "." {
		err = noSuchKey{}
	}
	if err != nil {
		return nil, &fs.PathError{Op: "list", Path: name, Err: err}
	}
	entries := make([]fs.DirEntry, 0, len(d.files)+len(d.subdirs))
	for _, e := range d.subdirs {
		entries = append(entries, e)
	}
	for _, e := range d.files {
		if d.find(e.name) == e {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(x, y fs.DirEntry) int { return strings.Compare(x.Name(), y.Name()) })
	return entries, nil
}

// Stat describes an object or a directory. It goes by listings, and never sends HEAD.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	e, err := f.stat("stat", name)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (f *FS) stat(op, name string) (*entry, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	f.listings.mu.Lock()
	defer f.listings.mu.Unlock()
	e, err := f.find(name)
	if e == nil && err == nil {
		err = noSuchKey{}
	}
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return e, nil
}

// find returns nil if there is no such object or directory. It lists no more of the parent
// than it must, since the user may not be allowed to.
func (f *FS) find(name string) (*entry, error) {
	l, parent, base := &f.listings, path.Dir(name), path.Base(name)
	if name == "." {
		return &entry{name: name, isDir: true}, nil
	}
	if d := l.dirs[parent]; d != nil {
		return d.find(base), nil
	}
	if e, known := l.singles[name]; known {
		return e, nil
	}
	kind := layout.Parse(base).Kind
	if kind == layout.Segment && l.probed[parent] { // there may be many more to come
		d, err := f.directory(parent)
		if err != nil {
			return nil, err
		}
		return d.find(base), nil
	}
	l.probed[parent] = l.probed[parent] || kind == layout.Segment
	ways := []func(string) (*entry, error){f.findObject, f.findDirectory}
	if kind == layout.Unknown {
		slices.Reverse(ways)
	}
	e, err := ways[0](name)
	if e == nil && err == nil {
		e, err = ways[1](name)
	}
	if err == nil {
		l.singles[name] = e
	}
	return e, err
}

func (f *FS) findDirectory(name string) (*entry, error) {
	if d, err := f.directory(name); err != nil || !d.exists {
		return nil, err
	}
	return &entry{name: path.Base(name), isDir: true}, nil
}

// findObject needs only the first page, since a key sorts before all that begin with it.
func (f *FS) findObject(name string) (*entry, error) {
	d, prefix := newDirectory(), prefixOf(path.Dir(name))
	err := f.list(query{prefix: keyOf(name), delimiter: "/", firstPage: true}, func(o minio.ObjectInfo) {
		d.add(strings.TrimPrefix(o.Key, prefix), o)
	})
	return d.find(path.Base(name)), err
}

// directory returns a listing that is up to date.
func (f *FS) directory(name string) (*directory, error) {
	l := &f.listings
	old := l.dirs[name]
	if old != nil && !old.stale {
		return old, nil
	}
	if parent, base := l.dirs[path.Dir(name)], path.Base(name); parent != nil && parent.subdirs[base] != nil && layout.IsPrefixDir(base) {
		if err := f.listFolders(path.Dir(name), parent); err != nil {
			return nil, err
		}
		return l.dirs[name], nil
	}
	d, q := newDirectory(), query{prefix: prefixOf(name), delimiter: "/"}
	if old != nil && old.from != "" {
		q.after = q.prefix + old.from
		d.keepBefore(old)
	}
	if err := f.list(q, func(o minio.ObjectInfo) { d.add(o.Key[len(q.prefix):], o) }); err != nil {
		return nil, err
	}
	l.dirs[name] = d
	return d, nil
}

// listFolders lists all the 16-digit folders of a directory that are not up to date.
func (f *FS) listFolders(dir string, parent *directory) error {
	l, folders := &f.listings, map[string]*directory{}
	for name := range parent.subdirs {
		if old := l.dirs[path.Join(dir, name)]; layout.IsPrefixDir(name) && (old == nil || old.stale) {
			folders[name] = newDirectory()
		}
	}
	names := slices.Sorted(maps.Keys(folders))
	first, last, common := names[0], names[len(names)-1], 0
	for common < len(first) && first[common] == last[common] {
		common++
	}
	prefix := prefixOf(dir)
	err := f.list(query{prefix: prefix + first[:common], after: prefix + first}, func(o minio.ObjectInfo) {
		if name, rest, isDeeper := strings.Cut(o.Key[len(prefix):], "/"); isDeeper && folders[name] != nil {
			folders[name].add(rest, o)
		}
	})
	if err != nil {
		return err
	}
	for name, d := range folders {
		d.exists, l.dirs[path.Join(dir, name)] = true, d // even if it has expired since its parent was listed
	}
	return nil
}

// Relist makes the next look at each directory ask the service again for the names that
// sort after from. Package reader calls it while it follows an archive.
func (f *FS) Relist(from string) {
	l := &f.listings
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, d := range l.dirs {
		switch base := path.Base(name); {
		case layout.IsPrefixDir(base) && base < from: // every segment in it begins with its name
		case !d.stale || from < d.from:
			d.stale, d.from = true, from
		}
	}
	clear(l.singles)
}

// forget drops an object that has turned out to be gone.
func (f *FS) forget(name string) {
	l := &f.listings
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.singles[name] = nil; l.dirs[path.Dir(name)] != nil {
		delete(l.dirs[path.Dir(name)].files, path.Base(name))
	}
}

type query struct {
	prefix, after, delimiter string
	firstPage                bool // stop after the first page that has a key
}

var (
	errNoListing = errors.New("the answer is not a listing of a bucket: check the endpoint")
	errEndless   = errors.New("the service repeats a page of the listing")
)

// list follows every page. It gives each a common prefix as an object that ends in a slash.
func (f *FS) list(q query, each func(minio.ObjectInfo)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		page, err := f.listPage(q, token)
		if err != nil {
			return err
		}
		for _, p := range page.CommonPrefixes {
			page.Contents = append(page.Contents, minio.ObjectInfo{Key: p.Prefix})
		}
		for _, o := range page.Contents {
			if !strings.HasPrefix(o.Key, q.prefix) || o.Size < 0 {
				return errNoListing
			}
			each(o)
		}
		if token = page.NextContinuationToken; !page.IsTruncated || q.firstPage && len(page.Contents) > 0 {
			return nil
		}
	}
	return errEndless
}

func (f *FS) listPage(q query, token string) (page minio.ListBucketV2Result, err error) {
	for a := (attempts{fsys: f, ctx: f.ctx}); ; {
		client, err := a.begin()
		if err != nil {
			return page, err
		}
		page, err = client.ListObjectsV2(f.bucket, q.prefix, q.after, token, q.delimiter, 0)
		// Any XML decodes without an error, and would pass for an empty directory.
		saysNothing := page.Name == "" && page.Prefix == "" && page.MaxKeys == 0
		if err == nil && saysNothing && len(page.Contents)+len(page.CommonPrefixes) == 0 {
			err = errNoListing
		}
		if err == nil {
			return page, nil
		}
		if err = a.after(err); errors.Is(err, fs.ErrNotExist) {
			return page, errNoListing // an empty directory is no error to a true service
		} else if err != nil {
			return page, err
		}
	}
}
