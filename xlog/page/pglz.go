package page

import "errors"

// A pglz stream is a series of groups: a control byte, then an item for each of
// its bits, lowest first. A clear bit stands for one literal byte. A set bit
// stands for a repeat of earlier output:
//
//	oooollll oooooooo [eeeeeeee]
//
// o is how far back it starts, and l+3 is its length. The third byte is there
// only if l is 15, and adds to the length.
const (
	pglzMinRepeat  = 3
	pglzLongRepeat = pglzMinRepeat + 15
)

var (
	errPGLZCut    = errors.New("it ends inside a repeat")
	errPGLZOffset = errors.New("a repeat starts outside the output")
	errPGLZLong   = errors.New("it goes on after the page is full")
)

// ExpandPGLZ decompresses PostgreSQL's own format, which page images and column
// values share. It returns how many bytes it wrote, and fails if dst is too short.
func ExpandPGLZ(dst, src []byte) (n int, err error) {
	for control := uint(1); len(src) > 0; control >>= 1 {
		if n == len(dst) {
			return n, errPGLZLong
		}
		if control == 1 { // only the marker above the eight bits is left
			control, src = uint(src[0])|0x100, src[1:]
			if len(src) == 0 {
				break
			}
		}
		if control&1 == 0 {
			dst[n], src = src[0], src[1:]
			n++
			continue
		}
		if len(src) < 2 {
			return n, errPGLZCut
		}
		length, back := int(src[0]&0x0F)+pglzMinRepeat, int(src[0]>>4)<<8|int(src[1])
		src = src[2:]
		if length == pglzLongRepeat {
			if len(src) == 0 {
				return n, errPGLZCut
			}
			length, src = length+int(src[0]), src[1:]
		}
		if back == 0 || back > n {
			return n, errPGLZOffset
		}
		// A repeat may overlap its own output. Like the server, cut one that
		// runs past the page.
		for from, end := n-back, min(n+length, len(dst)); n < end; {
			n += copy(dst[n:end], dst[from:n])
		}
	}
	return n, nil
}
