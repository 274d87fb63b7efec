package datum

import (
	"encoding/hex"
	"net/netip"
	"strconv"
)

// The address families as the server stores them, on every platform.
const (
	familyIPv4 = 2
	familyIPv6 = 3
)

func appendInet(dst, b []byte) ([]byte, bool) { return appendAddress(dst, b, false) }
func appendCIDR(dst, b []byte) ([]byte, bool) { return appendAddress(dst, b, true) }

// appendAddress prints a family, the length of the mask, and an address.
func appendAddress(dst, b []byte, alwaysMask bool) ([]byte, bool) {
	switch {
	case len(b) == 2+4 && b[0] == familyIPv4:
		dst = netip.AddrFrom4([4]byte(b[2:])).AppendTo(dst)
	case len(b) != 2+16 || b[0] != familyIPv6:
		return dst, false
	case [12]byte(b[2:]) == [12]byte{} && b[14]|b[15] != 0: // the server still knows IPv4-compatible addresses
		dst = netip.AddrFrom4([4]byte(b[14:])).AppendTo(append(dst, "::"...))
	default:
		dst = netip.AddrFrom16([16]byte(b[2:])).AppendTo(dst)
	}
	mask, all := int(b[1]), 8*len(b[2:])
	if alwaysMask || mask < all {
		dst = strconv.AppendInt(append(dst, '/'), int64(mask), 10)
	}
	return dst, mask <= all
}

// appendMAC prints macaddr and macaddr8.
func appendMAC(dst, b []byte) ([]byte, bool) {
	for i := range b {
		dst = append(hex.AppendEncode(dst, b[i:i+1]), ':')
	}
	return dst[:len(dst)-1], true
}
