package pgtest

import (
	"strings"
	"testing"
)

func TestStandbyFollowsAndIsPromoted(t *testing.T) {
	primary := Start(t, "18")
	standby := primary.Standby()
	primary.SQL("CREATE TABLE t AS SELECT 7 AS n")
	standby.CatchUp(primary)
	standby.Promote()
	if got := standby.SQL("UPDATE t SET n = n + 1 RETURNING n"); got != "8" {
		t.Errorf("n = %q, want 8", got)
	}
	name := standby.Switch()
	if out := standby.Waldump(t, "-p", standby.WAL, name).OK(t); !strings.Contains(out, "END_OF_RECOVERY") {
		t.Errorf("%s does not hold the promotion", name)
	}
}
