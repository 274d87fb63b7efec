package rmgr

import "github.com/walsift/walsift/xlog"

// Check returns the error that [Decoder.Decode] would, and nothing else. For the
// commonest records it is several times as fast.
func (d *Decoder) Check(r *xlog.Record) error {
	if isLongEnough(r) {
		return nil
	}
	_, err := d.Decode(r)
	return err
}

// isLongEnough vouches for the commonest records by their lengths alone. It may say
// false of a sound record, but never true of one that Decode refuses; a test holds
// it to that. The opcodes here are the same in every major.
func isLongEnough(r *xlog.Record) bool {
	main := r.Main
	switch r.Rmgr {
	case xlog.RmgrHeap:
		const (
			tupleHeader = 5
			prefixes    = 4 // an update's two lengths
		)
		if len(r.Blocks) == 0 {
			return false
		}
		data := len(r.Blocks[0].Data)
		switch r.Info &^ initPage {
		case 0x00: // INSERT
			return len(main) >= 3 && data >= tupleHeader
		case 0x20, 0x40: // UPDATE, HOT_UPDATE
			noOldTuple := len(main) >= 14 && UpdateFlags(main[7])&(UpdateContainsOldTuple|UpdateContainsOldKey) == 0
			return noOldTuple && data >= prefixes+tupleHeader
		case 0x60: // LOCK
			return len(main) >= 8
		}
	case xlog.RmgrTransaction:
		return r.Info == 0x00 && len(main) >= 8 // a COMMIT with only a time
	}
	return false
}
