package rmgr

import (
	"testing"

	"github.com/walsift/walsift/xlog"
)

// The fixtures of 19 reach few or none of these branches.
func TestRareRecordsOf19(t *testing.T) {
	const none = 0xFFFFFFFF
	relation, meta := pack(1663, 5, 16384), make([]byte, 60)
	imaged := func(r *xlog.Record) *xlog.Record {
		r.Blocks = []xlog.Block{{HasImage: true}}
		return r
	}
	for _, c := range []struct {
		record *xlog.Record
		want   string
	}{
		{record(19, xlog.RmgrGin, 0x30, pack(relation, 7, 3, 4, uint16(5))), "SPLIT isrootsplit: T isdata: T isleaf: F children: 3/4"},
		{record(18, xlog.RmgrGin, 0x30, pack(relation, 7, 3, 4, uint16(5))), "SPLIT isrootsplit: T isdata: T isleaf: F"},
		{record(19, xlog.RmgrGin, 0x60, pack(relation, meta, uint32(none), 15, 2)), "UPDATE_META_PAGE ntuples: 2 newRightlink: 15"},
		{record(19, xlog.RmgrGin, 0x70, pack(uint32(none), 408)), "INSERT_LISTPAGE ntuples: 408"},
		{imaged(record(19, xlog.RmgrGin, 0x20, pack(uint16(3)))), "INSERT isdata: T isleaf: T"},
		{imaged(record(19, xlog.RmgrGin, 0x90, nil)), "VACUUM_DATA_LEAF_PAGE "},
		{record(19, xlog.RmgrHash, 0x80, pack(1, 2, uint16(3), false, true)), "SQUEEZE_PAGE prevblkno 1, nextblkno 2, ntups 3, is_primary F, is_previous T"},
		{record(19, xlog.RmgrHeap2, 0x10, pack(uint16(0x102))), "PRUNE_ON_ACCESS , isCatalogRel: T, vm_flags: 0x01"},
		{record(19, xlog.RmgrHeap2, 0x20, pack(uint16(0x200))), "PRUNE_VACUUM_SCAN , isCatalogRel: F"},
		{record(19, xlog.RmgrHeap2, 0x40, pack(1, uint8(1))), "UNKNOWN (40) "},
		{record(19, xlog.RmgrGist, 0x70, pack(0)), "UNKNOWN (70) "},
		{record(19, xlog.RmgrXLOG, 0x50, pack(uint64(0x1A_0000_0028))), "BACKUP_END 1A/00000028"},
		{record(19, xlog.RmgrReplicationOrigin, 0x00, pack(uint64(0), uint16(1), true)), "SET set 1; lsn 0/00000000; force: 1"},
	} {
		if text, _, err := views(new(Decoder), c.record); text != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", describe(c.record), text, err, c.want)
		}
	}
}
