package export

import (
	"cmp"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/walsift/walsift/xlog"
	"github.com/walsift/walsift/xlog/rmgr"
)

const (
	// A stripe ends when its rows reach this size.
	stripeSize = 1 << 20
	// A row group waits in memory, compressed, until its rows reach this size.
	defaultGroupSize = 32 << 20
	// Each encoder takes a stripe and its buffers, and memory must stay under 64 MB.
	maxEncoders = 6
)

// A stripe is the rows that are encoded together.
type stripe struct {
	rows
	labels    [slots][]string // the dictionaries of its row group, as far as it needs them
	endsGroup bool

	encoder pageEncoder
	encoded sync.WaitGroup
	pages   []page
	data    []byte // what the pages point to; only appended to, so they stay good when it grows
}

// striper cuts rows into stripes, has them encoded, and hands them to the file in order.
type striper struct {
	file       *parquetFile
	compressor *zstd.Encoder
	encoders   int
	groupSize  int

	open         *stripe
	busy         []*stripe // oldest first
	filled       int       // of the open row group, less the open stripe
	dictionaries []*dictionary
}

func newStriper(w io.Writer, o Options, x *extras, workers int) (s *striper, err error) {
	s = &striper{
		file: newParquetFile(w, parquetColumns(o)), open: new(stripe),
		encoders: min(max(workers, 1), maxEncoders), groupSize: cmp.Or(o.groupSize, defaultGroupSize),
	}
	s.dictionaries = []*dictionary{
		{slot: resourceManager, text: func(key int64) string { return xlog.RmgrID(key).String() }},
		{slot: recordType, text: func(key int64) string {
			name, _ := rmgr.Name(x.archive.Format().Version, xlog.RmgrID(key>>8), uint8(key))
			return name
		}},
		{slot: tableName, text: func(key int64) string { return x.tables.names[key] }},
		{slot: systemID, text: func(int64) string { return x.systemID }},
	}
	// A window of many megabytes would only take memory. Given after the level, it would leave blocks of half the size.
	s.compressor, err = zstd.NewWriter(nil, zstd.WithWindowSize(zstdBlock), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(s.encoders), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
	return s, err
}

// add copies rows into the stripes.
func (s *striper) add(t *rows) error {
	for from := (place{}); from.row < t.count(); {
		full := min(stripeSize, s.groupSize-s.filled)
		limit, to := from.size()+full-s.open.end().size(), t.end()
		if to.size() > limit {
			for to = from; to.size() < limit; {
				to = t.after(to)
			}
		}
		s.open.append(t, from, to)
		if from = to; to.size() >= limit {
			if err := s.endStripe(false); err != nil {
				return err
			}
		}
	}
	return nil
}

// endStripe starts to encode the open stripe, and opens another.
func (s *striper) endStripe(last bool) error {
	t := s.open
	s.filled += t.end().size()
	if t.endsGroup = last || s.filled >= s.groupSize; t.endsGroup {
		s.filled = 0
	}
	for _, d := range s.dictionaries {
		d.index(t.numbers[d.slot])
		if t.labels[d.slot] = d.labels; t.endsGroup {
			d.reset()
		}
	}
	if s.encoders == 1 {
		t.encode(s.file.columns, s.compressor)
		return s.write(t)
	}
	t.encoded.Go(func() { t.encode(s.file.columns, s.compressor) })
	s.busy = append(s.busy, t)
	if len(s.busy) <= s.encoders {
		s.open = new(stripe)
		return nil
	}
	s.open = s.busy[0]
	s.busy = append(s.busy[:0], s.busy[1:]...)
	return s.write(s.open)
}

// write waits for a stripe's pages, gives them to the file, and empties the stripe.
func (s *striper) write(t *stripe) error {
	t.encoded.Wait()
	if err := t.encoder.err; err != nil {
		return err
	}
	s.file.add(t.pages, t.count())
	t.reset()
	if !t.endsGroup {
		return nil
	}
	return s.file.endGroup(func(c column) ([]byte, int, error) { return t.encoder.dictionaryPage(t.labels[c.slot]) })
}

func (s *striper) close() error {
	if err := s.endStripe(true); err != nil {
		return err
	}
	for _, t := range s.busy {
		if err := s.write(t); err != nil {
			return err
		}
	}
	return s.file.close()
}

// stop waits for the encoders, whose work an error may have made useless.
func (s *striper) stop() {
	for _, t := range s.busy {
		t.encoded.Wait()
	}
}

// dictionary lists a row group's values of a label column, in the order of their first rows.
type dictionary struct {
	slot   slot
	text   func(key int64) string
	labels []string // only appended to, since encoders are reading it

	byText map[string]int32 // indexes in labels, plus one
	byKey  []int32          // likewise; several keys may have one text
}

// index replaces keys by their indexes in labels.
func (d *dictionary) index(keys []int64) {
	for i, key := range keys {
		if key == null {
			continue
		}
		if key >= int64(len(d.byKey)) || d.byKey[key] == 0 {
			d.learn(key)
		}
		keys[i] = int64(d.byKey[key] - 1)
	}
}

func (d *dictionary) learn(key int64) {
	if d.byText == nil {
		d.byText = map[string]int32{}
	}
	text := d.text(key)
	if d.byText[text] == 0 {
		d.labels = append(d.labels, text)
		d.byText[text] = int32(len(d.labels))
	}
	d.byKey = append(d.byKey, make([]int32, max(int(key)+1-len(d.byKey), 0))...)
	d.byKey[key] = d.byText[text]
}

func (d *dictionary) reset() {
	d.labels = nil
	clear(d.byText)
	clear(d.byKey)
}
