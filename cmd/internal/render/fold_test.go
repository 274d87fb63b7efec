package render

import (
	"strings"
	"testing"
	"time"
)

func TestTableIsFoldedToFitAndLosesNoText(t *testing.T) {
	at := time.Date(2026, 10, 1, 14, 3, 27, 123456000, time.FixedZone("CEST", 7200))
	for _, name := range []string{"public." + strings.Repeat("long_name_", 6), strings.Repeat("x", 127), strings.Repeat("注文", 20)} {
		table := &Table{Columns: []Column{{Title: "Committed"}, {Title: "XID"}, {Title: "LSN"}, {Title: "Detail", Minor: true}, {Title: "Table"}}}
		table.Add(At(at), ID(4000000000), LSN(0x1234_89ABCDEF), Text("minor"), Text(name))
		d := &Document{Blocks: []Block{table}}
		for width := 52; width < 200; width++ {
			got := rendered(t, FormatText, d, Terminal{Width: width})
			lines := strings.Split(strings.TrimSuffix(got, "\n"), "\n")
			column, joined := strings.Index(lines[0], "Table"), ""
			for i, line := range lines {
				if textWidth(line) > width {
					t.Fatalf("wider than %d:\n%s", width, got)
				}
				if i >= 2 && len(line) > column {
					joined += line[column:]
				}
			}
			if joined != name || !strings.Contains(lines[2], "4000000000  1234/89ABCDEF") || !strings.Contains(got, "14:03:27") || !strings.Contains(got, " CEST") {
				t.Fatalf("text is lost at width %d:\n%s", width, got)
			}
		}
		want := "2026-10-01 14:03:27.123456 CEST  4000000000  1234/89ABCDEF  minor   " + name + "\n"
		if got := rendered(t, FormatText, d, Terminal{}); !strings.HasSuffix(got, want) {
			t.Errorf("a pipe gets\n%s", got)
		}
	}
}
