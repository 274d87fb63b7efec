package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// loss is what is known of the transactions around a range of lost records.
type loss struct {
	open   []xlog.XID // begun and not ended before it, oldest first
	newest xlog.XID   // before it; zero if none was seen
	next   xlog.XID   // the first after it that is newer still; zero if none is
}

const (
	mostListed    = 1000 // in Problem.XIDs
	mostMentioned = 10   // in the message
)

// begun returns the transactions that may have begun in the lost range. The first new
// one after the range is among them, since its first record may have been lost.
func (l *loss) begun() (first, last xlog.XID, ok bool) {
	return max(l.newest+1, xlog.FirstNormalXID), l.next, l.newest != 0 && l.next != 0
}

func (l *loss) xids() []xlog.XID {
	if l == nil {
		return nil
	}
	xids := slices.Clone(l.open)
	if first, last, ok := l.begun(); ok {
		for xid := first; !last.Precedes(xid) && len(xids) < mostListed; xid = max(xid+1, xlog.FirstNormalXID) {
			xids = append(xids, xid)
		}
	}
	return slices.Clip(xids[:min(len(xids), mostListed)])
}

// sentence continues a problem's message.
func (l *loss) sentence() string {
	if l == nil {
		return ""
	}
	var groups []string
	if len(l.open) > 0 {
		list := join(l.open[:min(len(l.open), mostMentioned)])
		if more := len(l.open) - mostMentioned; more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		groups = append(groups, list+" (open before it)")
	}
	switch first, last, ok := l.begun(); {
	case ok && first == last:
		groups = append(groups, fmt.Sprintf("%d (begun in it, or next)", first))
	case ok:
		groups = append(groups, fmt.Sprintf("%d to %d (begun in it, or next)", first, last))
	case l.newest != 0:
		groups = append(groups, fmt.Sprintf("any from %d on", first))
	case l.next != 0:
		groups = append(groups, fmt.Sprintf("any up to %d", last))
	default:
		return ""
	}
	return "; transactions that it may touch: " + strings.Join(groups, " and ")
}

func join(xids []xlog.XID) string {
	words := make([]string, len(xids))
	for i, n := range xids {
		words[i] = fmt.Sprint(n)
	}
	return strings.Join(words, ", ")
}
