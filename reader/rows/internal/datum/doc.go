// Package datum splits a tuple into its columns, and prints each as the server's
// output function does under ISO dates, UTC, postgres intervals, shortest floats,
// hex bytea and C money.
//
// [Compile] works out once how to read a table's tuples. [Layout.Deform] then finds
// the stored values, and [Printer.Append] turns one into text, in the database's
// encoding. A [Converter] makes UTF-8 of that. None of them allocates for a value,
// once its buffers have grown.
//
// Any bytes may be given. What is no value of its type yields a [Fault], and never
// text that only looks right. Layouts are those of 64-bit little-endian servers.
package datum

import "encoding/binary"

var le = binary.LittleEndian

// The limits. A value past one of them has the fault [Type].
const (
	// MaxJSONDepth is how deeply the arrays and objects of a jsonb may nest.
	MaxJSONDepth = 10_000
	// MaxTypeDepth is how many arrays, domains, composites and ranges may enclose a type.
	MaxTypeDepth = 64
	// maxText is the server's own limit on a value's text. A few bytes can stand for
	// far more: each level of a composite doubles the quotes within it.
	maxText = 1 << 30
)

// Fault says why a value cannot be printed.
type Fault uint8

// The faults.
const (
	OK       Fault = iota
	NoToast        // it is out of line, and its chunks were not given
	NoSchema       // its type is not described, or not as the value has it
	Type           // the package cannot print its type, or it is past a limit
	Damaged        // its bytes are no value of its type
)

func damagedUnless(ok bool) Fault {
	if ok {
		return OK
	}
	return Damaged
}
