package reader

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/reader/internal/store"
)

// input collects the files that an operand stands for: a directory's, a tar's, or
// just the one. It does not yet know their format or their LSNs. Only the methods
// in this file change it; the opener then reads the result.
type input struct {
	store      *store.Store
	tree       store.Tree
	name       string // for messages
	exactNames bool   // Options.ExactNames

	wanted selection
	files  []*store.File
	// wholeArchive says that the user named a directory or a tar, rather than each
	// file. It should then have its history files, and may hold other things too.
	wholeArchive bool
	// lister can list the files again, for a follower. It is nil unless they are
	// segments in a directory.
	lister *lister

	nearbyHistories []*store.File // see route.Router
	preferred       []string      // see route.Router
	restOfTar       *store.File   // stands for what a broken tar has lost; else nil
	notes           []string
}

func newInput(st *store.Store, name string, o Options) *input {
	return &input{
		store: st, tree: st.Tree(), name: name, exactNames: o.ExactNames,
		wanted: selection{target: route.Target{Timeline: o.Timeline, Only: o.OneTimeline}},
	}
}

// addOperand adds a directory, a pipe, a tar or a file that is the whole input.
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
	f := in.store.FileAt(path)
	if !in.exactNames {
		head, err := in.store.Peek(f, sniff.HeadSize)
		if err != nil {
			return store.InFile(path, err)
		}
		// An old or damaged tar lacks the magic, so there the name has to do.
		tarByName := f.Name.Kind == layout.Tar && !sniff.IsWAL(head) && !sniff.IsZeros(head)
		if sniff.IsTar(head) || tarByName {
			in.wholeArchive = true
			return in.addTarFile(f)
		}
	}
	in.addOnlyFile(f)
	return nil
}

// addOnlyFile adds a file that is the whole input. The user plainly wants it read,
// whatever its name is and whatever timeline the options ask for.
func (in *input) addOnlyFile(f *store.File) {
	if !f.IsSegment() {
		f.Name = layout.Name{Codec: f.Name.Codec}
	}
	in.wanted.target = route.Target{}
	in.files = []*store.File{f}
}

func (in *input) addStream(name string, r io.Reader) error {
	f, tar, err := in.store.ReadStream(name, r)
	switch {
	case err != nil:
		return err
	case tar != nil:
		in.wholeArchive = true
		return in.addTar(tar)
	}
	in.addOnlyFile(f)
	return nil
}

// addSeveral adds what a shell glob might match.
func (in *input) addSeveral(paths []string) error {
	seen := map[string]bool{}
	for _, path := range paths {
		if path = filepath.Clean(path); !seen[path] {
			seen[path] = true
			if err := in.addOneOfSeveral(path); err != nil {
				return err
			}
		}
	}
	in.addNearbyHistories()
	return nil
}

func (in *input) addOneOfSeveral(path string) error {
	f := in.store.FileAt(path)
	info, err := in.tree.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		// A glob also matches directories such as archive_status, which add nothing.
		l, err := layout.List(in.tree, path)
		if l.Has(layout.Segment) {
			in.files = append(in.files, in.wanted.filesOf(l)...)
		}
		return err
	case f.Name.Kind == layout.Tar:
		return in.addTarFile(f)
	case f.Name.Kind == layout.SetAside:
		f.Name.Kind = layout.Unknown // the user has named it, so it is wanted
	case f.Name.Kind == layout.Ignored:
		return nil
	}
	in.files = append(in.files, f)
	return nil
}

// addBetween adds the segments from the file first to the file last.
func (in *input) addBetween(first, last string, between segmentRange) error {
	dir := filepath.Dir(first)
	// As in pg_waldump, a bare name for the last segment means the first's directory.
	if _, err := in.tree.Stat(last); err != nil && filepath.Base(last) == last {
		last = filepath.Join(dir, last)
	}
	if !in.exactNames {
		for _, path := range []string{first, last} {
			if _, err := in.tree.Stat(path); err != nil {
				return err
			}
		}
		// In a pgBackRest or Barman archive, the range may span several directories.
		if layout.IsPrefixDir(filepath.Base(dir)) && filepath.Dir(last) != dir {
			dir = filepath.Dir(dir)
		}
	}
	in.wanted = selection{target: route.Target{Timeline: between.last.Timeline, Only: true}, between: &between}
	in.preferred = []string{filepath.Clean(first), filepath.Clean(last)}
	return in.addListing(dir, layout.List)
}

// addDirectory adds the archive at or under dir. If there are no segments, it adds
// the tars in dir, or failing that whatever files dir has.
func (in *input) addDirectory(dir string) error {
	in.wholeArchive = true
	find := layout.Find
	if in.exactNames {
		find = findAsWaldump
	}
	if err := in.addListing(dir, find); err != nil {
		return err
	}
	if slices.ContainsFunc(in.files, (*store.File).IsSegment) {
		if _, name := in.tree.Split(dir); layout.IsPrefixDir(name) {
			in.addNearbyHistories()
		}
		return nil
	}
	in.lister = nil
	if tars := in.tarsWithWAL(); tars != nil {
		in.files = nil
		for _, f := range tars {
			if err := in.addTarFile(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *input) addListing(dir string, find finder) (err error) {
	in.lister = &lister{tree: in.tree, dir: dir, find: find, wanted: in.wanted, exactNames: in.exactNames}
	in.files, err = in.lister.list()
	return err
}

// addNearbyHistories finds the history files in the first segment's directory.
// pgBackRest and Barman keep them one level above their segments, so it may look
// there too.
func (in *input) addNearbyHistories() {
	i := slices.IndexFunc(in.files, (*store.File).IsSegment)
	if i < 0 || !in.files[i].InTree() {
		return
	}
	dir, _ := in.tree.Split(in.files[i].Path)
	dirs := []string{dir}
	if parent, name := in.tree.Split(dir); layout.IsPrefixDir(name) {
		dirs = append(dirs, parent)
	}
	for _, dir := range dirs {
		entries, _ := in.tree.ReadDir(dir) // if that fails, the history is reported missing
		for _, e := range entries {
			if layout.Parse(e.Name()).Kind == layout.History {
				in.nearbyHistories = append(in.nearbyHistories, in.store.FileAt(in.tree.Join(dir, e.Name())))
			}
		}
	}
}

// tarsWithWAL picks, among the files of a directory, the tars that hold the WAL. A
// base backup that has a pg_wal.tar has no WAL in its much larger base.tar.
func (in *input) tarsWithWAL() []*store.File {
	for _, prefix := range []string{"pg_wal.", "base.", ""} {
		tars := slices.DeleteFunc(slices.Clone(in.files), func(f *store.File) bool {
			_, name := in.tree.Split(f.Path)
			return f.Name.Kind != layout.Tar || !strings.HasPrefix(name, prefix)
		})
		if len(tars) > 0 {
			return tars
		}
	}
	return nil
}

func (in *input) addTarFile(f *store.File) error {
	tar, err := in.store.ReadTar(f)
	if err != nil {
		return err
	}
	return in.addTar(tar)
}

// addTar adds the members of a tar. It refuses a tar of several archives, as
// [layout.Find] refuses a directory of several.
func (in *input) addTar(tar *store.Tar) error {
	dirs := map[string]bool{}
	for _, f := range tar.Members {
		if f.IsSegment() {
			dirs[layout.ArchiveDirOf(f.Path)] = true
		}
	}
	if len(dirs) > 1 {
		return fmt.Errorf("%w, once it is unpacked", &layout.SeveralError{Root: tar.Path, Dirs: slices.Sorted(maps.Keys(dirs))})
	}
	in.files = append(in.files, tar.Members...)
	if tar.Rest != nil {
		in.restOfTar = tar.Rest
		in.notes = append(in.notes, store.InFile(tar.Path, tar.Rest.Err()).Error())
	}
	return nil
}
