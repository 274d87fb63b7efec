package reader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/xlog"
)

// input is what an archive was opened on.
type input struct {
	name      string  // for messages
	files     []*file // while opening
	loose     []Segment
	nearby    []*file // history files that were not asked for
	between   *span
	brokenTar *file
	whole     bool // a directory or a tar, which should have its history files

	// list, if set, lists the directories again.
	list   func() (*layout.Listing, error)
	listed listed
}

// span is a range of segments, given as two files.
type span struct {
	first, last         xlog.SegmentName
	firstPath, lastPath string
}

// Open opens the WAL at path: a segment, a file of loose pages, a tar, or a
// directory with one archive, data directory or base backup at or under it.
// Any of the files may be compressed.
func Open(path string, o Options) (*Archive, error) {
	return build(osTree{}, path, o, func(a *Archive) error { return a.addOperand(path) })
}

// OpenFS is [Open] for the root of a file system. Its only Method is [Pread].
func OpenFS(fsys fs.FS, o Options) (*Archive, error) {
	return build(fsTree{fsys}, ".", o, func(a *Archive) error { return a.addDirectory(".") })
}

// OpenStream reads r to its end, and opens the segment or the tar that it held,
// plain or compressed. The WAL is kept in a temporary file until [Archive.Close].
func OpenStream(r io.Reader, o Options) (*Archive, error) {
	const name = "standard input"
	return build(osTree{}, name, o, func(a *Archive) error { return a.addStream(name, r) })
}

// OpenFiles opens several files as one archive, in whatever order they come.
// History files are also looked for beside them.
func OpenFiles(paths []string, o Options) (*Archive, error) {
	switch len(paths) {
	case 0:
		return nil, errors.New("no WAL files were given")
	case 1:
		return Open(paths[0], o)
	}
	name := fmt.Sprintf("%s and the files given with it", paths[0])
	return build(osTree{}, name, o, func(a *Archive) error {
		seen := map[string]bool{}
		for _, path := range paths {
			if path = filepath.Clean(path); !seen[path] {
				seen[path] = true
				if err := a.addOneOfSeveral(path); err != nil {
					return err
				}
			}
		}
		a.lookNearby()
		return nil
	})
}

// OpenBetween opens the segments from first to last, as pg_waldump does: those
// of last's timeline, in first's directory. They are the archive's bounds even
// where files are missing. If either name is no segment's, it is [OpenFiles].
func OpenBetween(first, last string, o Options) (*Archive, error) {
	from, to := layout.Parse(filepath.Base(first)), layout.Parse(filepath.Base(last))
	if from.Kind != layout.Segment || to.Kind != layout.Segment {
		return OpenFiles([]string{first, last}, o)
	}
	if layout.ComparePositions(from.Segment, to.Segment) > 0 {
		return nil, fmt.Errorf("the last segment, %s, comes before the first, %s", last, first)
	}
	dir := filepath.Dir(first)
	if _, err := os.Stat(last); err != nil && filepath.Base(last) == last {
		last = filepath.Join(dir, last)
	}
	o.Timeline, o.OneTimeline = to.Segment.Timeline, true
	span := &span{from.Segment, to.Segment, filepath.Clean(first), filepath.Clean(last)}
	return build(osTree{}, dir, o, func(a *Archive) error {
		if !o.ExactNames {
			for _, path := range []string{first, last} {
				if _, err := os.Stat(path); err != nil {
					return err
				}
			}
			if layout.IsPrefixDir(filepath.Base(dir)) && filepath.Dir(last) != dir {
				dir = filepath.Dir(dir)
			}
		}
		a.input.between = span
		return a.addListing(func() (*layout.Listing, error) { return layout.List(a.tree, dir) })
	})
}

func build(t tree, name string, o Options, gather func(*Archive) error) (*Archive, error) {
	a := &Archive{options: o, tree: t, input: input{name: name}}
	err := gather(a)
	if err == nil {
		err = a.settle()
	}
	if err != nil {
		_ = a.Close()
		return nil, err
	}
	if o.Audit {
		a.audit = newAudit(a)
	}
	return a, nil
}

func (a *Archive) newFile(path string) *file {
	_, name := a.tree.Split(path)
	return &file{File: layout.File{Path: path, Name: layout.Parse(name)}}
}

func (a *Archive) addOperand(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return a.addDirectory(path)
	case info.Mode()&fs.ModeNamedPipe != 0: // as from <(command)
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		defer pipe.Close()
		return a.addStream(path, pipe)
	}
	f := a.newFile(path)
	if !a.options.ExactNames {
		head, err := a.peek(f, tarBlock)
		if err != nil {
			return inFile(path, err)
		}
		if _, isWAL := pageHeaderOf(head); isTar(head) || f.Name.Kind == layout.Tar && !isWAL && !isBlank(head) {
			a.input.whole = true
			return a.addTarFile(f)
		}
	}
	a.addAlone(f)
	return nil
}

// addAlone adds a file that is the whole input, and so sets the timeline.
func (a *Archive) addAlone(f *file) {
	if f.Name.Kind != layout.Segment {
		f.Name = layout.Name{Codec: f.Name.Codec}
	}
	a.options.Timeline, a.options.OneTimeline = 0, false
	a.input.files = []*file{f}
}

func (a *Archive) addOneOfSeveral(path string) error {
	f := a.newFile(path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		l, err := layout.List(a.tree, path)
		if l.Has(layout.Segment) {
			a.input.files = append(a.input.files, a.filesOf(l)...)
		}
		return err
	case f.Name.Kind == layout.Tar:
		return a.addTarFile(f)
	case f.Name.Kind == layout.SetAside:
		f.Name.Kind = layout.Unknown
	case f.Name.Kind == layout.Ignored:
		return nil
	}
	a.input.files = append(a.input.files, f)
	return nil
}

func (a *Archive) addDirectory(dir string) error {
	a.input.whole = true
	err := a.addListing(func() (*layout.Listing, error) {
		if !a.options.ExactNames {
			return layout.Find(a.tree, dir)
		}
		l, err := layout.List(a.tree, dir)
		if err == nil && !l.Has(layout.Segment) {
			if below, err := layout.List(a.tree, a.tree.Join(dir, "pg_wal")); err == nil {
				return below, nil
			}
		}
		return l, err
	})
	if err != nil {
		return err
	}
	files := a.input.files
	if slices.ContainsFunc(files, (*file).isSegment) {
		if _, name := a.tree.Split(dir); layout.IsPrefixDir(name) {
			a.lookNearby()
		}
		return nil
	}
	a.input.list = nil
	if tars := backupTars(a.tree, files); tars != nil {
		a.input.files = nil
		for _, f := range tars {
			if err := a.addTarFile(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *file) isSegment() bool { return f.Name.Kind == layout.Segment }

// lookNearby finds the history files in the first segment's directory and, if
// that is a bucket, above it.
func (a *Archive) lookNearby() {
	i := slices.IndexFunc(a.input.files, (*file).isSegment)
	if i < 0 || a.input.files[i].extent != nil {
		return
	}
	dir, _ := a.tree.Split(a.input.files[i].Path)
	dirs := []string{dir}
	if parent, name := a.tree.Split(dir); layout.IsPrefixDir(name) {
		dirs = append(dirs, parent)
	}
	for _, dir := range dirs {
		entries, _ := a.tree.ReadDir(dir) // if that fails, the history is reported missing
		for _, e := range entries {
			if layout.Parse(e.Name()).Kind == layout.History {
				a.input.nearby = append(a.input.nearby, a.newFile(a.tree.Join(dir, e.Name())))
			}
		}
	}
}

func (a *Archive) addStream(name string, r io.Reader) error {
	// Keep what is read to recognise the stream, and go over it again.
	var seen bytes.Buffer
	again := func() io.Reader {
		return io.MultiReader(bytes.NewReader(seen.Bytes()), io.TeeReader(io.LimitReader(r, 16<<20), &seen))
	}
	head := make([]byte, headSize)
	n, err := fill(again(), head)
	if err != nil && err != io.EOF {
		return inFile(name, err)
	}
	kind, err := recognise(head[:n], codec.None, again())
	if err != nil {
		return inFile(name, err)
	}
	z := codec.NewReader(kind, again())
	n, _ = fill(z, head[:tarBlock])
	_ = z.Close()

	r = io.MultiReader(&seen, r)
	if isTar(head[:n]) {
		z := codec.NewReader(kind, r)
		defer z.Close()
		a.input.whole = true
		return a.addTar(name, z, nil)
	}
	stored, readErr, err := a.spool.add(r, xlog.MaxSegmentSize+1)
	if err = cmp.Or(err, readErr); err != nil {
		return inFile(name, err)
	}
	if stored.size > xlog.MaxSegmentSize {
		return inFile(name, errors.New("it is longer than 1 GB, the largest segment size; several segments can come as a tar"))
	}
	a.addAlone(&file{File: layout.File{Path: name}, extent: stored})
	return nil
}
