package page

import "github.com/walsift/walsift/xlog"

// checksumSeeds start the 32 hashes that a checksum is made of. They are part of
// the file format.
var checksumSeeds = [32]uint32{
	0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
	0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
	0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
	0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
}

// Checksum returns what [Header.Checksum] must be if the page is written as the given
// block of a cluster with data checksums. It is never zero, and does not depend on
// the checksum that the page has now.
func (p *Page) Checksum(block xlog.BlockNumber) uint16 {
	const (
		fnvPrime   = 16777619
		checksumAt = 8
		stride     = 4 * len(checksumSeeds)
	)
	folded := uint32(block)
	for lane, hash := range checksumSeeds {
		// Each hash takes every 32nd word of the page, and then two words of zeros.
		for at := 4 * lane; at < len(p)+2*stride; at += stride {
			if at == checksumAt {
				hash ^= le.Uint32(p[at:]) &^ 0xFFFF
			} else if at < len(p) {
				hash ^= le.Uint32(p[at:])
			}
			hash = hash*fnvPrime ^ hash>>17
		}
		folded ^= hash
	}
	return uint16(folded%0xFFFF + 1)
}
