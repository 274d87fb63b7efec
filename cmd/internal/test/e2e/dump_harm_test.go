package e2e

import (
	"bytes"
	"compress/gzip"
	order "encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/walsift/walsift/xlog"
)

// A harm changes one segment file.
type harm struct {
	name   string
	file   string
	change func(data []byte) []byte // returns nil to remove the file
}

// do replaces the file in dir, and so leaves alone any other link to it.
func (h *harm) do(t *testing.T, dir string) {
	t.Helper()
	path := filepath.Join(dir, h.file)
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.Remove(path))
	if data = h.change(data); data != nil {
		check(t, os.WriteFile(path, data, 0o644))
	}
}

// edit is a harm to the bytes from a position on.
func (s subject) edit(name string, at xlog.LSN, change func(from []byte)) *harm {
	return &harm{name, s.format.SegmentName(1, at).String(), func(data []byte) []byte {
		change(data[at-s.format.SegmentStart(at):])
		return data
	}}
}

func (s subject) flip(name string, at xlog.LSN, bits byte) *harm {
	return s.edit(name, at, func(b []byte) { b[0] ^= bits })
}

// forge is a harm to a record that lies within a page, under a good CRC.
func (s subject) forge(name string, r *xlog.Record, change func(raw []byte)) *harm {
	return s.edit(name, r.LSN, func(b []byte) {
		raw, table := b[:len(r.Raw)], crc32.MakeTable(crc32.Castagnoli)
		change(raw)
		order.LittleEndian.PutUint32(raw[20:], crc32.Update(crc32.Checksum(raw[24:], table), table, raw[:20]))
	})
}

// fileHarms replace the nth segment by something else.
func (s subject) fileHarms(t *testing.T, n int) map[string]*harm {
	other, err := os.ReadFile(s.path(s.file(3)))
	check(t, err)
	harms := map[string]*harm{}
	for name, change := range map[string]func([]byte) []byte{
		"missing":    func([]byte) []byte { return nil },
		"empty":      func(b []byte) []byte { return b[:0] },
		"tiny":       func(b []byte) []byte { return b[:100] },
		"cut":        func(b []byte) []byte { return b[:500000] },
		"cut evenly": func(b []byte) []byte { return b[:16*xlog.DefaultPageSize] },
		"zeroed":     func(b []byte) []byte { return make([]byte, len(b)) },
		"text":       func(b []byte) []byte { return bytes.Repeat([]byte("not WAL\xff"), len(b)/8) },
		"misnamed":   func([]byte) []byte { return other },
		"recycled":   recycle,
		"of 12": func(b []byte) []byte {
			for page := 0; page < len(b); page += xlog.DefaultPageSize {
				order.LittleEndian.PutUint16(b[page:], 0xD101)
			}
			return b
		},
		"of another cluster": func(b []byte) []byte { b[24] ^= 1; return b },
		"gzip": func(b []byte) []byte {
			var out bytes.Buffer
			w, err := gzip.NewWriterLevel(&out, gzip.NoCompression) // the same bytes with any Go
			check(t, err)
			_, err = w.Write(b)
			check(t, err)
			check(t, w.Close())
			return out.Bytes()
		},
	} {
		harms[name] = &harm{s.file(n)[20:] + " " + name, s.file(n), change}
	}
	return harms
}

// recycle gives pages the addresses that they would have had 8 MB earlier.
func recycle(pages []byte) []byte {
	for page := 0; page < len(pages); page += xlog.DefaultPageSize {
		address := pages[page+8:]
		order.LittleEndian.PutUint64(address, order.LittleEndian.Uint64(address)-8<<20)
	}
	return pages
}

// byteHarms break each field of a record and of a page, in the second segment.
func (s subject) byteHarms(t *testing.T) []*harm {
	r, long := s.plain(t, s.start(1)+50000), s.crossing(t, s.start(1)+50000)
	page, opening := s.format.PageStart(long.LSN)+xlog.DefaultPageSize, s.start(1)
	return []*harm{
		s.flip("body", r.LSN+30, 1), s.flip("xid", r.LSN+4, 1), s.flip("crc", r.LSN+20, 1), s.flip("prev", r.LSN+8, 8),
		s.flip("length", r.LSN, 1), s.flip("long length", r.LSN+2, 1), s.flip("huge length", r.LSN+3, 0x30), s.flip("absurd length", r.LSN+3, 0xF0),
		s.flip("crossing length", long.LSN, 8), s.flip("crossing body", page+24, 1),
		s.edit("short length", r.LSN, func(b []byte) { order.LittleEndian.PutUint32(b, 7) }),
		s.edit("zeroed record", r.LSN, func(b []byte) { clear(b[:len(r.Raw)]) }),
		s.edit("rmgr 99", r.LSN+17, func(b []byte) { b[0] = 99 }),
		s.edit("zeroed page", page, func(b []byte) { clear(b[:xlog.DefaultPageSize]) }),
		s.edit("stale page", page, func(b []byte) { recycle(b[:xlog.DefaultPageSize]) }),
		s.flip("magic", page, 0x80), s.flip("page flags", page+2, 0x10), s.flip("no continuation", page+2, 1), s.flip("long flag", page+2, 2),
		s.flip("page address", page+13, 1), s.flip("remainder", page+16, 8), s.flip("raised timeline", page+4, 0x10), s.flip("zero timeline", page+4, 1),
		s.flip("padding", page+21, 1), s.flip("no long flag", opening+2, 2), s.flip("segment size", opening+34, 0x30), s.flip("block size", opening+37, 0x60),
		s.forge("custom rmgr", r, func(b []byte) { b[17] = 128 }),
		s.forge("unknown type", r, func(b []byte) { b[16], b[17] = 0xC0, byte(xlog.RmgrStandby) }),
		s.forge("block id", r, func(b []byte) { b[24] = 77 }),
		s.forge("no relation", r, func(b []byte) { b[25] |= 0x80 }),
		s.forge("data flag", r, func(b []byte) { b[25] ^= 0x20 }),
		s.forge("data length", r, func(b []byte) { b[25] |= 0x20; b[27] ^= 0x40 }),
	}
}

// harmCalls read three segments, one of which is harmed.
func harmCalls(t *testing.T, s subject) []call {
	var calls []call
	add := func(c call, h *harm) {
		c.harm = h
		calls = append(calls, c)
	}
	text, stats := callf("%s %s", s.file(0), s.file(2)), callf("-z %s %s", s.file(0), s.file(2))
	for n := range 2 {
		for name, h := range s.fileHarms(t, n) {
			if n == 0 && name == "of 12" {
				continue // the first file says which major's pg_waldump to be
			}
			text.waits, stats.waits = name == "missing", name == "missing"
			add(text, h)
			if n == 1 && (name == "missing" || name == "cut" || name == "zeroed") {
				add(stats, h)
			}
		}
	}
	text.waits, stats.waits = false, false
	harms := s.byteHarms(t)
	for _, h := range harms {
		add(text, h)
	}
	body, r := harms[0], s.plain(t, s.start(1)+50000)
	add(stats, body)
	add(callf("-s %v -n 1", r.LSN), body)
	add(callf("-s %v -n 1", r.End), body)
	add(callf("-s %v -n 1", r.Prev), body)
	return calls
}
