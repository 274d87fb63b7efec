package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/walsift/walsift/cmd/internal/test/pgtest"
)

// droppedDatabases has a server make and drop databases, as a test suite does, and
// returns the LSN after each. Each is a copy of a template that has a table.
func droppedDatabases(s *pgtest.Server, strategy string, n int) (start string, ends []string) {
	admin := s.Connect()
	defer admin.Close()
	start = admin.SQL("SELECT pg_current_wal_insert_lsn()")
	admin.SQL("CREATE DATABASE model")
	s.Database = "model"
	s.SQL("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
	s.Database = "postgres"
	for i := range n {
		admin.SQL("CREATE DATABASE test%d TEMPLATE model STRATEGY %s", i, strategy)
		admin.SQL("DROP DATABASE test%d", i)
		ends = append(ends, admin.SQL("SELECT pg_current_wal_flush_lsn()"))
	}
	return start, ends
}

func TestNamesOfManyDroppedDatabases(t *testing.T) {
	const databases, detailed = 23, 20
	s := pgtest.Start(t, "18")
	start, _ := droppedDatabases(s, "wal_log", databases)
	input := []string{s.WAL, "--start", start}

	if events := findEvents(t, input...); len(events) != databases || events[databases-1].String() != "drop_database test22" {
		t.Errorf("find gives:\n%s", findSummary(events))
	}
	files := map[string]int{}
	for _, r := range namesOf(t, input...) {
		files[r.Name]++
	}
	if files["public.orders"] != 1+databases || files["pg_catalog.pg_class"] != 1+detailed {
		t.Errorf("names gives orders %d times and pg_class %d times", files["public.orders"], files["pg_catalog.pg_class"])
	}
	if out := walsift(t, append([]string{"names"}, input...)...).OK(t); !strings.Contains(out, "last 3 dropped databases") {
		t.Errorf("names does not say what it leaves out:\n%s", out)
	}

	type row struct {
		Key          string
		DatabaseName string `json:"database_name"`
		Records      int64
	}
	records, keys := map[string]int64{}, map[string][]string{}
	for _, r := range walsiftJSON[struct{ Rows []row }](t, 0, append([]string{"stats", "--by", "table", "--top", "9999"}, input...)...).Rows {
		records[r.DatabaseName] += r.Records
		keys[r.DatabaseName] = append(keys[r.DatabaseName], r.Key)
	}
	sameText(t, "the rows of the last database", fmt.Sprint(keys["test22"]), "[(system catalogs) public.orders]")
	if !slices.Contains(keys["test19"], "pg_catalog.pg_class") || records["test22"] != records["test19"] {
		t.Errorf("test22 has %d records, and test19 has %d in %v", records["test22"], records["test19"], keys["test19"])
	}
}

// BenchmarkDroppedDatabases reports how many times the user CPU time of 200 dropped
// databases 2,000 cost, and the peak memory of each. wal_log needs 9 GB of disk.
func BenchmarkDroppedDatabases(b *testing.B) {
	for _, strategy := range []string{"file_copy", "wal_log"} {
		b.Run(strategy, func(b *testing.B) {
			s := pgtest.Find(b, "18").Init(b, 16)
			s.Start("wal_keep_size = 20GB")
			start, ends := droppedDatabases(s, strategy, 2000)
			s.Stop()
			for _, command := range []string{"find", "names", "stats --by table"} {
				cost := func(b *testing.B, databases int) (seconds, mb float64) {
					cmd := walsiftCommand(append(strings.Fields(command), s.WAL, "--start", start, "--end", ends[databases-1])...)
					peak, r := peakMB(b, cmd)
					r.OK(b)
					return cmd.ProcessState.UserTime().Seconds(), float64(peak)
				}
				b.Run(command, func(b *testing.B) {
					var few, many float64
					for b.Loop() {
						fewSeconds, fewMB := cost(b, 200)
						manySeconds, manyMB := cost(b, 2000)
						few, many = few+fewSeconds, many+manySeconds
						b.ReportMetric(fewMB, "MB-200")
						b.ReportMetric(manyMB, "MB-2000")
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(many/few, "ratio")
					b.ReportMetric(many/float64(b.N), "user-s-2000")
				})
			}
		})
	}
}
