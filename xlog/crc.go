package xlog

import (
	"encoding/binary"
	"hash/crc32"
)

const crcOffset = 20

// Seal stores in raw, one whole record without page headers, the CRC of its
// bytes. It is for tools that edit records; one too short for a header is left
// as it is.
func Seal(raw []byte) {
	if len(raw) >= RecordHeaderSize {
		binary.LittleEndian.PutUint32(raw[crcOffset:], checksum(raw))
	}
}

// checksum computes the CRC of a record that has at least a header.
func checksum(raw []byte) uint32 {
	if len(raw) < shortLimit {
		return shortChecksum(&raw[0], len(raw))
	}
	return portableChecksum(raw)
}

func portableChecksum(raw []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli) // built on first use, not at start-up
	return crc32.Update(crc32.Update(0, table, raw[RecordHeaderSize:]), table, raw[:crcOffset])
}

// portablePrefix returns where the records at the start of wal end that are shorter than
// shortLimit, whole, and have a good CRC.
func portablePrefix(wal []byte) (end int) {
	le := binary.LittleEndian
	for at := 0; len(wal)-at >= RecordHeaderSize; at = (end + 7) &^ 7 {
		raw, n := wal[at:], int(le.Uint32(wal[at:]))
		if n < RecordHeaderSize || n >= shortLimit || n > len(raw) || portableChecksum(raw[:n]) != le.Uint32(raw[crcOffset:]) {
			break
		}
		end = at + n
	}
	return end
}
