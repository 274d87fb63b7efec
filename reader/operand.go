package reader

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
)

// operand is one thing that the user named, and the files that it stands for.
type operand struct {
	path  string
	files []*store.File
	// isFile says that it is a file, and not a directory or a tar. The user plainly
	// wants it read, whatever it is called.
	isFile  bool
	repeats bool    // it has a tar that an earlier operand has too
	source  *source // nil unless it is a directory
}

func (op *operand) hasSegments() bool {
	return slices.ContainsFunc(op.files, (*store.File).IsSegment)
}

func (in *input) newOperand(path string) *operand {
	op := &operand{path: path}
	in.operands = append(in.operands, op)
	return op
}

// addOperands adds any mix of directories, tars, pipes and files.
func (in *input) addOperands(paths []string) error {
	seen := map[string]bool{}
	for _, path := range paths {
		if path = layout.Clean(path); !seen[path] {
			seen[path] = true
			if err := in.addOperand(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *input) addOperand(path string) error {
	info, err := in.tree.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return in.addDirectory(path)
	case info.Mode()&fs.ModeNamedPipe != 0: // as from the shell's <(command)
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		defer pipe.Close()
		return in.addStream(path, pipe)
	}
	op, f := in.newOperand(path), in.store.FileAt(path)
	// Among several files, one with a segment's name is taken at its word, since a shell
	// glob may give a great many.
	if !in.exactNames && (in.alone || !f.IsSegment()) {
		head, err := in.store.Peek(f, sniff.HeadSize)
		if err != nil && in.alone {
			return store.InFile(path, err)
		}
		if isTar(f, head) {
			in.addTarFile(op, f)
			return nil
		}
	}
	in.addFile(op, f)
	return nil
}

// isTar reports whether a file that starts with head is a tar. An old or damaged one
// lacks the magic, so there the name has to do.
func isTar(f *store.File, head []byte) bool {
	allZeros := len(head) > 0 && sniff.IsZeros(head)
	return sniff.IsTar(head) || f.Name.Kind == layout.Tar && !sniff.IsWAL(head) && !allZeros
}

// addFile adds a file that is an operand itself. If it is the whole input, it is read
// whatever timeline the options ask for.
func (in *input) addFile(op *operand, f *store.File) {
	if in.alone {
		in.wanted.target = route.Target{}
	}
	if f.Name.Kind == layout.Tar || in.alone && !f.IsSegment() {
		f.Name = layout.Name{Codec: f.Name.Codec}
	}
	op.isFile, op.files = true, []*store.File{f}
}

func (in *input) addStream(name string, r io.Reader) error {
	f, tar, err := in.store.ReadStream(name, r)
	switch {
	case err != nil:
		return err
	case tar != nil:
		in.addTar(in.newOperand(name), tar)
	default:
		in.addFile(in.newOperand(name), f)
	}
	return nil
}

// addBetween adds the segments from the file first to the file last.
func (in *input) addBetween(first, last string, between segmentRange) error {
	dir := layout.Dir(first)
	// As in pg_waldump, a bare name for the last segment means the first's directory.
	if _, err := in.tree.Stat(last); err != nil && filepath.Base(last) == last {
		last = layout.Join(dir, last)
	}
	if !in.exactNames {
		for _, path := range []string{first, last} {
			if _, err := in.tree.Stat(path); err != nil {
				return err
			}
		}
		// In a pgBackRest or Barman archive, the range may span several directories.
		if layout.IsPrefixDir(filepath.Base(dir)) && layout.Dir(last) != dir {
			dir = layout.Dir(dir)
		}
	}
	in.wanted = selection{target: route.Target{Timeline: between.last.Timeline, Only: true}, between: &between}
	in.preferred = []string{layout.Clean(first), layout.Clean(last)}
	return in.addListing(dir, layout.List)
}

// addDirectory adds the files at or under dir, and the members of the tars among them.
func (in *input) addDirectory(dir string) error {
	if in.exactNames {
		return in.addListing(dir, findAsWaldump)
	}
	return in.addListing(dir, layout.Find)
}

func (in *input) addListing(dir string, find finder) error {
	op := in.newOperand(dir)
	op.source = &source{dir: dir, find: find}
	listing, err := op.source.list(in.tree, in.exactNames)
	if err != nil {
		return err
	}
	for _, u := range listing.Unsearched {
		kind := FindingSkipped
		if u.Lost {
			kind = FindingUnreadable
		}
		in.leaveOut(kind, u.Path, u.Why)
	}
	op.source.withAside = in.addWithFallback(op, in.wanted.filesOf(listing.Files))
	return nil
}

// addWithFallback adds files to an operand. Base backups count only if there is no WAL
// elsewhere, since each has a few segments from its own time, with gaps between them.
// It reports whether they do count.
func (in *input) addWithFallback(op *operand, files []*store.File) (withAside bool) {
	before := len(op.files)
	op.files = slices.Grow(op.files, len(files))
	var aside []*store.File
	for _, f := range files {
		if f.Aside {
			aside = append(aside, f)
		} else {
			in.addFound(op, f)
		}
	}
	withAside = !slices.ContainsFunc(op.files[before:], func(f *store.File) bool { return f.IsSegment() && !f.Aside })
	for _, f := range aside {
		if f.Aside = !withAside; withAside {
			in.addFound(op, f)
		} else {
			op.files = append(op.files, f)
		}
	}
	return withAside
}

// addFound adds a file that was found in a directory or a tar.
func (in *input) addFound(op *operand, f *store.File) {
	if f.Name.Kind == layout.Tar {
		head, err := in.store.Peek(f, sniff.HeadSize)
		if errors.Is(err, fs.ErrNotExist) || !isTar(f, head) {
			f.Name.Kind = layout.Unknown
		} else {
			if !layout.IsTablespace(string(head[:min(len(head), tarNameSize)])) {
				in.addTarFile(op, f)
			}
			return
		}
	}
	op.files = append(op.files, f)
}

// tarNameSize is the size of the field that opens a tar: its first member's name.
const tarNameSize = 100

func (in *input) addTarFile(op *operand, f *store.File) {
	if in.tars[f.Path] {
		op.repeats = true // it was named, and so was its directory
		return
	}
	in.tars[f.Path] = true
	if tar, err := in.store.ReadTar(f); err != nil {
		in.leaveOut(FindingUnreadable, f.Path, err)
	} else {
		in.addTar(op, tar)
	}
}

func (in *input) addTar(op *operand, tar *store.Tar) {
	in.addWithFallback(op, slices.DeleteFunc(tar.Members, func(f *store.File) bool { return !in.wanted.wants(&f.File) }))
	if tar.Rest != nil {
		in.restOfTar = tar.Rest
		in.leaveOut(FindingUnreadable, tar.Path, tar.Rest.Err())
	}
}
