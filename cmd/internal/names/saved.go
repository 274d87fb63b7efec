package names

import (
	"io"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AsUTF8 reads a file in the encoding that its byte order mark declares, or else in UTF-8.
func AsUTF8(r io.Reader) io.Reader {
	return transform.NewReader(r, utf.BOMOverride(transform.Nop))
}
