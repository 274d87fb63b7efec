package rmgr

import "github.com/walsift/walsift/xlog"

// Check returns the error that [Decoder.Decode] would, and nothing else. For the
// commonest records it is several times as fast.
func (d *Decoder) Check(r *xlog.Record) error {
	if r.Rmgr == xlog.RmgrHeap && isUsualHeapRecord(r) {
		return nil
	}
	return d.checkOther(r)
}

func (d *Decoder) checkOther(r *xlog.Record) error {
	if isUsualPrune(r) || isUsualCommit(r) || isWholeMultiInsert(r) {
		return nil
	}
	_, err := d.Decode(r)
	return err
}

// The functions below vouch for a record by its lengths. They may say false of a sound
// record, but never true of one that Decode refuses, and a test holds them to that.

// usualShape describes the Heap records of one type that have no old tuple.
type usualShape struct {
	main     int32 // the length of the main data
	data     uint8 // the least length of the first block's data
	flagsAt  uint8 // the byte of the main data that has the flags
	oldTuple uint8 // the flags that announce an old tuple
}

// usualShapes is indexed by opcode. It is a table and not a switch, because the types of
// consecutive records are too irregular for the processor to predict a branch.
var usualShapes = func() (shapes [16]usualShape) {
	for i := range shapes {
		shapes[i].main = -1
	}
	const tupleHeader, prefixAndSuffix = 5, 4
	insert := usualShape{main: 3, data: tupleHeader}
	update := usualShape{main: 14, data: prefixAndSuffix + tupleHeader, flagsAt: 7, oldTuple: uint8(UpdateContainsOldTuple | UpdateContainsOldKey)}
	shapes[0x0], shapes[0x8] = insert, insert
	shapes[0x2], shapes[0x4] = update, update
	shapes[0x1] = usualShape{main: 8, flagsAt: 7, oldTuple: DeleteContainsOldTuple | DeleteContainsOldKey}
	shapes[0x6] = usualShape{main: 8} // LOCK
	return shapes
}()

func isUsualHeapRecord(r *xlog.Record) bool {
	shape := &usualShapes[r.Info>>4]
	if len(r.Main) != int(shape.main) || len(r.Blocks) == 0 || len(r.Blocks[0].Data) < int(shape.data) {
		return false
	}
	return r.Main[shape.flagsAt]&shape.oldTuple == 0
}

func isUsualCommit(r *xlog.Record) bool {
	_, plain := PlainCommit(r)
	return plain
}

// isUsualPrune is for the pruning that an ordinary query does after HOT updates.
func isUsualPrune(r *xlog.Record) bool {
	isPrune := r.Rmgr == xlog.RmgrHeap2 && r.Info == 0x10
	if !isPrune || len(r.Main) < 6 || len(r.Blocks) == 0 {
		return false
	}
	main, data := r.Main, r.Blocks[0].Data
	if r.Version < 17 { // the main data has the counts, and one byte more in 16
		counted := len(main) > 8 || len(main) == 8 && r.Version < 16
		return counted && 4*int(le.Uint16(main[4:]))+2*int(le.Uint16(main[6:])) <= len(data)
	}
	flags := PruneFlags(main[1])
	if r.Version >= 19 { // a word, of which only the low byte matters here
		flags = PruneFlags(main[0])
	}
	if flags&(PruneHasPlans|PruneHasRedirects|PruneHasDead) != PruneHasRedirects || len(data) < 2 {
		return false
	}
	// Each list starts with its count.
	end := 2 + 4*int(le.Uint16(data))
	if flags&PruneHasUnused == 0 {
		return end <= len(data)
	}
	return end+2 <= len(data) && end+2+2*int(le.Uint16(data[end:])) <= len(data)
}

// isWholeMultiInsert steps over the tuples, of which COPY puts hundreds in one record.
func isWholeMultiInsert(r *xlog.Record) bool {
	isMultiInsert := r.Rmgr == xlog.RmgrHeap2 && r.Info&^initPage == 0x50
	if !isMultiInsert || len(r.Main) < 4 || len(r.Blocks) == 0 {
		return false
	}
	count, data := int(le.Uint16(r.Main[2:])), r.Blocks[0].Data
	if listsOffsets := r.Info&initPage == 0; listsOffsets && len(r.Main) < 4+2*count {
		return false
	}
	const header = 7 // a tuple's length, then the fields of a HeapTuple
	at := 0
	for range count {
		if at += at & 1; at+header > len(data) {
			return false
		}
		at += header + int(le.Uint16(data[at:]))
	}
	return at <= len(data)
}
