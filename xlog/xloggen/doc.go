// Package xloggen makes up WAL for PostgreSQL 13 to 19 without a server: the
// same bytes for the same options, at any segment size. Package xlogtest wraps
// it for Go tests.
//
// [Generate] runs a list of steps. A step is a [Load] of committing clients,
// one of the awkward [Cases], or a function that calls a [Generator] itself.
// [Options.Damage] then breaks the result in chosen places.
//
// A step of your own can describe WAL by its meaning. [Generator.Begin] returns a [Tx],
// which creates tables, inserts, updates and deletes rows, uses savepoints, truncates and
// drops, and then commits or aborts. [Generator.SetNextXID] and [Generator.SetTime] decide
// its xid and the time of its commit.
//
// The WAL is for readers. Its records are well formed, and pg_waldump describes
// them all, but they refer to a cluster that never existed: a server cannot
// recover from them.
package xloggen
