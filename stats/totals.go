package stats

import (
	"unsafe"

	"github.com/walsift/walsift/xlog"
)

// Totals adds up records by resource manager and record type. It needs only
// the framing, so it works on WAL of any major.
type Totals struct {
	types   [256]*typeSums // by resource manager, made on first use
	rmgrs   int            // how many of types are made
	end     xlog.LSN
	version xlog.Version
}

// typeSums is indexed by the upper four bits of a record's info.
type typeSums [16]Sum

// TypeSum is the WAL of one record type.
type TypeSum struct {
	Rmgr xlog.RmgrID
	Info uint8 // the bits that name the type, for rmgr.Name
	Sum
}

// Add counts a record.
func (t *Totals) Add(r *xlog.Record) error {
	sums := t.types[r.Rmgr]
	if sums == nil {
		return t.addFirst(r)
	}
	sums[r.Info>>4].add(r)
	t.end, t.version = r.End, r.Version
	return nil
}

// addFirst is rare, and inlining it would cost every record some registers.
//
//go:noinline
func (t *Totals) addFirst(r *xlog.Record) error {
	t.of(r.Rmgr)
	return t.Add(r)
}

func (t *Totals) of(id xlog.RmgrID) *typeSums {
	if t.types[id] == nil {
		t.types[id] = new(typeSums)
		t.rmgrs++
	}
	return t.types[id]
}

// AddTally adds records that were counted in place of being given to Add.
func (t *Totals) AddTally(tally *xlog.Tally) {
	for id := range tally.Types {
		for i, n := range &tally.Types[id] {
			if n.Records > 0 {
				sum := &t.of(xlog.RmgrID(id))[i]
				*sum = sum.Plus(Sum{Records: n.Records, RecordBytes: n.Bytes - n.ImageBytes, ImageBytes: n.ImageBytes})
			}
		}
	}
	if tally.End > t.end {
		t.end, t.version = tally.End, tally.Version
	}
}

// Append adds the totals of the records that follow t's.
func (t *Totals) Append(later *Totals) {
	if later.rmgrs == 0 {
		return
	}
	for id, from := range &later.types {
		if from == nil {
			continue
		}
		to := t.of(xlog.RmgrID(id))
		for i := range from {
			to[i] = to[i].Plus(from[i])
		}
	}
	if later.version != 0 {
		t.end, t.version = later.end, later.version
	}
}

// Reset empties t and keeps its memory.
func (t *Totals) Reset() {
	for _, sums := range &t.types {
		if sums != nil {
			*sums = typeSums{}
		}
	}
	t.end, t.version = 0, 0
}

// Size returns about how many bytes t holds.
func (t *Totals) Size() int { return t.rmgrs * int(unsafe.Sizeof(typeSums{})) }

// End returns the end of the last record counted, or zero if there is none.
func (t *Totals) End() xlog.LSN { return t.end }

// Version returns the major of the records counted, or zero if there are none.
func (t *Totals) Version() xlog.Version { return t.version }

// Total returns the sum of all records.
func (t *Totals) Total() (total Sum) {
	for id := range len(t.types) {
		total = total.Plus(t.Rmgr(xlog.RmgrID(id)))
	}
	return total
}

// Rmgr returns the sum of one resource manager's records.
func (t *Totals) Rmgr(id xlog.RmgrID) (total Sum) {
	if sums := t.types[id]; sums != nil {
		for _, s := range sums {
			total = total.Plus(s)
		}
	}
	return total
}

// Types returns the record types seen, by resource manager and then by info:
// the rows of pg_waldump --stats=record.
func (t *Totals) Types() []TypeSum {
	var rows []TypeSum
	for id, made := range &t.types {
		if made == nil {
			continue
		}
		sums := *made
		if xlog.RmgrID(id) == xlog.RmgrTransaction {
			// Its top bit (XLOG_XACT_HAS_INFO) is a flag, and no part of the type.
			for i := range 8 {
				sums[i], sums[8+i] = sums[i].Plus(sums[8+i]), Sum{}
			}
		}
		for i, s := range sums {
			if s.Records > 0 {
				rows = append(rows, TypeSum{xlog.RmgrID(id), uint8(i << 4), s})
			}
		}
	}
	return rows
}
