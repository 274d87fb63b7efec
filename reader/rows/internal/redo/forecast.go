package redo

import (
	"math"

	"github.com/walsift/walsift/xlog"
)

// Forecast counts the records that are yet to change rows on each page. The cache keeps the pages
// with the most in memory, and may forget those with none. So every record that is replayed must
// have been counted. Pages may share a count: one that is too high costs only time. The zero value is ready.
type Forecast struct {
	counts [1 << forecastBits]remaining
}

const forecastBits = 18

// remaining stays at its maximum once it is there.
type remaining uint8

// A Key stands for a page in a Forecast.
type Key uint32

// AppendKeys appends those of a record's pages, if it changes rows.
func AppendKeys(keys []Key, r *xlog.Record) []Key {
	if OpOf(r) != 0 {
		for i := range r.Blocks {
			keys = append(keys, keyOf(r.Blocks[i].Relation, r.Blocks[i].Number))
		}
	}
	return keys
}

func keyOf(rel xlog.Relation, block xlog.BlockNumber) Key {
	const scatter = 0x9E3779B1 // neighbouring files start far apart
	start := (uint32(rel.FileNode) + uint32(rel.Database)<<16) * scatter >> (32 - forecastBits)
	return Key(start+uint32(block)) % (1 << forecastBits)
}

// Expect counts a record for each key.
func (f *Forecast) Expect(keys []Key) {
	for _, key := range keys {
		if n := &f.counts[key]; *n < math.MaxUint8 {
			*n++
		}
	}
}

// pass takes back what Expect counted for a record that has been replayed.
func (f *Forecast) pass(r *xlog.Record) {
	var room [2]Key
	for _, key := range AppendKeys(room[:0], r) {
		if n := &f.counts[key]; *n > 0 && *n < math.MaxUint8 {
			*n--
		}
	}
}
