package datum

// An hstore starts with a flag and a count of pairs. Then each key and each value
// has 32 bits: flags, and where it ends in the strings that follow.
const (
	hstoreCurrent   = 1 << 31 // the layout since PostgreSQL 9.0
	hstoreCountMask = 1<<28 - 1
	hstoreNull      = 1 << 30
	hstoreEndMask   = 1<<30 - 1
)

func appendHstore(dst, b []byte) ([]byte, bool) {
	if len(b) < 4 {
		return dst, false
	}
	head := le.Uint32(b)
	count := int(head & hstoreCountMask)
	if count > (len(b)-4)/8 || head != 0 && head&hstoreCurrent == 0 {
		return dst, false
	}
	entries, data := b[4:], b[4+8*count:]
	start := 0
	for i := range 2 * count {
		entry := le.Uint32(entries[4*i:])
		end, isValue := int(entry&hstoreEndMask), i%2 == 1
		if end < start || end > len(data) || hasNUL(data[start:end]) {
			return dst, false
		}
		if isValue {
			dst = append(dst, "=>"...)
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		if isValue && entry&hstoreNull != 0 {
			dst = append(dst, "NULL"...)
		} else {
			dst = quote(append(dst, data[start:end]...), len(dst), withBackslash)
		}
		start = end
	}
	return dst, true
}

// appendVector prints pgvector's vector: a 16-bit count, 16 zero bits, and the reals.
func appendVector(dst, b []byte) ([]byte, bool) {
	if len(b) < 8 || uint64(le.Uint32(b))*4 != uint64(len(b)-4) {
		return dst, false
	}
	for separator := byte('['); len(b) > 4; separator = ',' {
		b = b[4:]
		dst, _ = appendFloat4(append(dst, separator), b)
	}
	return append(dst, ']'), true
}
