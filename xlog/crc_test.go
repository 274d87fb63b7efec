package xlog

import (
	"math/rand/v2"
	"testing"
)

func TestChecksumMatchesPortable(t *testing.T) {
	if shortLimit == 0 {
		t.Skip("only the portable checksum is in use here")
	}
	buf := make([]byte, 2100)
	if _, err := rand.NewChaCha8([32]byte{1}).Read(buf); err != nil {
		t.Fatal(err)
	}
	for offset := range 8 {
		for n := RecordHeaderSize; n < shortLimit; n++ {
			raw := buf[offset : offset+n]
			if got, want := shortChecksum(&raw[0], n), portableChecksum(raw); got != want {
				t.Fatalf("%d bytes at offset %d: got %08X, want %08X", n, offset, got, want)
			}
		}
	}
}
