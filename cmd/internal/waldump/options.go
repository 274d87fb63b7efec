package waldump

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog"
)

// Options are the values of those of pg_waldump's options that select records.
type Options struct {
	Start, End xlog.LSN
	Timeline   xlog.Timeline
	Limit      int64 // none unless positive
	Filter     reader.Filter

	// Ignored has a sentence for each value that was read only in part.
	// pg_waldump takes 5x for 5, and 0x10 for 0, without a word.
	Ignored []string

	// TakesPaths lets --relation be the path of a file, which pg_waldump refuses.
	TakesPaths bool
	pathFork   string // the suffix of that path

	startText, endText string
	follow             bool
}

// rangeIn returns Start and End as a major reads them. From 19 that is only eight digits
// after the slash.
func (o *Options) rangeIn(v xlog.Version) (start, end xlog.LSN) {
	read := func(text string, whole xlog.LSN) xlog.LSN {
		high, low, _ := strings.Cut(text, "/")
		if low = strings.TrimSpace(low); v < 19 || len(low) <= 8 {
			return whole
		}
		in := scanner{rest: high + "/" + low[:8]}
		return in.lsn()
	}
	return read(o.startText, o.Start), read(o.endText, o.End)
}

// ErrListRmgrs is returned for --rmgr=list, which asks for [RmgrNames].
var ErrListRmgrs = errors.New("--rmgr=list only lists the resource managers in dump")

// Set takes one option by its long name, and passes over those it does not know.
func (o *Options) Set(name, value string) error {
	in := scanner{rest: value}
	var complaint string
	switch name {
	case "start":
		o.Start, o.startText, complaint = in.lsn(), value, "invalid WAL location: "
	case "end":
		o.End, o.endText, complaint = in.lsn(), value, "invalid WAL location: "
	case "limit":
		if o.Limit = int64(int32(in.number(10))); in.failed {
			return fmt.Errorf(`invalid value "%s" for option -n/--limit`, value)
		}
	case "xid":
		o.Filter.XID, complaint = new(xlog.XID(in.number(10))), "invalid transaction ID specification: "
	case "block":
		n := in.number(10)
		in.failed = in.failed || n == math.MaxUint32
		o.Filter.Block, complaint = new(xlog.BlockNumber(n)), "invalid block number: "
	case "relation":
		if isPath, err := o.setPath(value); isPath {
			return err
		}
		rel := xlog.Relation{Tablespace: xlog.OID(in.number(10))}
		rel.Database = xlog.OID(in.slash().number(10))
		rel.FileNode = xlog.OID(in.slash().number(10))
		if o.Filter.Relation = &rel; in.failed || rel.Tablespace == 0 || rel.FileNode == 0 {
			return &Failure{
				Version: defaultVersion, Misuse: true, Message: fmt.Sprintf(`invalid relation specification: "%s"`, value),
				Detail: `Expecting "tablespace OID/database OID/relation filenode".`,
			}
		}
	case "fullpage":
		o.Filter.WithImage = true
		return nil
	case "follow":
		o.follow = true
		return nil
	case "fork":
		return o.setFork(value)
	case "rmgr":
		return o.addRmgr(value)
	case "timeline":
		return o.setTimeline(value)
	default:
		return nil
	}
	if in.failed {
		return fmt.Errorf(`%s"%s"`, complaint, value)
	}
	if in.rest != "" {
		o.Ignored = append(o.Ignored, fmt.Sprintf("--%s %s is read as %s, as in pg_waldump", name, value, strings.TrimSuffix(value, in.rest)))
	}
	return nil
}

// Check tests the options against each other, once all are set. It then selects
// the fork that a path names.
func (o *Options) Check() error {
	if o.Filter.Block != nil && o.Filter.Relation == nil {
		return errors.New("option -B/--block requires option -R/--relation to be specified")
	}
	if o.pathFork == "" {
		return nil
	}
	if fork := o.Filter.Fork; fork != nil && fork.String() != o.pathFork {
		return fmt.Errorf("--relation names a file of the %s fork, and --fork is %v", o.pathFork, *fork)
	}
	return o.setFork(o.pathFork)
}

func (o *Options) setFork(name string) error {
	for fork := xlog.MainFork; fork <= xlog.InitFork; fork++ {
		if name == fork.String() {
			o.Filter.Fork = &fork
			return nil
		}
	}
	return fmt.Errorf(`invalid fork name: "%s"`, name)
}

// RmgrNames returns the names of the built-in resource managers, by id.
func RmgrNames() (names []string) {
	for id := range xlog.RmgrLogicalMessage + 1 {
		names = append(names, id.String())
	}
	return names
}

func (o *Options) addRmgr(name string) error {
	if strings.EqualFold(name, "list") {
		return ErrListRmgrs
	}
	if number, ok := strings.CutPrefix(name, "custom"); ok {
		in := scanner{rest: number[:min(len(number), 3)]}
		if id := in.number(10); !in.failed {
			if id > math.MaxUint8 || !xlog.RmgrID(id).Custom() {
				return fmt.Errorf(`custom resource manager "%s" does not exist`, name)
			}
			o.Filter.Rmgrs = append(o.Filter.Rmgrs, xlog.RmgrID(id))
			return nil
		}
	}
	for id, known := range RmgrNames() {
		if strings.EqualFold(name, known) {
			o.Filter.Rmgrs = append(o.Filter.Rmgrs, xlog.RmgrID(id))
			return nil
		}
	}
	return fmt.Errorf(`resource manager "%s" does not exist`, name)
}

// setTimeline takes decimal, hex after 0x and octal after 0, and no junk.
func (o *Options) setTimeline(value string) error {
	text := strings.TrimPrefix(strings.TrimSpace(value), "+")
	n, err := strconv.ParseInt(text, 0, 64)
	onlyGoTakesIt := strings.ContainsAny(text, "_oO") || strings.HasPrefix(strings.ToLower(text), "0b")
	if value != "" && errors.Is(err, strconv.ErrSyntax) || onlyGoTakesIt {
		return fmt.Errorf(`invalid value "%s" for option -t/--timeline`, value)
	}
	if n < 1 || n > math.MaxUint32 {
		return fmt.Errorf("-t/--timeline must be in range 1..%d", uint32(math.MaxUint32))
	}
	o.Timeline = xlog.Timeline(n)
	return nil
}

// scanner reads numbers as the C library's scanf does: after blanks and a sign,
// as many digits as there are, wrapped to 32 bits.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) number(base int) uint32 {
	text := strings.TrimLeft(s.rest, " \t\n\v\f\r")
	negative := strings.HasPrefix(text, "-")
	if negative || strings.HasPrefix(text, "+") {
		text = text[1:]
	}
	allowed := "0123456789"
	if base == 16 {
		allowed += "abcdefABCDEF"
		if len(text) > 2 && strings.EqualFold(text[:2], "0x") {
			text = text[2:]
		}
	}
	s.rest = strings.TrimLeft(text, allowed)
	n, err := strconv.ParseUint(text[:len(text)-len(s.rest)], base, 64)
	s.failed = s.failed || errors.Is(err, strconv.ErrSyntax)
	if negative {
		n = -n
	}
	return uint32(n)
}

func (s *scanner) slash() *scanner {
	var found bool
	s.rest, found = strings.CutPrefix(s.rest, "/")
	s.failed = s.failed || !found
	return s
}

func (s *scanner) lsn() xlog.LSN {
	high := s.number(16)
	return xlog.LSN(high)<<32 | xlog.LSN(s.slash().number(16))
}
