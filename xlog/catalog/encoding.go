package catalog

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/walsift/walsift/xlog"
)

// serverEncodings holds PostgreSQL's names for the numbers in pg_database.encoding.
var serverEncodings = [...]string{
	"SQL_ASCII", "EUC_JP", "EUC_CN", "EUC_KR", "EUC_TW", "EUC_JIS_2004", "UTF8", "MULE_INTERNAL",
	"LATIN1", "LATIN2", "LATIN3", "LATIN4", "LATIN5", "LATIN6", "LATIN7", "LATIN8", "LATIN9", "LATIN10",
	"WIN1256", "WIN1258", "WIN866", "WIN874", "KOI8R", "WIN1251", "WIN1252",
	"ISO_8859_5", "ISO_8859_6", "ISO_8859_7", "ISO_8859_8", "WIN1250", "WIN1253", "WIN1254", "WIN1255", "WIN1257", "KOI8U",
}

// encoding reads a row of pg_database, where it follows the name and the owner.
func (r row) encoding() string {
	if n := r.oidAt(nameEnd + 4); n < xlog.OID(len(serverEncodings)) {
		return serverEncodings[n]
	}
	return ""
}

// ConvertNames has the catalog give its names as convert returns them. Without it
// they are the bytes that the catalogs hold, in their database's encoding.
//
// convert gets each name that is not ASCII, with PostgreSQL's name for its encoding,
// such as LATIN1, or "" if that is not known. If it cannot convert the name, it returns
// a stand-in and false. Names from a list are taken to need no conversion.
func (c *Catalog) ConvertNames(convert func(name, encoding string) (text string, ok bool)) {
	c.convert = convert
}

// Unconverted returns, in order, the databases of which a name has been given as a
// stand-in: see [Catalog.ConvertNames]. Zero stands for the names of databases.
func (c *Catalog) Unconverted() []xlog.OID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.unconverted)), func(database xlog.OID) bool {
		u := c.unconverted[database]
		_, learntSince := c.tryText(u.name, database, u.at)
		return learntSince
	})
}

type unconvertedName struct {
	name string
	at   xlog.LSN
}

// asciiPart is all of a name that reads the same in every server encoding.
func asciiPart(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return -1
		}
		return r
	}, name)
}

func (c *Catalog) tryText(name string, database xlog.OID, at xlog.LSN) (string, bool) {
	if c.convert == nil || asciiPart(name) == name {
		return name, true
	}
	encoding := ""
	if o := c.databaseAt(database, at); o != nil {
		encoding = o.database.encoding
	}
	return c.convert(name, encoding)
}

// mayBe reports whether a name from a catalog's row can be the one that a list gives.
func (c *Catalog) mayBe(name, listed string, database xlog.OID, at xlog.LSN) bool {
	if text, ok := c.tryText(name, database, at); ok {
		return text == listed
	}
	return asciiPart(listed) != listed && asciiPart(listed) == asciiPart(name)
}

// text converts a name from a catalog's row. If that fails, a list's name for the
// same thing serves, if there is one.
func (c *Catalog) text(name, listed string, database xlog.OID, at xlog.LSN) string {
	text, ok := c.tryText(name, database, at)
	switch {
	case ok:
	case c.mayBe(name, listed, database, at):
		return listed
	default:
		c.unconverted[database] = unconvertedName{name, at}
	}
	return text
}
