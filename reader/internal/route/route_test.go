package route

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/store"
	"github.com/walsift/walsift/xlog"
)

var format = xlog.Format{Version: 18, SegmentSize: 16 << 20, PageSize: 8192}

// histories has the text of each history file. Timelines 2 and 3 both branch from
// timeline 1, and timeline 4 from timeline 2 at the start of a segment.
var histories = map[xlog.Timeline]string{
	2: "1\t0/2800100\tpromoted\n",
	3: "1\t0/1800000\ta trial restore\n",
	4: "1\t0/2800100\tpromoted\n2\t0/4000000\tpromoted\n",
	5: "not a history\n",
}

// filesNamed returns the files in a list such as "1-2.partial h2". That is segment 2
// of timeline 1, as a partial, and the history file of timeline 2. The short names
// serve as the files' paths.
func filesNamed(list string) (files []*store.File) {
	for _, short := range strings.Fields(list) {
		var name xlog.SegmentName
		stem, _, _ := strings.Cut(short, ".")
		var full string
		if _, err := fmt.Sscanf(stem, "h%d", &name.Timeline); err == nil {
			full = layout.HistoryName(name.Timeline)
		} else if _, err := fmt.Sscanf(stem, "%d-%d", &name.Timeline, &name.Number); err == nil {
			full = name.String()
		}
		files = append(files, &store.File{File: layout.File{Path: short, Name: layout.Parse(full + short[len(stem):])}})
	}
	return files
}

func routeOf(router Router, list string) (*Route, error) {
	router.Format = format
	router.ReadHistory = func(f *store.File) ([]byte, error) { return []byte(histories[f.Name.Segment.Timeline]), nil }
	return router.Route(filesNamed(list))
}

func mustRoute(t *testing.T, router Router, list string) *Route {
	t.Helper()
	r, err := routeOf(router, list)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// pathsOf lists segments as filesNamed takes them, with "<LSN" for a Limit.
func pathsOf(segments []Segment) string {
	var paths []string
	for _, s := range segments {
		path := s.Path
		if s.Limit != 0 {
			path += fmt.Sprint("<", s.Limit)
		}
		paths = append(paths, path)
	}
	return strings.Join(paths, " ")
}

func TestChoice(t *testing.T) {
	const promoted = "1-1 1-2.partial 1-3 h2 2-2 2-3"
	for _, c := range []struct {
		name        string
		router      Router
		files, want string
		certain     bool
		note        string
	}{
		{"one timeline, with a gap", Router{}, "1-4 1-1 1-2", "1-1 1-2 1-4", true, ""},
		{"a promotion", Router{}, promoted, "1-1 2-2 2-3", true, ""},
		{"towards the parent", Router{Target: Target{Timeline: 1}}, promoted, "1-1 1-2.partial 1-3", true, ""},
		{"only the child", Router{Target: Target{Timeline: 2, Only: true}}, promoted, "2-2 2-3", false, ""},
		{"only, with no timeline", Router{Target: Target{Only: true}}, promoted, "1-1 1-2.partial 1-3", false, ""},
		{"the parent stands in", Router{}, "1-1 1-2 1-3 h2 2-3", "1-1 1-2<0/2800100 2-3", true, ""},
		{"a newer sibling", Router{}, promoted + " h3 3-1", "3-1", true, ""},
		{"a switch between segments", Router{}, promoted + " 2-4 h4 4-4", "1-1 2-2 2-3 4-4", true, ""},
		{"whole before partial", Router{}, "1-1.partial 1-1.gz", "1-1.gz", true, ""},
		{"the server's own name first", Router{}, "1-1.gz 1-1", "1-1", true, ""},
		{"the user's choice before that", Router{Preferred: []string{"1-1.gz"}}, "1-1.gz 1-1", "1-1.gz", true, ""},
		{"a nearby history explains", Router{NearbyHistories: filesNamed("h2 h3")}, "1-1 2-2", "1-1 2-2", true, ""},
		{"no history, and none needed", Router{}, "2-2 2-3", "2-2 2-3", false, ""},
		{"no history", Router{}, "1-1 1-2 1-3 2-2", "1-1 2-2", false, "00000002.history is missing; each timeline is taken"},
		{"a bad history", Router{}, "5-1 h5", "5-1", false, "h5: it is not a valid history"},
		{"an expired trial restore", Router{}, "h2 2-3 h3", "2-3", true, "no segment belongs to the history of timeline 3, so timeline 2 is read"},
		{"lost input ends the route", Router{Unreadable: filesNamed("rest")[0]}, "1-1 1-2", "1-1 1-2 rest", true, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := mustRoute(t, c.router, c.files)
			if got := pathsOf(r.Chosen); got != c.want || r.Certain != c.certain {
				t.Errorf("got %s, certain %t; want %s, %t", got, r.Certain, c.want, c.certain)
			}
			if notes := strings.Join(r.Notes(), "\n"); !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
				t.Errorf("got the notes %q, want %q", notes, c.note)
			}
		})
	}
}

func TestTargetWithNoSegmentIsRefused(t *testing.T) {
	for _, target := range []Target{{Timeline: 7}, {Timeline: 7, Only: true}, {Timeline: 3}} {
		_, err := routeOf(Router{Target: target}, "h2 2-3 h3")
		if want := fmt.Sprint("it has no segment on timeline ", target.Timeline); fmt.Sprint(err) != want {
			t.Errorf("%+v: got %v, want %s", target, err, want)
		}
	}
}

// Chosen shares memory with All, and must not write over it.
func TestEveryFileIsAccountedFor(t *testing.T) {
	r := mustRoute(t, Router{Unreadable: filesNamed("rest")[0]}, "2-3 1-256 1-3 2-2.gz 2-2 1-2 h2.gz h2 h5.bak 1-1 0-1")
	if got, want := pathsOf(r.All), "1-1 1-2 2-2 2-2.gz 1-3 2-3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(r.Misfits) != 2 || r.Misfits[0].Path != "1-256" || r.Misfits[1].Path != "0-1" {
		t.Errorf("misfits: %v", r.Misfits)
	}
	if got := r.Timelines(); !slices.Equal(got, []xlog.Timeline{1, 2}) || r.Histories[2].Path != "h2.gz" {
		t.Errorf("timelines %v, histories %v", got, r.Histories)
	}
	if _, err := r.ReadAncestry(3); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing history gives %v", err)
	}
}

func TestLookups(t *testing.T) {
	r := mustRoute(t, Router{}, "1-1 h2 2-3")
	pathOf := func(s Segment, ok bool) string {
		if !ok {
			return "none"
		}
		return s.Path
	}
	for pos, want := range map[xlog.LSN]string{
		0x1FFFFFF: "1-1 1-1 000000010000000000000001",
		0x2000000: "none 2-3 000000020000000000000002", // before the switch point, but in its segment
		0x3000000: "2-3 2-3 000000020000000000000003",
		0x4000000: "none none 000000020000000000000004",
	} {
		if got := fmt.Sprint(pathOf(r.At(pos)), " ", pathOf(r.From(pos)), " ", r.NameAt(pos)); got != want {
			t.Errorf("at %v: got %s, want %s", pos, got, want)
		}
	}
}

func TestAllowsTimeline(t *testing.T) {
	certain, guessed := mustRoute(t, Router{}, "1-1 h2 2-2"), mustRoute(t, Router{}, "1-1 2-2")
	for _, c := range []struct {
		route *Route
		page  xlog.LSN
		want  []xlog.Timeline
	}{
		{certain, 0x27FE000, []xlog.Timeline{1}},
		{certain, 0x2800000, []xlog.Timeline{1, 2}}, // it has the switch point
		{certain, 0x2802000, []xlog.Timeline{2}},
		{guessed, 0x2802000, []xlog.Timeline{1, 2}},
	} {
		got := slices.DeleteFunc([]xlog.Timeline{0, 1, 2, 3}, func(tli xlog.Timeline) bool {
			return !c.route.AllowsTimeline(c.route.Last(), c.page, tli)
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("at %v, certain %t: got %v, want %v", c.page, c.route.Certain, got, c.want)
		}
	}
}
