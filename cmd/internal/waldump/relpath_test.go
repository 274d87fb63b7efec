package waldump

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestRelationTakesAPath(t *testing.T) {
	for args, want := range map[string]string{
		"relation base/16384/16582":                             "1663/16384/16582 any 0",
		"relation /srv/base/data/base/5/4294967295":             "1663/5/4294967295 any 0",
		"relation global/1262":                                  "1664/0/1262 any 0",
		"relation pg_tblspc/16500/PG_18_202506291/5/16582_init": "16500/5/16582 init 0",
		"relation base/5/16582.3":                               "1663/5/16582 any 1",
		"relation base/5/16582_fsm.1":                           "1663/5/16582 fsm 1",
		"fork vm relation base/5/16582_vm":                      "1663/5/16582 vm 0",
		"relation base/5/16582_vm relation 1663/5/7":            "1663/5/7 any 0",
		"relation base/5/16582_vm fork main":                    "of the vm fork, and --fork is main",
		"relation base/5/t3_16582":                              "temporary",
		"relation base/5/4294967297":                            "no OID",
		"relation base/5/0":                                     "no OID",
		"relation base/5":                                       "invalid relation",
		"relation database/5/16582":                             "invalid relation",
		"relation base/5/16582_x":                               "invalid relation",
	} {
		o := Options{TakesPaths: true}
		var err error
		for words := strings.Fields(args); len(words) > 0; words = words[2:] {
			err = cmp.Or(err, o.Set(words[0], words[1]))
		}
		if err = cmp.Or(err, o.Check()); err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %s", args, err, want)
			}
			continue
		}
		fork := "any"
		if o.Filter.Fork != nil {
			fork = o.Filter.Fork.String()
		}
		if got := fmt.Sprint(*o.Filter.Relation, " ", fork, " ", len(o.Ignored)); got != want {
			t.Errorf("%s: got the relation, fork and notes %s, want %s", args, got, want)
		}
	}
}
