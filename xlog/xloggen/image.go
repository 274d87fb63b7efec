package xloggen

import "github.com/walsift/walsift/xlog"

// zeros is for appending, which from a new slice allocates under the race detector.
var zeros [xlog.BlockSize]byte

const (
	pageHeaderSize  = 24
	linePointerSize = 4
	tupleHeaderSize = 24
)

func appendTID(dst []byte, number xlog.BlockNumber, offset uint16) []byte {
	return le.AppendUint16(le.AppendUint16(le.AppendUint16(dst, uint16(number>>16)), uint16(number)), offset)
}

// pageImage builds in buf a data page, less its hole, with n items. The item function
// appends each to an empty slice that lies where it belongs, and has room for its size.
func pageImage(buf []byte, lsn xlog.LSN, n int, special []byte, size func(i int) int, item func(dst []byte, i int)) xlog.Image {
	const layoutVersion, inUse = 4, 1 << 15
	end := xlog.BlockSize - len(special)
	lower, upper := pageHeaderSize+n*linePointerSize, end

	buf = append(buf[:0], zeros[:pageHeaderSize]...)
	for i := range n {
		upper -= (size(i) + 7) &^ 7
		buf = le.AppendUint32(buf, uint32(upper|inUse|size(i)<<17))
	}
	appendUint32s(buf[:0], uint32(lsn>>32), uint32(lsn), 0, // no checksum or flags
		uint32(lower|upper<<16), uint32(end)|(xlog.BlockSize|layoutVersion)<<16)

	buf = append(append(buf, zeros[:end-upper]...), special...)
	at := len(buf) - len(special)
	for i := range n {
		at -= (size(i) + 7) &^ 7
		item(buf[at:at:at+size(i)], i)
	}
	image := xlog.Image{Data: buf, Apply: true}
	if upper > lower {
		image.HoleOffset, image.HoleLength = uint16(lower), uint16(upper-lower)
	}
	return image
}
