package rmgr

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/walsift/walsift/xlog"
)

func TestDigits(t *testing.T) {
	check := func(n uint32, room int) {
		w := textWriter{b: make([]byte, 1, 1+room)}
		if got := string(w.u32(n).b[1:]); got != strconv.FormatUint(uint64(n), 10) {
			t.Fatalf("%d with room for %d bytes: got %s", n, room, got)
		}
	}
	for n := range uint32(10000) { // every value of both halves of eight digits
		check(n, 16)
		check(n*10001, 16)
	}
	for power := uint64(1); power < math.MaxUint32; power *= 10 {
		for room := range 12 {
			check(uint32(power-1), room)
			check(uint32(power), room)
			check(math.MaxUint32, room)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100000 {
		check(random.Uint32()>>random.IntN(32), 16)
	}
}

func TestTimesFollowTheLocation(t *testing.T) {
	commit := func(at Timestamp) *xlog.Record { return record(18, xlog.RmgrTransaction, 0, pack(at)) }
	var d Decoder
	for _, c := range []struct {
		at       Timestamp
		location *time.Location
		text     string
		json     string
	}{
		{0, nil, "2000-01-01 00:00:00.000000 UTC", `"2000-01-01T00:00:00.000000Z"`},
		{42, time.FixedZone("-03", -3*3600), "1999-12-31 21:00:00.000042 -03", `"2000-01-01T00:00:00.000042Z"`},
		{1_999_999, nil, "2000-01-01 00:00:01.999999 UTC", `"2000-01-01T00:00:01.999999Z"`},
		{-1, nil, "2000-01-01 00:00:00.-00001 UTC", `"1999-12-31T23:59:59.999999Z"`},
		{math.MaxInt64, nil, "294277-01-09 04:00:54.775807 UTC", "null"},
	} {
		d.Location = c.location
		text, fields, err := views(&d, commit(c.at))
		if err != nil || text != "COMMIT "+c.text || fields != `{"time":`+c.json+`,"xinfo":0}` {
			t.Errorf("%d: got %q, %s, %v; want %q, %s", c.at, text, fields, err, c.text, c.json)
		}
	}
	if got, ok := TimeOf(commit(-1)); !ok || !got.Equal(time.Date(1999, 12, 31, 23, 59, 59, 999999000, time.UTC)) {
		t.Errorf("TimeOf: got %v, %v", got, ok)
	}
	for _, r := range []*xlog.Record{record(18, xlog.RmgrTransaction, 0x10, make([]byte, 80)), record(18, xlog.RmgrTransaction, 0, nil)} {
		if _, ok := TimeOf(r); ok {
			t.Errorf("%s has a time", describe(r))
		}
	}
	for info, want := range map[uint8]bool{0x00: true, 0x80: true, 0x30: true, 0x20: false, 0x40: false, 0x10: false} {
		if at, ok := CommitTime(record(18, xlog.RmgrTransaction, info, pack(int64(1e6)))); ok != want || ok && at.Unix() != epoch+1 {
			t.Errorf("CommitTime with info %02X: got %v, %v", info, at, ok)
		}
	}
}

func TestTextInJSON(t *testing.T) {
	const path = "é\"\\\n\x1b\x7f\u009b\xe9\u2028"
	text, fields, err := views(new(Decoder), record(18, xlog.RmgrTablespace, 0, pack(9, path, "\x00")))
	if want := `CREATE 9 "` + path + `"`; err != nil || text != want {
		t.Errorf("got %q, %v; want %q", text, err, want)
	}
	if want := `{"tablespace":9,"path":"é\"\\\u000A\u001B\u007F\u009B\uFFFD\u2028"}`; fields != want {
		t.Errorf("got %s, want %s", fields, want)
	}
}
