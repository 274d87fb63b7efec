//go:build !amd64 || purego

package xlog

import "unsafe"

// shortLimit is the length below which a record counts as short.
const shortLimit = 768

func shortChecksum(raw *byte, n int) uint32 { return portableChecksum(unsafe.Slice(raw, n)) }

func shortPrefix(wal []byte) int { return portablePrefix(wal) }
