package redo

import (
	"math"

	"github.com/walsift/walsift/xlog"
)

// Forecast counts the records that are yet to change each page, so that the cache can keep the
// pages with the most. Pages may share a count, and the counted records need not be those
// that are replayed: a wrong count costs only time. The zero value is ready.
type Forecast struct {
	counts [1 << forecastBits]remaining
}

const forecastBits = 18

// remaining stays at its maximum once it is there.
type remaining uint8

// A Key stands for a page in a Forecast.
type Key uint32

// KeyOf returns the key of a record's page.
func KeyOf(b *xlog.Block) Key {
	const scatter = 0x9E3779B1 // neighbouring files start far apart
	start := (uint32(b.Relation.FileNode) + uint32(b.Relation.Database)<<16) * scatter >> (32 - forecastBits)
	return Key(start+uint32(b.Number)) % (1 << forecastBits)
}

// Expect counts a record for each key.
func (f *Forecast) Expect(keys []Key) {
	for _, key := range keys {
		if n := &f.counts[key]; *n < math.MaxUint8 {
			*n++
		}
	}
}

// pass takes back what Expect counted for one record.
func (f *Forecast) pass(key Key) {
	if n := &f.counts[key]; *n > 0 && *n < math.MaxUint8 {
		*n--
	}
}
