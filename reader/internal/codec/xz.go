package codec

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz/lzma"
)

// xzGuard stops an xz stream at a block that asks for too large a dictionary,
// because the library has no limit of its own. Block headers start on multiples
// of four and carry a CRC, so they can be found without decoding the stream.
type xzGuard struct {
	z       *Reader
	cleared int // how many of the next bytes are known to start no such header
}

const maxBlockHeader = 1024

func (g *xzGuard) Read(p []byte) (int, error) {
	if g.cleared == 0 {
		ahead, _ := g.z.buffer.Peek(2 * maxBlockHeader)
		if g.z.input.err == io.EOF {
			g.z.input.err = nil // the decoder itself has not run into the end
		}
		for ; g.cleared < min(len(ahead), maxBlockHeader); g.cleared += 4 {
			if asksTooMuch(ahead[g.cleared:]) {
				return 0, errWindow
			}
		}
		g.cleared = maxBlockHeader
	}
	n, err := g.z.buffer.Read(p[:min(len(p), g.cleared)])
	g.cleared -= n
	return n, err
}

// asksTooMuch reports whether b starts with the header of a block whose dictionary
// exceeds MaxWindow. A header has its length, flags, up to two sizes, the LZMA2
// filter with its dictionary size, padding and a CRC.
func asksTooMuch(b []byte) bool {
	size := 4 * int(b[0])
	if size < 8 || len(b) < size+4 {
		return false
	}
	if hasOneFilter := b[1]&0x3F == 0; !hasOneFilter || crc32.ChecksumIEEE(b[:size]) != binary.LittleEndian.Uint32(b[size:]) {
		return false
	}
	filter := bytes.TrimRight(b[:size], "\x00")
	if !bytes.HasSuffix(filter[:len(filter)-1], []byte{0x21, 1}) {
		return false
	}
	window, err := lzma.DecodeDictCap(filter[len(filter)-1])
	return err == nil && window > MaxWindow
}
