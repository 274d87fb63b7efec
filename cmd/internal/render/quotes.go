package render

import "slices"

// AppendCSVQuoted appends text with each quote doubled, as it goes between the quotes of a field.
func AppendCSVQuoted(dst, text []byte) []byte {
	const piece = 4 << 10 // so that huge text does not reserve twice its size
	for len(text) > 0 {
		some, n := text[:min(len(text), piece)], len(dst)
		dst = slices.Grow(dst, 2*len(some)+quotesSlack)
		dst, text = dst[:n+doubleQuotes(dst[n:cap(dst)], some)], text[len(some):]
	}
	return dst
}

// quotesSlack is how far past its result doubleQuotes may write.
const quotesSlack = 16

// portableDoubleQuotes returns how many bytes it has put in dst. JSON is dense with quotes, so
// they are doubled without a branch.
func portableDoubleQuotes(dst, text []byte) (n int) {
	for _, c := range text {
		dst[n], dst[n+1] = c, '"'
		n += 1 + int(csvNeeds[c]&isQuote)
	}
	return n
}
