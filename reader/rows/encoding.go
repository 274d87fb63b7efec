package rows

import "github.com/walsift/walsift/reader/rows/internal/datum"

// ToUTF8 converts text, such as the name of a column, as values are converted. encoding
// is PostgreSQL's name for it. ok is false if the server has no such characters, and for
// anything but ASCII in EUC_TW, EUC_JIS_2004, MULE_INTERNAL or an unknown encoding.
func ToUTF8(text, encoding string) (converted string, ok bool) {
	if datum.NewConverter("").Keeps([]byte(text)) {
		return text, true
	}
	b, ok := datum.NewConverter(encoding).Append(nil, []byte(text))
	return string(b), ok
}
