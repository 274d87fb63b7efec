package datum

import "bytes"

// appendXML prints what the server makes of stored XML. It keeps of a declaration
// only what is not the default, and never the encoding. If it prints no declaration,
// it also drops one newline from the start of the rest.
func appendXML(dst, b []byte) ([]byte, bool) {
	rest, declared := bytes.CutPrefix(b, []byte("<?xml"))
	if !declared {
		return appendText(dst, bytes.TrimPrefix(b, []byte("\n")))
	}
	version, rest := cutAttribute(rest, "version")
	_, rest = cutAttribute(rest, "encoding")
	standalone, rest := cutAttribute(rest, "standalone")
	rest, closed := bytes.CutPrefix(trimXMLSpace(rest), []byte("?>"))
	switch {
	case version == nil || !closed: // such as <?xml-stylesheet ...?>
		return appendText(dst, b)
	case string(version) == "1.0" && standalone == nil:
		return appendText(dst, bytes.TrimPrefix(rest, []byte("\n")))
	}
	dst = append(append(dst, `<?xml version="`...), version...)
	if standalone != nil {
		dst = append(append(dst, `" standalone="`...), standalone...)
	}
	return append(append(dst, `"?>`...), rest...), !hasNUL(b)
}

func trimXMLSpace(b []byte) []byte { return bytes.TrimLeft(b, " \t\r\n") }

// cutAttribute takes space and name="value" from the start of b. If they are not
// there, it returns nil and b.
func cutAttribute(b []byte, name string) (value, rest []byte) {
	rest = trimXMLSpace(b)
	if len(rest) == len(b) || len(rest) < len(name) || string(rest[:len(name)]) != name {
		return nil, b
	}
	rest, assigned := bytes.CutPrefix(trimXMLSpace(rest[len(name):]), []byte("="))
	rest = trimXMLSpace(rest)
	if !assigned || !bytes.ContainsAny(rest[:min(1, len(rest))], `"'`) {
		return nil, b
	}
	value, rest, closed := bytes.Cut(rest[1:], rest[:1])
	if !closed {
		return nil, b
	}
	return value, rest
}
