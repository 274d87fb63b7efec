package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/walsift/walsift/reader/internal/decrypt"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/readpath"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/reader/internal/survey"
	"github.com/walsift/walsift/xlog"
)

// Open opens the WAL at path. That is a segment, a tar, any other file of WAL
// pages, or a directory with one cluster's archive, data directory or base backup at
// or under it, in any number of folders. Any of the files may be compressed or
// encrypted, and with Options.Remote the path may be a URL.
func Open(path string, o Options) (*Archive, error) {
	return openArchive(store.OS(), path, o, func(in *input) error { return in.addOperand(path) })
}

// OpenFS is [Open] for the root of a file system. Its only Method is [Pread].
func OpenFS(fsys fs.FS, o Options) (*Archive, error) {
	return openArchive(store.FS(fsys), ".", o, func(in *input) error { return in.addDirectory(".") })
}

// OpenStream reads r to its end, and opens the segment or the tar that it held,
// compressed or not. The WAL is kept in a temporary file until [Archive.Close].
func OpenStream(r io.Reader, o Options) (*Archive, error) {
	const name = "standard input"
	return openArchive(store.OS(), name, o, func(in *input) error { return in.addStream(name, r) })
}

// OpenFiles opens several paths as one archive, in whatever order they come. Each may
// be anything that [Open] takes. History files are also looked for beside the segments.
func OpenFiles(paths []string, o Options) (*Archive, error) {
	switch len(paths) {
	case 0:
		return nil, errors.New("no WAL files were given")
	case 1:
		return Open(paths[0], o)
	}
	name := fmt.Sprintf("%s and the files given with it", paths[0])
	return openArchive(store.OS(), name, o, func(in *input) error {
		in.alone = false
		return in.addOperands(paths)
	})
}

// OpenBetween opens the segments from first to last, as pg_waldump does: those of
// last's timeline, in first's directory. The two are the archive's bounds even if
// files are missing. If either is not named like a segment, it calls [OpenFiles].
func OpenBetween(first, last string, o Options) (*Archive, error) {
	from, to := layout.Parse(filepath.Base(first)), layout.Parse(filepath.Base(last))
	if from.Kind != layout.Segment || to.Kind != layout.Segment {
		return OpenFiles([]string{first, last}, o)
	}
	if layout.ComparePositions(from.Segment, to.Segment) > 0 {
		return nil, fmt.Errorf("the last segment, %s, comes before the first, %s", last, first)
	}
	return openArchive(store.OS(), layout.Dir(first), o, func(in *input) error {
		return in.addBetween(first, last, segmentRange{from.Segment, to.Segment})
	})
}

// opener turns the files that were found into an [Archive], in four steps:
//
//  1. resolveFormat finds the cluster's format, and decides which files cannot be
//     placed by their names.
//  2. Package survey places those files by the addresses in their page headers.
//  3. Package route chooses one file for each LSN, by the timeline history.
//  4. findStart skips recycled files at the start of the route.
//
// Take a pg_wal directory with 16 MB segments, and these files:
//
//	000000010000000000000005
//	copy-of-6
//	000000010000000000000007.partial
//	00000002.history
//	000000020000000000000007
//
// The first pages of two named segments agree, which gives the format. copy-of-6
// starts with a WAL page, so its headers are read, and they place it at 0/6000000.
// The history file says that timeline 2 begins in segment 7, so the route takes
// timeline 2's file there, and not the partial one. The first file does hold
// segment 5, so reading starts at 0/5000000.
//
// Only a few first pages are read, however many segments there are. Each step
// returns its result, and the Archive is put together once, at the end.
type opener struct {
	options Options
	store   *store.Store
	input   *input
}

// openArchive opens the files that collect finds. Messages call them name.
func openArchive(tree store.Tree, name string, o Options, collect func(*input) error) (a *Archive, err error) {
	st := store.New(store.Config{
		Tree: tree, Method: readpath.Method(o.Method), AssumePlain: o.ExactNames,
		Remote: o.Remote, Keys: decrypt.NewKeyring(o.Passphrases, o.Keys),
	})
	in := newInput(st, name, o)
	if err = collect(in); err == nil {
		err = in.finish()
	}
	if err == nil {
		a, err = opener{options: o, store: st, input: in}.open()
	}
	if err = cmp.Or(st.Err(), err); err != nil {
		_ = st.Close()
		return nil, err
	}
	return a, nil
}

func (o opener) open() (*Archive, error) {
	in := o.input
	resolved, err := o.resolveFormat()
	if err != nil {
		return nil, cmp.Or(o.errNeedsKey(), err)
	}
	if resolved.format == (xlog.Format{}) && len(resolved.loose) == 0 {
		return nil, o.errNoWAL()
	}
	placed, err := survey.Place(o.store, resolved.loose, survey.Known{Format: resolved.format, OneCluster: in.wholeArchive})
	if err != nil {
		return nil, cmp.Or(o.errNeedsKey(), o.errRefused(), err)
	}
	for _, f := range placed.LeftOut {
		in.leaveOut(FindingSkipped, f.Path, fmt.Errorf("%w; it was left out", withoutName(f.Path, f.Err)))
	}
	in.remarks.addPlaced(placed.Notes)

	files := in.files
	if resolved.distrusted != nil {
		files = slices.DeleteFunc(files, func(f *store.File) bool { return f == resolved.distrusted })
	}
	files = in.settleMisnamed(files, placed)
	router, r, err := o.findRoute(files, placed.Format, placed.Segments)
	if err != nil {
		return nil, err
	}
	if format, ok := o.formatOfRoute(r); ok && format != router.Format {
		if router, r, err = o.findRoute(files, format, placed.Segments); err != nil {
			return nil, err
		}
	}
	format, st := router.Format, o.store.WithSegmentSize(router.Format.SegmentSize)
	start, err := o.findStart(st, format, r)
	if err != nil {
		return nil, err
	}
	in.remarkOnRoute(st, format, r)

	a := &Archive{
		options: o.options, format: format, start: start, between: in.wanted.between, wholeArchive: in.wholeArchive,
		remarks: in.remarks.all, store: st, timedStore: st, router: router,
	}
	// Listing the directory again would bring a distrusted file back under its name.
	if resolved.distrusted == nil {
		a.lister = in.newLister(files)
	}
	a.route.Store(r)
	if onRead := o.options.OnRead; onRead != nil {
		a.timedStore = st.WithOnRead(func(r store.Read) { onRead(Read(r)) })
	}
	if o.options.NoReadahead {
		a.timedStore = a.timedStore.WithMethod(readpath.Method(o.options.Method) | readpath.NoReadahead)
	}
	if o.options.Audit {
		a.observer = newObserver(a)
	}
	return a, nil
}

func (o opener) findRoute(files []*store.File, format xlog.Format, loose []*survey.Segment) (*route.Router, *route.Route, error) {
	in, st := o.input, o.store.WithSegmentSize(format.SegmentSize)
	router := &route.Router{
		Format: format, Target: in.wanted.target, Loose: loose,
		NearbyHistories: in.nearbyHistories, Preferred: in.preferred, Unreadable: in.restOfTar,
		ReadHistory: func(f *store.File) ([]byte, error) { return st.ReadAll(f, layout.MaxHistorySize) },
	}
	if !o.options.ExactNames {
		router.Store = st
		router.ReadSwitch = func(r *route.Route, b layout.Branch) (xlog.Timeline, xlog.LSN) {
			return readSwitch(st, format, r, Branch(b))
		}
	}
	r, err := router.Route(files)
	if err != nil {
		return nil, nil, store.InFile(in.name, err)
	}
	return router, r, nil
}

// formatOfRoute holds the election again among the files on the route, if it passes
// some by. Those may be most of the archive, and yet another cluster's.
func (o opener) formatOfRoute(r *route.Route) (xlog.Format, bool) {
	if len(r.Chosen) >= len(r.All) || o.options.Start != 0 || o.options.ExactNames {
		return xlog.Format{}, false
	}
	var files []*store.File
	for _, s := range r.Chosen {
		if s.Loose == nil && s.Err() == nil {
			files = append(files, s.File)
		}
	}
	if len(files) < 2 { // one file alone may just be damaged
		return xlog.Format{}, false
	}
	format, err := survey.ElectFormat(o.store, files)
	return format, err == nil
}

// errNeedsKey asks for a key, if that may be why no file could be read. Other kinds of
// encryption have a mark, and so an error of their own.
func (o opener) errNeedsKey() error {
	if i := slices.IndexFunc(o.input.files, (*store.File).IsSegment); i >= 0 {
		return o.store.MayNeedKey(o.input.files[i])
	}
	return nil
}

// errRefused returns why the segments cannot be read, if some file has shown a reason.
func (o opener) errRefused() error {
	in := o.input
	for _, f := range in.files {
		if isRefused(f) {
			in.leaveOut(FindingUnreadable, f.Path, f.Err())
		}
	}
	return in.remarks.reason()
}

func (o opener) errNoWAL() error {
	if err := o.errRefused(); err != nil {
		return err
	}
	if len(o.input.uploads) > 0 {
		return fmt.Errorf("%s: it holds no WAL segments but unfinished uploads, such as %s: give one alone to read it", o.input.name, o.input.uploads[0].file.Path)
	}
	if sole, ok := o.input.wanted.target.Sole(); ok {
		return fmt.Errorf("%s: it holds no WAL segments of timeline %d", o.input.name, sole)
	}
	return fmt.Errorf("%s: it holds no WAL segments", o.input.name)
}

// resolution is what resolveFormat finds.
type resolution struct {
	format xlog.Format   // zero if the loose files have to tell it
	loose  []*store.File // the files to place by their page addresses
	// distrusted is set if the only file named like a segment is among loose.
	distrusted *store.File
}

// resolveFormat takes the format from the files that are named like segments, and
// picks the files that have to be placed by their page addresses.
func (o opener) resolveFormat() (resolution, error) {
	var named, unnamed []*store.File
	for _, f := range o.input.files {
		switch {
		case f.IsSegment() && !isRefused(f):
			named = append(named, f)
		case f.Name.Kind == layout.Unknown:
			unnamed = append(unnamed, f)
		}
	}
	switch {
	case o.options.ExactNames && named == nil:
		return resolution{}, nil
	case named == nil:
		return resolution{loose: unnamed}, nil
	}

	format, formatErr := o.formatOfNamed(named)
	if o.options.ExactNames {
		return resolution{format: format}, formatErr
	}
	// A segment on its own may have been renamed or recycled, and then it is placed by
	// its pages. Among other segments, a wrong file is a fault for a reader to meet.
	if len(named) == 1 && o.input.wanted.between == nil {
		givenWithOthers := len(unnamed) > 0 && !o.input.wholeArchive
		if formatErr != nil || !givenWithOthers && !o.matchesName(named[0], format) {
			return resolution{loose: append(named, unnamed...), distrusted: named[0]}, nil
		}
	}
	if formatErr != nil {
		// No first page is sound, but later pages may still tell the format.
		var err error
		if format, err = survey.GuessFormat(o.store, named[0]); err != nil {
			return resolution{}, formatErr
		}
	}
	return resolution{format: format, loose: unnamed}, nil
}

// formatOfNamed returns the format that the first pages of named segments declare.
// It sorts the segments by LSN.
func (o opener) formatOfNamed(named []*store.File) (xlog.Format, error) {
	slices.SortStableFunc(named, func(x, y *store.File) int {
		return cmp.Or(layout.ComparePositions(x.Name.Segment, y.Name.Segment), cmp.Compare(x.Name.Segment.Timeline, y.Name.Segment.Timeline))
	})
	if o.options.Start != 0 && len(named) > 1 {
		// Two clusters may each have a segment there, on different timelines.
		onTarget := slices.DeleteFunc(slices.Clone(named), func(f *store.File) bool { return f.Name.Segment.Timeline != o.options.Timeline })
		if format, ok := survey.FormatAt(o.store, append(onTarget, named...), o.options.Start); ok {
			return format, nil
		}
	}
	if o.options.ExactNames && o.input.wanted.between != nil {
		named = named[:1] // pg_waldump asks only the first segment
	}
	return survey.ElectFormat(o.store, named)
}

// matchesName reports whether a file's first page is where its name says.
func (o opener) matchesName(f *store.File, format xlog.Format) bool {
	_, address, err := survey.FirstPage(o.store.WithSegmentSize(format.SegmentSize), f)
	return err == nil && layout.Fits(f.Name.Segment, format) && address == format.StartOf(f.Name.Segment)
}

// findStart returns the first page on the route that is not in a recycled file.
func (o opener) findStart(st *store.Store, format xlog.Format, r *route.Route) (xlog.LSN, error) {
	if between := o.input.wanted.between; between != nil {
		return format.StartOf(between.first), nil
	}
	if o.options.ExactNames {
		return r.Chosen[0].FirstPage(), nil
	}
	if start := firstUnrecycled(st, format, r); start != 0 {
		return start, nil
	}
	return 0, fmt.Errorf("%s: every segment is a recycled file, whose pages are older than its name; give one alone to read those", o.input.name)
}
