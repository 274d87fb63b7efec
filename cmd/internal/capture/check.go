package capture

import (
	"errors"
	"fmt"
	"strings"

	"github.com/walsift/walsift/xlog"
)

// readFunction is the form of pg_read_binary_file that copies the WAL. Each form has its own privileges.
const readFunction = "pg_read_binary_file(text, bigint, bigint)"

// searchPathSQL keeps the functions of other users out of the queries that follow.
const searchPathSQL = `SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', false)`

// noTimeoutsSQL keeps the server from ending a session that waits, or a slow read.
const noTimeoutsSQL = `SELECT set_config(name, '0', false) FROM pg_settings
	WHERE name IN ('idle_session_timeout', 'statement_timeout', 'transaction_timeout')`

// checkServer sets up the session, and refuses a server or a role with which a capture would fail.
func (s *session) checkServer() error {
	for _, sql := range []string{searchPathSQL, noTimeoutsSQL} {
		if _, err := s.query(sql); err != nil {
			return err
		}
	}
	server, err := selectRow[struct {
		Version string
		Number  int
		Standby bool
	}](s, `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
		current_setting('server_version_num')::int AS number, pg_is_in_recovery() AS standby`)
	s.version, s.versionNum = server.Version, server.Number
	switch {
	case err != nil:
		return err
	case s.major() < int(xlog.OldestVersion):
		return fmt.Errorf("the server is PostgreSQL %s, and a capture needs %v or later", s.version, xlog.OldestVersion)
	case server.Standby:
		return errors.New("the server is a standby, which reports its WAL counters too seldom to be measured: capture its primary")
	}
	return s.checkPrivileges()
}

// checkPrivileges names all that the role lacks, with the statements that grant it.
func (s *session) checkPrivileges() error {
	role, err := selectRow[struct {
		Name                      string
		Replication, Stats, Files bool
	}](s, `SELECT quote_ident(rolname) AS name, rolreplication OR rolsuper AS replication,
		pg_has_role('pg_read_all_stats', 'USAGE') AS stats,
		has_function_privilege('`+readFunction+`', 'EXECUTE') AS files
		FROM pg_roles WHERE rolname = current_user`)
	if err != nil {
		return err
	}
	var missing, grants []string
	for _, p := range []struct {
		held        bool
		name, grant string
	}{
		{role.Replication, "the REPLICATION attribute", "ALTER ROLE %s REPLICATION;"},
		{role.Stats, "the privileges of pg_read_all_stats", "GRANT pg_read_all_stats TO %s;"},
		{role.Files, "EXECUTE on pg_read_binary_file, which exposes the whole data directory", "GRANT EXECUTE ON FUNCTION " + readFunction + " TO %s;"},
	} {
		if !p.held {
			missing, grants = append(missing, p.name), append(grants, fmt.Sprintf(p.grant, role.Name))
		}
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("role %s lacks %s. A superuser can grant that in this database with: %s",
		role.Name, strings.Join(missing, ", and "), strings.Join(grants, " "))
}
