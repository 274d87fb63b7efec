package xlog

import "encoding/binary"

// A Tally counts ordinary records by their type, in about half the time that it takes to
// decode them. It makes all the checks of [Record.Decode]. The zero value is empty.
type Tally struct {
	// Types is indexed by resource manager, and then by the upper four bits of Info.
	Types   [RmgrLogicalMessage + 1][16]struct{ Records, Bytes, ImageBytes int64 }
	End     LSN     // of the last record counted
	Version Version // of that record

	scratch Record
}

// Add counts the records at the start of wal, which is part of a page from the LSN at. prev
// is where the record before starts. It returns how many it counted, and where the last starts.
//
// It stops at a record that is long, is not all there, has any fault or a wrong back link,
// or belongs to XLOG or to a resource manager that not every major has.
func (t *Tally) Add(v Version, at, prev LSN, wal []byte) (records int, last LSN) {
	if shortLimit == 0 {
		return 0, prev
	}
	// The CRCs come first, so that the processor can work on several at once.
	le, end := binary.LittleEndian, min(shortPrefix(wal), len(wal)-oneBlockHeaders+1)
	for i := 0; i < end; records++ {
		h := (*[oneBlockHeaders]byte)(wal[i : i+oneBlockHeaders])
		n, rmgr := int(le.Uint32(h[:])), RmgrID(h[17])
		if rmgr == RmgrXLOG || rmgr > RmgrLogicalMessage || LSN(le.Uint64(h[8:])) != prev {
			break
		}
		sums := &t.Types[rmgr][h[16]>>4]
		if !hasOnlyMain(h[RecordHeaderSize], h[RecordHeaderSize+1], n) && !hasOnePlainBlock(h, n) {
			t.scratch.Version, t.scratch.Raw = v, wal[i:i+n]
			if t.scratch.decodeContents() != nil {
				break
			}
			sums.ImageBytes += int64(t.scratch.ImageBytes())
		}
		sums.Records++
		sums.Bytes += int64(n)
		prev, i = at+LSN(i), i+(n+7)&^7
		t.End = at + LSN(i)
	}
	if records > 0 {
		t.Version = v
	}
	return records, prev
}
