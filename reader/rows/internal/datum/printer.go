package datum

import "cmp"

// keptBuffer is the most that a Printer keeps of a buffer, from one value to the next.
const keptBuffer = 1 << 20

// Printer turns stored values into text. The zero value is ready. It is for one
// goroutine at a time.
type Printer struct {
	// Both are stacks, since a composite can hold compressed values and composites.
	buffers [][]byte
	fields  []Field

	start   int // of the value's text in dst
	maxText int // if not the constant of that name
}

// Append appends the text of a field that is not Null, in the database's encoding.
// If the field is External, chunks is its chunks joined, or nil if some are missing.
// After a fault, dst is returned with its length unchanged.
func (p *Printer) Append(dst []byte, l *Layout, column int, f Field, chunks []byte) ([]byte, Fault) {
	p.start = len(dst)
	fault := OK
	if f.State == External {
		f, fault = fetched(f.Pointer(), chunks)
	}
	if fault == OK {
		dst, fault = p.append(dst, &l.columns[column].formatter, f)
	}
	if fault != OK {
		return dst[:p.start], fault
	}
	return dst, OK
}

// Raw appends the bytes of a value that could not be printed, without a length header.
// They are decompressed if they can be. chunks is as for [Printer.Append].
func (p *Printer) Raw(dst []byte, f Field, chunks []byte) []byte {
	if f.State == External {
		var fault Fault
		if f, fault = fetched(f.Pointer(), chunks); fault != OK {
			return append(dst, chunks...)
		}
	}
	if f.State == Compressed {
		if plain, ok := expand(dst, f.Data); ok {
			return plain
		}
	}
	return append(dst, f.Data...)
}

// fetched returns an out-of-line value as it would be stored inline.
func fetched(to Pointer, chunks []byte) (Field, Fault) {
	switch {
	case chunks == nil && to.StoredSize > 0 || len(chunks) < to.StoredSize:
		return Field{}, NoToast
	case len(chunks) > to.StoredSize:
		return Field{}, Damaged
	case to.StoredSize == to.RawSize:
		return Field{chunks, Inline}, OK
	}
	return Field{chunks, Compressed}, damagedUnless(len(chunks) >= 4 && int(le.Uint32(chunks)&sizeMask) == to.RawSize)
}

func (p *Printer) append(dst []byte, with *formatter, f Field) ([]byte, Fault) {
	ok := false
	switch {
	case f.State == Inline && with.scalar != nil:
		dst, ok = with.scalar(dst, f.Data)
	case f.State == Inline:
		return with.format(p, dst, f.Data)
	case f.State == Compressed:
		return p.appendCompressed(dst, with, f.Data)
	case f.State == MissingText:
		dst, ok = appendText(dst, f.Data)
	case f.State == NoMissing:
		return dst, NoSchema
	}
	return dst, damagedUnless(ok) // no value holds a TOAST pointer
}

func (p *Printer) appendCompressed(dst []byte, with *formatter, b []byte) ([]byte, Fault) {
	if with.verbatim {
		text, ok := expand(dst, b)
		return text, damagedUnless(ok && !hasNUL(text[len(dst):]))
	}
	var buffer []byte
	if last := len(p.buffers) - 1; last >= 0 {
		buffer, p.buffers = p.buffers[last], p.buffers[:last]
	}
	fault := Damaged
	buffer, ok := expand(buffer[:0], b)
	if ok {
		dst, fault = p.append(dst, with, Field{buffer, Inline})
	}
	if cap(buffer) <= keptBuffer {
		p.buffers = append(p.buffers, buffer)
	}
	return dst, fault
}

func (p *Printer) tooLong(dst []byte) bool { return len(dst)-p.start > cmp.Or(p.maxText, maxText) }

// appendPart appends a value that lies within another.
func (p *Printer) appendPart(dst []byte, with *formatter, f Field) ([]byte, Fault) {
	dst, fault := p.append(dst, with, f)
	if fault == OK && p.tooLong(dst) {
		return dst, Type
	}
	return dst, fault
}
