package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/rows/internal/redo"
	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/catalog"
	"github.com/walsift/walsift/xlog/rmgr"
	"github.com/walsift/walsift/xlog/txn"
)

// Survey is what the first pass finds.
type Survey struct {
	WAL          reader.Summary
	Transactions int64 // how many commits are selected, whatever they changed

	// Fates has an element for each of Options.XIDs.
	Fates []Fate
	// Files lists, in numerical order, the selected tables' files in which a selected
	// transaction may have changed rows.
	Files []xlog.Relation
	// Removals lists the selected tables that the selected transactions dropped,
	// truncated or rewrote, in commit order. WAL has no change for any of their rows.
	Removals []Removal
	// Notes has sentences for the user about changes that are left out.
	Notes []string
	// NoLoan says why Options.DataDirectory lends no pages, in words that can follow
	// "because". It is empty if the directory may lend some.
	NoLoan string
}

// Fate says how a transaction that was asked for ended.
type Fate struct {
	Asked   xlog.XID
	Aborted bool
	// Transaction is zero unless it committed. Its XID differs from Asked if that is a subtransaction.
	Transaction Transaction
	// Selected is false if it committed outside Since and Until.
	Selected bool
}

// Removal is a table's file that a transaction deleted.
type Removal struct {
	Kind        RemovalKind
	Transaction Transaction
	File        xlog.Relation
	Name        catalog.Name // empty if it is not known
}

// RemovalKind says why a file was deleted.
type RemovalKind uint8

// The kinds of removal.
const (
	// Deleted is a file of which too little is known. It may not even be a table's.
	Deleted RemovalKind = iota
	Dropped
	Truncated
	Rewritten
)

// String returns deleted, dropped, truncated or rewritten.
func (k RemovalKind) String() string {
	return nameOf(k, "deleted", "dropped", "truncated", "rewritten")
}

// Survey makes the first pass, unless that has been made. [Reader.Each] and [Scan]
// call it too. If the error is a [*reader.Error], they still give the changes that
// were committed before the fault, and then return it.
func (r *Reader) Survey(ctx context.Context) (*Survey, error) {
	if r.surveyor == nil {
		r.surveyor = &surveyor{Reader: r, files: map[xlog.Relation]fileUse{}, faults: map[xlog.LSN]bool{}}
		r.surveyErr = r.surveyor.run(ctx)
	}
	return &r.surveyor.survey, r.surveyErr
}

// surveyor makes the first pass, and keeps what the second needs.
type surveyor struct {
	*Reader
	survey Survey

	files       map[xlog.Relation]fileUse // those in which rows changed
	checkpoints checkpoints
	faults      map[xlog.LSN]bool // where one has been reported
	lastCommit  xlog.LSN          // of those selected
	// xids has the selected transactions and their subtransactions, in numerical order,
	// if the options name any.
	xids     []xlog.XID
	onlyTops bool // xids has just the ones that the options name

	follow   map[xlog.Relation]bool // the files to replay
	backup   *redo.Backup
	forecast redo.Forecast

	tracker txn.Tracker[struct{}]
	stretch xlog.LSN         // the first record after the last gap
	pending []catalog.Commit // those of the current batch that deleted files
	storage []storageCommit
}

// fileUse says when a file's rows changed.
type fileUse struct {
	first, last xlog.LSN
	byAsked     bool // a record had one of Options.XIDs
}

func (s *surveyor) run(ctx context.Context) error {
	if v := s.archive.Format().Version; !v.HasPayloads() {
		return unsupported(v)
	}
	for _, xid := range s.options.XIDs {
		s.survey.Fates = append(s.survey.Fates, Fate{Asked: xid})
	}
	s.onlyTops = len(s.options.XIDs) > 0
	s.tracker.OnEnd, s.tracker.Merge = s.end, func(_, _ *struct{}) {}
	scan := s.options.Scan
	if scan.OnError != nil {
		scan.OnError = s.onFault
	}
	newBatch := func() *surveyBatch {
		return &surveyBatch{names: s.catalog.NewBatch(), asked: s.options.XIDs, index: map[xlog.Relation]int{}}
	}
	err := s.learnBefore(ctx)
	if err == nil {
		s.survey.WAL, err = reader.Scan(ctx, s.archive, scan, newBatch, s.apply)
	}
	if err == nil {
		err = s.learnAfter(ctx)
	}
	s.catalog.Finish()
	if _, inWAL := errors.AsType[*reader.Error](err); err != nil && !inWAL {
		return err
	}
	slices.Sort(s.xids)
	s.listRemovals()
	s.chooseFiles()
	s.chooseBackup()
	return err
}

func unsupported(v xlog.Version) error {
	return fmt.Errorf("this WAL is of PostgreSQL %v, and only the rows of %v to %v can be read", v, xlog.OldestVersion, xlog.NewestVersion)
}

// onFault tells the caller of a fault, unless the other pass has.
func (s *surveyor) onFault(fault *reader.Error) error {
	if s.faults[fault.LSN] {
		return nil
	}
	s.faults[fault.LSN] = true
	return s.options.Scan.OnError(fault)
}

func (s *surveyor) apply(b *surveyBatch) error {
	for _, e := range b.malformed {
		if s.options.OnMalformed != nil {
			s.options.OnMalformed(e)
		}
	}
	s.pending = s.pending[:0]
	s.catalog.Learn(b.names)
	s.forecast.Expect(b.pages)
	for _, f := range b.files {
		before := s.files[f.rel]
		s.files[f.rel] = fileUse{cmp.Or(before.first, f.first), f.last, before.byAsked || f.byAsked}
	}
	marks := b.marks
	catchUp := func(before xlog.LSN) {
		for ; len(marks) > 0 && marks[0].at < before; marks = marks[1:] {
			s.checkpoints.add(marks[0])
		}
	}
	s.tracker.Apply(&b.log, func(_ int, e *txn.Event) {
		if catchUp(e.LSN); e.Kind == txn.Gap {
			s.stretch, s.checkpoints.first = e.LSN, cmp.Or(s.checkpoints.first, e.LSN)
		}
	})
	catchUp(endless)
	return nil
}

const endless = ^xlog.LSN(0)

func (s *surveyor) noteStorage(c catalog.Commit) {
	if len(c.Dropped) > 0 {
		s.pending = append(s.pending, c)
	}
}

// transactionOf describes a commit in the stretch of WAL that began at an LSN.
func transactionOf[T any](e *txn.Ending[T], c *checkpoints, stretch xlog.LSN) Transaction {
	return Transaction{
		XID: e.XID, Commit: e.LSN, Time: e.Time.Time(),
		MayBeginEarlier: e.MayBeginEarlier && !c.beganWithin(e.XID, stretch, e.LSN),
	}
}

func (s *surveyor) end(e *txn.Ending[struct{}]) {
	if e.Outcome == txn.Lost {
		return
	}
	tx := transactionOf(e, &s.checkpoints, s.stretch)
	inTime := e.Outcome == txn.Committed && s.options.covers(tx.Time)
	asked := len(s.survey.Fates) == 0
	for i := range s.survey.Fates {
		f := &s.survey.Fates[i]
		if f.Asked != e.XID && !slices.Contains(e.Subxacts, f.Asked) {
			continue
		}
		switch asked = true; {
		case f.Selected: // xids have wrapped around
		case e.Outcome == txn.Committed:
			*f = Fate{Asked: f.Asked, Transaction: tx, Selected: inTime}
		default:
			*f = Fate{Asked: f.Asked, Aborted: true}
		}
	}
	if !asked || !inTime {
		return
	}
	if len(s.survey.Fates) > 0 {
		s.xids, s.onlyTops = append(append(s.xids, e.XID), e.Subxacts...), s.onlyTops && len(e.Subxacts) == 0
	}
	s.checkpoints.need(e.XID, s.survey.Transactions == 0)
	s.survey.Transactions++
	s.lastCommit = e.LSN
	if i, ok := slices.BinarySearchFunc(s.pending, e.LSN, func(c catalog.Commit, at xlog.LSN) int { return cmp.Compare(c.LSN, at) }); ok {
		s.storage = append(s.storage, storageCommit{s.pending[i], tx})
	}
}

func (s *surveyor) chooseBackup() {
	if s.options.DataDirectory == nil || s.survey.Transactions == 0 {
		return
	}
	s.backup, s.survey.NoLoan = openBackup(s.archive, s.options.DataDirectory, s.survey.WAL)
}

// surveyBatch is what the first pass keeps of a run of records.
type surveyBatch struct {
	names     *catalog.Batch
	log       txn.Log
	marks     []mark
	malformed []*rmgr.PayloadError
	pages     []redo.Key // of the records that change rows

	asked   []xlog.XID
	files   []usedFile
	index   map[xlog.Relation]int // into files
	recent  [16]int               // guesses at that, by the low bits of the relfilenode
	decoder rmgr.Decoder
}

type usedFile struct {
	rel xlog.Relation
	fileUse
}

func (b *surveyBatch) Size() int {
	return b.names.Size() + b.log.Size() + 4*len(b.pages) + 64*(len(b.marks)+len(b.malformed)+len(b.files))
}

func (b *surveyBatch) Reset() {
	b.names.Reset()
	b.log.Reset()
	clear(b.index)
	b.marks, b.malformed, b.files, b.pages = b.marks[:0], nil, b.files[:0], b.pages[:0]
}

func (b *surveyBatch) Add(r *xlog.Record) error {
	if err := b.decoder.Check(r); err != nil {
		if e, ok := errors.AsType[*rmgr.PayloadError](err); ok {
			b.malformed = append(b.malformed, e)
		}
	}
	_, _ = b.names.Add(r), b.log.Add(r) // Check has found any error
	if r.Rmgr == xlog.RmgrXLOG {
		if m, ok := markOf(r, &b.decoder); ok {
			b.marks = append(b.marks, m)
		}
	} else if len(r.Blocks) > 0 && redo.OpOf(r) != 0 {
		b.pages = redo.AppendKeys(b.pages, r)
		f := b.file(r.Blocks[0].Relation)
		f.first, f.last, f.byAsked = cmp.Or(f.first, r.LSN), r.LSN, f.byAsked || slices.Contains(b.asked, r.XID)
	}
	return nil
}

func (b *surveyBatch) file(rel xlog.Relation) *usedFile {
	guess := &b.recent[int(rel.FileNode)%len(b.recent)]
	if *guess >= len(b.files) || b.files[*guess].rel != rel {
		i, ok := b.index[rel]
		if !ok {
			i = len(b.files)
			b.index[rel], b.files = i, append(b.files, usedFile{rel: rel})
		}
		*guess = i
	}
	return &b.files[*guess]
}
