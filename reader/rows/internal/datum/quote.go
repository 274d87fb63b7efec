package datum

import "slices"

// byteSet is a set of ASCII characters. Testing bytes is right in every server
// encoding, since none uses an ASCII byte within a longer character.
type byteSet [256]bool

// quotedFor returns the characters that have a value quoted within another: white
// space, a quote, a backslash, and the punctuation of the outer one.
func quotedFor(punctuation ...byte) *byteSet {
	var set byteSet
	for _, c := range append([]byte(" \t\n\v\f\r\"\\"), punctuation...) {
		set[c] = true
	}
	return &set
}

// needsQuotes reports whether text is empty or has one of the characters.
func (s *byteSet) needsQuotes(text []byte) bool {
	for _, c := range text {
		if s[c] {
			return true
		}
	}
	return len(text) == 0
}

// escaping is how a quote or a backslash is written within quotes.
type escaping bool

const (
	withBackslash escaping = false // in an array or an hstore
	byDoubling    escaping = true  // in a composite or a range
)

// quote puts b[start:] in double quotes, in place.
func quote(b []byte, start int, how escaping) []byte {
	end, extra := len(b), 2
	for _, c := range b[start:] {
		if c == '"' || c == '\\' {
			extra++
		}
	}
	b = slices.Grow(b, extra)[:end+extra]
	to := len(b) - 1
	b[to] = '"'
	for extra > 2 {
		end--
		to--
		c := b[end]
		b[to] = c
		if c == '"' || c == '\\' {
			if how == withBackslash {
				c = '\\'
			}
			to, extra = to-1, extra-1
			b[to] = c
		}
	}
	copy(b[start+1:], b[start:end]) // all before the first escape moves by one
	b[start] = '"'
	return b
}
