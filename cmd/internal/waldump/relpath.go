package waldump

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/walsift/walsift/xlog"
)

// The OIDs of the tablespaces whose directories are base and global.
const defaultTablespace, globalTablespace = "1663", "1664"

const relationPath = `(?:^|/)(?:base/(\d+)|global|pg_tblspc/(\d+)/PG_[^/]+/(\d+))/(t\d+_)?(\d+)(?:_(fsm|vm|init))?(\.\d+)?$`

// setPath takes a relation's file as a server's messages name it, perhaps after a data
// directory: base/16384/16582, global/1262_vm or pg_tblspc/16500/PG_18_202506291/5/16582.1.
func (o *Options) setPath(path string) (isPath bool, err error) {
	if o.pathFork = ""; !o.TakesPaths {
		return false, nil
	}
	m := regexp.MustCompile(relationPath).FindStringSubmatch(path)
	if m == nil {
		return false, nil
	}
	tablespace, database, file := cmp.Or(m[2], defaultTablespace), cmp.Or(m[1], m[3]), m[5]
	if database == "" {
		tablespace, database = globalTablespace, "0"
	}
	if temporary := m[4] != ""; temporary {
		return true, fmt.Errorf("%s is the file of a temporary relation, whose changes are not in the WAL", path)
	}
	var r xlog.Relation
	_, err = fmt.Sscanf(tablespace+"/"+database+"/"+file, "%d/%d/%d", &r.Tablespace, &r.Database, &r.FileNode)
	if err != nil || r.Tablespace == 0 || r.FileNode == 0 {
		return true, fmt.Errorf("%s has a number that is no OID", path)
	}
	if segment := m[7]; segment != "" {
		o.Ignored = append(o.Ignored, fmt.Sprintf("--relation %s also selects the files before and after %s; --block selects one page", path, segment))
	}
	o.Filter.Relation, o.pathFork = &r, m[6]
	return true, nil
}
