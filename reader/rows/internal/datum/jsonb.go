package datum

// A jsonb container is a header, an entry for each child, and the children. An
// object's keys all come before its values. A lone scalar is an array of one.
//
// An entry has the child's kind, and its length or else the offset of its end.
// Numbers and containers begin with padding, to a multiple of four bytes.
const (
	jsonbSizeMask = 1<<28 - 1

	jsonbScalar = 1 << 28
	jsonbObject = 1 << 29
	jsonbArray  = 1 << 30

	jsonbHasOffset = 1 << 31
)

// The kinds of a child.
const (
	jsonbString = iota
	jsonbNumber
	jsonbFalse
	jsonbTrue
	jsonbNull
	jsonbContainer
)

// jsonbChildren steps through the children of a container.
type jsonbChildren struct {
	entries, data []byte
	at            int
}

// next returns the kind and the bytes of a child. Children cannot overlap, so the work
// is bounded by the value's size.
func (c *jsonbChildren) next() (kind uint32, child []byte, ok bool) {
	entry := le.Uint32(c.entries)
	kind, start, end := entry>>28&7, c.at, int(entry&jsonbSizeMask)
	if entry&jsonbHasOffset == 0 {
		end += start
	}
	if kind == jsonbNumber || kind == jsonbContainer {
		start = alignUp(start, 4)
	}
	if start > end || end > len(c.data) {
		return 0, nil, false
	}
	c.entries, c.at = c.entries[4:], end
	return kind, c.data[start:end], true
}

func formatJSONB(p *Printer, dst, b []byte) ([]byte, Fault) { return p.appendContainer(dst, b, 1) }

func (p *Printer) appendContainer(dst, b []byte, depth int) ([]byte, Fault) {
	if depth > MaxJSONDepth {
		return dst, Type
	}
	if len(b) < 4 {
		return dst, Damaged
	}
	head := le.Uint32(b)
	count := int(head & jsonbSizeMask)
	keyCount, brackets := 0, "[]"
	switch form := head &^ jsonbSizeMask; {
	case form == jsonbObject:
		keyCount, brackets = count, "{}"
	case form == jsonbArray|jsonbScalar && count == 1 && depth == 1:
		brackets = ""
	case form != jsonbArray:
		return dst, Damaged
	}
	if keyCount+count > (len(b)-4)/4 {
		return dst, Damaged
	}
	keys := jsonbChildren{entries: b[4:], data: b[4+4*(keyCount+count):]}
	values := keys
	for range keyCount {
		if kind, _, ok := values.next(); !ok || kind != jsonbString {
			return dst, Damaged
		}
	}
	dst = append(dst, brackets[:len(brackets)/2]...)
	for i := range count {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		var fault Fault
		if keyCount > 0 {
			if dst, fault = p.appendChild(dst, &keys, depth); fault != OK {
				return dst, fault
			}
			dst = append(dst, ": "...)
		}
		if dst, fault = p.appendChild(dst, &values, depth); fault != OK {
			return dst, fault
		}
	}
	return append(dst, brackets[len(brackets)/2:]...), OK
}

func (p *Printer) appendChild(dst []byte, children *jsonbChildren, depth int) ([]byte, Fault) {
	kind, b, ok := children.next()
	switch {
	case !ok || kind > jsonbContainer:
		return dst, Damaged
	case p.tooLong(dst):
		return dst, Type
	case kind == jsonbContainer:
		return p.appendContainer(dst, b, depth+1)
	case kind == jsonbString:
		dst, ok = appendJSONString(dst, b)
	case kind == jsonbNumber:
		number, size := readVarlena(b)
		if size != len(b) || number.State != Inline {
			return dst, Damaged
		}
		dst, ok = appendNumeric(dst, number.Data)
	default:
		dst = append(dst, [...]string{jsonbFalse: "false", jsonbTrue: "true", jsonbNull: "null"}[kind]...)
	}
	return dst, damagedUnless(ok)
}

func appendJSONString(dst, s []byte) ([]byte, bool) {
	dst = append(dst, '"')
	start := 0
	for i, c := range s {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(append(dst, s[start:i]...), '\\'), i+1
		switch c {
		case 0:
			return dst, false
		case '"', '\\':
			dst = append(dst, c)
		case '\b', '\t', '\n', '\f', '\r':
			dst = append(dst, "btn fr"[c-'\b'])
		default:
			dst = append(dst, 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"'), true
}
