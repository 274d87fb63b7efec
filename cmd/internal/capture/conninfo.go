package capture

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var errMalformedWithPassword = errors.New("the connection string is not valid, and is not shown since it may hold a password: " +
	"check its quoting, or leave the password to ~/.pgpass or PGPASSWORD")

// parseConnInfo reads what psql takes for -d: a connection string, a URI or the
// name of a database. Neither its error nor the names that it returns, which later
// errors quote, have a password in them.
func parseConnInfo(text string) (*pgconn.Config, error) {
	mayHavePassword := regexp.MustCompile(`(?is)password|:.*@`).MatchString(text)
	isURI := strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
	if text != "" && !isURI && !strings.Contains(text, "=") {
		text = "dbname='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
	}
	config, err := pgconn.ParseConfig(text)
	switch {
	case mayHavePassword && (err != nil || hasStrayPassword(text, config)):
		// pgconn masks a password only where it can tell which part that is.
		return nil, errMalformedWithPassword
	case err != nil:
		return nil, fmt.Errorf("the connection settings are not valid: %w", err)
	}
	delete(config.RuntimeParams, "replication") // or the connection would be a walsender itself
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "walsift"
	}
	return config, nil
}

// hasStrayPassword reports whether a password has slipped into another setting. That
// comes of an empty value, as in "user= password=x", and of a URI whose password has
// an @ or a / in it.
func hasStrayPassword(text string, c *pgconn.Config) bool {
	settings := []string{c.Host, c.Database, c.User}
	for _, value := range c.RuntimeParams {
		settings = append(settings, value)
	}
	brokenURI := strings.Contains(text, "://") && strings.Contains(c.Host+c.Database, "@")
	return brokenURI || strings.Contains(strings.Join(settings, " "), "password=")
}
