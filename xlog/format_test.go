package xlog

import (
	"errors"
	"testing"
)

func TestLSNText(t *testing.T) {
	for text, lsn := range map[string]LSN{"0/0": 0, "0/1A2B3C8": 0x1A2B3C8, "1/9": 1<<32 + 9, "FFFFFFFF/FFFFFFFF": 1<<64 - 1} {
		if got, err := ParseLSN(text); got != lsn || err != nil || lsn.String() != text {
			t.Errorf("%s reads as %d, %v, and prints as %v", text, got, err, lsn)
		}
	}
	for _, text := range []string{"", "1", "1/", "/1", "1/2x", "0x1/2", "1/100000000", "-1/2"} {
		if _, err := ParseLSN(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestSegmentNames(t *testing.T) {
	for _, c := range []struct {
		size  int
		name  string
		start LSN
	}{
		{1 << 20, "000000010000000000000FFF", 0xFFF00000},
		{16 << 20, "0000000A00000002000000FE", 0x2FE000000},
		{1 << 30, "000000010000000100000003", 0x1C0000000},
	} {
		f := Format{SegmentSize: c.size}
		name, ok := ParseSegmentName(c.name)
		if !ok || f.StartOf(name) != c.start || f.SegmentName(name.Timeline, c.start+99).String() != c.name {
			t.Errorf("%s starts at %v, want %v", c.name, f.StartOf(name), c.start)
		}
	}
}

func TestVersionOf(t *testing.T) {
	for magic, want := range map[uint16]Version{
		0: 0, 0xD093: 0, 0xD097: 10, 0xD106: 13, 0xD117: 0, 0xD118: 18,
		0xD119: 19 + prerelease, 0xD121: 19 + prerelease, 0xD122: 19, 0xD123: 20, 0xFFFF: 0,
	} {
		if got, ok := VersionOf(magic); got != want || ok != (want != 0) {
			t.Errorf("%04X: got %v, want %v", magic, got, want)
		}
	}
}

func TestCheckPage(t *testing.T) {
	const at = 3 << 20
	f := Format{Version: 18, SegmentSize: 1 << 20, PageSize: 8192, SystemID: 7}
	for want, edit := range map[ErrorKind]func(*PageHeader){
		0:              func(*PageHeader) {},
		BadMagic:       func(h *PageHeader) { h.Magic = Version(17).Magic() },
		BadPageFlags:   func(h *PageHeader) { h.Flags = 0 },
		BadSystemID:    func(h *PageHeader) { h.SystemID++ },
		BadSegmentSize: func(h *PageHeader) { h.SegmentSize *= 2 },
		BadPageSize:    func(h *PageHeader) { h.PageSize *= 2 },
		BadPageAddress: func(h *PageHeader) { h.Address = 1 << 20 },
	} {
		h := PageHeader{Magic: 0xD118, Flags: PageLong, Timeline: 1, Address: at, SystemID: 7, SegmentSize: 1 << 20, PageSize: 8192}
		edit(&h)
		var got ErrorKind
		if e, ok := errors.AsType[*FormatError](f.CheckPage(&h, at)); ok {
			got = e.Kind
		}
		if got != want {
			t.Errorf("%+v: got kind %d, want %d", h, got, want)
		}
	}
}

func TestOverwriteFlagMovesAfter18(t *testing.T) {
	for h, want := range map[PageHeader]bool{
		{Magic: 0xD118, Flags: 0x8}: true, {Magic: 0xD118, Flags: 0x4}: false,
		{Magic: 0xD11F, Flags: 0x4}: true, {Magic: 0xD119, Flags: 0x5}: false,
		{Magic: 0xD122, Flags: 0x4}: true, {Magic: 0xD122, Flags: 0x8}: false, {Magic: 0xD122, Flags: 0x5}: true,
	} {
		if h.Overwrites() != want {
			t.Errorf("%+v: want %t", h, want)
		}
	}
}

func TestPageFlagsOfEachMajor(t *testing.T) {
	for magic, valid := range map[uint16]bool{0xD118: true, 0xD119: true, 0xD122: false, 0xD123: true} {
		v, _ := VersionOf(magic)
		f := Format{Version: v, SegmentSize: 1 << 20, PageSize: 8192}
		if err := f.CheckPage(&PageHeader{Magic: magic, Flags: 0x8, Address: 8192}, 8192); (err == nil) != valid {
			t.Errorf("%X with the flag 0x8: %v", magic, err)
		}
	}
}
