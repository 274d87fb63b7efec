package datum

const pointSize = 16

// shape returns the format of a fixed number of floats. Each takes the place of a %.
func shape(pattern string) scalar {
	return func(dst, b []byte) ([]byte, bool) { return appendShape(dst, b, pattern), true }
}

func appendShape(dst, b []byte, pattern string) []byte {
	for i := range len(pattern) {
		if pattern[i] != '%' {
			dst = append(dst, pattern[i])
			continue
		}
		dst, _ = appendFloat8(dst, b)
		b = b[8:]
	}
	return dst
}

// appendPath prints a path: a count, whether it is closed, padding, and the points.
func appendPath(dst, b []byte) ([]byte, bool) {
	if len(b) >= 8 && le.Uint32(b[4:]) == 0 {
		return appendPoints(dst, b, 12, "[]")
	}
	return appendPoints(dst, b, 12, "()")
}

// appendPolygon prints a polygon: a count, a bounding box, and the points.
func appendPolygon(dst, b []byte) ([]byte, bool) { return appendPoints(dst, b, 4+2*pointSize, "()") }

func appendPoints(dst, b []byte, headerSize int, brackets string) ([]byte, bool) {
	if len(b) <= headerSize || uint64(le.Uint32(b))*pointSize != uint64(len(b)-headerSize) {
		return dst, false
	}
	dst = append(dst, brackets[0])
	for b = b[headerSize:]; len(b) > 0; b = b[pointSize:] {
		dst = appendShape(dst, b, "(%,%),")
	}
	dst[len(dst)-1] = brackets[1]
	return dst, true
}
