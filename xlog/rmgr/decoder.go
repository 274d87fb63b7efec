package rmgr

import (
	"slices"
	"time"

	"github.com/walsift/walsift/xlog"
)

// Payload is a pointer to the struct that a record decodes into. Callers switch
// on the exported types; the others are reached as text or JSON.
type Payload interface {
	// decode overwrites every field that the cursor's mode calls for.
	// It is the only code that knows the layout.
	decode(c *cursor)
	// text appends pg_waldump's description, from the struct alone.
	text(w *textWriter)
	// fields appends the members of its JSON object. It is generated from the struct's tags.
	fields(w *jsonWriter, l line) line
}

// A Decoder decodes payloads, reusing its memory from record to record. The
// zero value is ready. It is not safe for concurrent use.
type Decoder struct {
	// Location is the time zone of times in text. Nil is UTC.
	Location *time.Location

	cursor   cursor
	writer   textWriter
	json     jsonWriter
	payloads [256]Payload // by entry.payload, each made on first use
	forms    [256]form    // of recent records, by type
}

// form is what a record's type decides, kept to spare the next such record the tables.
type form struct {
	key     uint32 // never zero once set
	length  uint8  // of title
	payload Payload
	title   [32]byte // the name and a space, padded so that it can be copied whole
}

func formKey(r *xlog.Record) uint32 {
	return 1<<24 | uint32(r.Info)<<16 | uint32(r.Rmgr)<<8 | uint32(r.Version)
}

// slot is where the form of a record's type is, if it is anywhere. Resource
// managers whose ids are sixteen apart share theirs.
func (d *Decoder) slot(r *xlog.Record) *form {
	return &d.forms[uint8(r.Rmgr)<<4|r.Info>>4]
}

func (d *Decoder) learn(f *form, r *xlog.Record) {
	e := lookup(r.Version, r.Rmgr, r.Info)
	p := &d.payloads[e.payload]
	if *p == nil {
		*p = table.payloads[e.payload]()
	}
	name, _ := e.name(r.Rmgr, r.Info)
	f.key, f.payload, f.length = formKey(r), *p, uint8(len(append(append(f.title[:0], name...), ' ')))
}

// Decode returns the record's payload. It is valid until the next call on d,
// and its byte slices point into the record. A payload too short for its type
// is a [*PayloadError], which is the only error that a Decoder returns.
func (d *Decoder) Decode(r *xlog.Record) (Payload, error) {
	f, c := d.slot(r), &d.cursor
	if f.key != formKey(r) {
		d.learn(f, r)
	}
	c.start(r, readAll)
	f.payload.decode(c)
	if c.failed() {
		return nil, shortPayload(r, c)
	}
	return f.payload, nil
}

// AppendText appends what the pg_waldump of the record's major prints between
// "desc: " and the block references: the type's name, a space and the
// description. Text from the record, such as a GID, is copied unescaped.
// It skips heap tuples, and so may succeed where Decode does not. On an error dst
// is returned as it was.
func (d *Decoder) AppendText(dst []byte, r *xlog.Record) ([]byte, error) {
	return d.appendText(dst, r, true)
}

// AppendDescription is AppendText without the name and its space, as in
// pg_walinspect's description column.
func (d *Decoder) AppendDescription(dst []byte, r *xlog.Record) ([]byte, error) {
	return d.appendText(dst, r, false)
}

func (d *Decoder) appendText(dst []byte, r *xlog.Record, named bool) ([]byte, error) {
	f, c, w := d.slot(r), &d.cursor, &d.writer
	if f.key != formKey(r) {
		d.learn(f, r)
	}
	c.start(r, readShown)
	f.payload.decode(c)
	if c.failed() {
		return dst, shortPayload(r, c)
	}
	if named {
		at := len(dst)
		if cap(dst)-at < len(f.title) {
			dst = slices.Grow(dst, len(f.title))
		}
		*(*[32]byte)(dst[at : at+32]) = f.title
		dst = dst[:at+int(f.length)]
	}
	w.b, w.v, w.location = dst, r.Version, d.Location
	f.payload.text(w)
	return w.b, nil
}

// AppendJSON appends the payload's values as a JSON object. A key means the same
// in every major; values that the record lacks, and empty lists, are left out.
// LSNs, relations, times and 64-bit identifiers are strings. Of a row or an
// index key there is at most the length.
func (d *Decoder) AppendJSON(dst []byte, r *xlog.Record) ([]byte, error) {
	p, err := d.Decode(r)
	if err != nil {
		return dst, err
	}
	d.json.v = r.Version
	return p.fields(&d.json, dst).enclose(len(dst), '{', '}'), nil
}

// Scrub overwrites, in place, every byte of r.Main and of each block's Data
// that is not known to be free of user data. It keeps the numbers that give the
// payload its shape, so the record still describes, in pg_waldump too. Names
// become a run of x; tuples, keys, padding and opaque payloads become zeros.
// Page images and the CRC are left to the caller.
//
// A payload too short for its type is overwritten whole, and the error returned.
func (d *Decoder) Scrub(r *xlog.Record) error {
	p, err := d.Decode(r)
	c := &d.cursor
	c.start(r, scrub)
	c.entered = 0
	if err == nil {
		p.decode(c)
	}
	c.rest()
	for i := range r.Blocks {
		if b := &r.Blocks[i]; c.entered&(1<<b.ID) == 0 {
			clear(b.Data)
		}
	}
	return err
}

// empty is the payload of a type that has none beyond its block references.
type empty struct{}

func (*empty) decode(*cursor)   {}
func (*empty) text(*textWriter) {}

// opaque is a payload whose layout is not known.
type opaque struct {
	rmgr xlog.RmgrID
	data []byte `wal:"data,hex"`
}

func (p *opaque) decode(c *cursor) { *p = opaque{c.r.Rmgr, c.rest()} }

func (p *opaque) text(w *textWriter) {
	if p.rmgr.Custom() {
		w.str("rmid: ").u8(uint8(p.rmgr))
	}
}
