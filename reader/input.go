package reader

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/route"
	"github.com/walsift/walsift/reader/internal/store"
)

// input collects the files that the operands stand for, and does not yet know their
// format or their LSNs. It works in three steps:
//
//  1. operand.go lists the directories and the tars.
//  2. stray.go looks into the files whose names do not say what they are.
//  3. cluster.go makes sure that all the folders are of one cluster.
//
// Whatever a step leaves out, and might hold WAL that is nowhere else, gets a remark.
type input struct {
	store      *store.Store
	tree       store.Tree
	name       string // for messages
	exactNames bool   // Options.ExactNames
	alone      bool   // there is only one operand

	wanted    selection
	preferred []string // see route.Router
	operands  []*operand
	tars      map[string]bool // the paths of those that have been read
	restOfTar *store.File     // stands for what a broken tar has lost; else nil
	remarks   remarks

	// finish sets the rest.

	// files are the segments, the history files, and the Unknown ones that are to be
	// placed by their page addresses.
	files []*store.File
	// wholeArchive says that the user named a directory or a tar, rather than each
	// file. It should then have its history files.
	wholeArchive    bool
	nearbyHistories []*store.File   // see route.Router
	uploads         []upload        // each is the only copy of its segment
	otherFolders    map[string]bool // those that were left out for being another cluster's
}

func newInput(st *store.Store, name string, o Options) *input {
	return &input{
		store: st, tree: st.Tree(), name: name, exactNames: o.ExactNames, alone: true,
		tars: map[string]bool{}, otherFolders: map[string]bool{},
		wanted: selection{target: route.Target{Timeline: o.Timeline, Only: o.OneTimeline}},
	}
}

// finish is called once every operand has been added.
func (in *input) finish() error {
	if !in.exactNames {
		in.sortStrays()
		if err := in.separateClusters(); err != nil {
			return err
		}
	}
	for _, op := range in.operands {
		in.files = append(in.files, op.files...)
		// A glob also matches directories such as archive_status, which add nothing.
		in.wholeArchive = in.wholeArchive || !op.isFile && in.wanted.between == nil && (in.alone || len(op.files) > 0)
	}
	if !in.alone {
		in.files = withoutRepeats(in.files)
	}
	if !in.exactNames {
		in.addNearbyHistories()
		in.markMisplaced()
	}
	return nil
}

// withoutRepeats drops the files that an earlier operand has brought in already.
func withoutRepeats(files []*store.File) []*store.File {
	seen := make(map[string]bool, len(files))
	return slices.DeleteFunc(files, func(f *store.File) bool {
		repeated := seen[f.Path] && f.InTree()
		seen[f.Path] = true
		return repeated
	})
}

// addNearbyHistories finds the history files beside the segments that were named one
// by one, and those that a backup tool keeps outside the directory that was named.
func (in *input) addNearbyHistories() {
	var dirs []string
	for _, op := range in.operands {
		dir := op.path
		switch {
		case op.source != nil && in.wanted.between == nil:
		case op.isFile && !in.alone && op.hasSegments():
			dir, _ = in.tree.Split(op.path)
			dirs = append(dirs, dir)
		default:
			continue
		}
		parent, name := in.tree.Split(layout.Clean(dir))
		dirs = append(dirs, layout.HistoryDirs(in.tree, parent, name)...)
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		entries, _ := in.tree.ReadDir(dir) // if that fails, the history is reported missing
		for _, e := range entries {
			if layout.Parse(e.Name()).Kind == layout.History {
				in.nearbyHistories = append(in.nearbyHistories, in.store.FileAt(in.tree.Join(dir, e.Name())))
			}
		}
	}
}

// markMisplaced marks the segments whose names look right, but which a restore_command
// would not find all the same. A server spells names in upper case, so one in lower
// case is found only if all are, and the restore_command allows for it.
func (in *input) markMisplaced() {
	if !in.wholeArchive {
		return
	}
	var lowerCase []*store.File
	hasUpperCase := false
	for _, f := range in.files {
		if !f.IsSegment() || f.Name.Misnamed {
			continue
		}
		digits := filepath.Base(f.Path)[:len("TTTTTTTTHHHHHHHHNNNNNNNN")]
		if !f.Name.Exact && strings.ContainsAny(digits, "abcdef") {
			lowerCase = append(lowerCase, f)
		}
		hasUpperCase = hasUpperCase || strings.ContainsAny(digits, "ABCDEF")
		f.Name.Misnamed = f.IsMisplaced()
	}
	for _, f := range lowerCase {
		f.Name.Misnamed = f.Name.Misnamed || hasUpperCase
	}
}
