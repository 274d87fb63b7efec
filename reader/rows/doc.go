// Package rows gives back the rows that committed transactions inserted, updated
// and deleted, from WAL of any wal_level, and a table's page as it was at an LSN.
//
// A value is exact, or it is flagged [Unknown]. Exact means what the server prints
// under ISO dates, UTC, postgres intervals, shortest floats, hex bytea and C money.
//
// Make a [Reader] with [NewReader]. WAL seldom describes a table's columns, so give
// its [Reader.Catalog] a data directory. Then call [Reader.Each], or [Scan] to
// format changes on several cores.
//
// # How a row is recovered
//
// The record of a DELETE names only a page and a line pointer. But the first change
// to each page after a checkpoint logs an image of it, and later records say how
// the page changed. So the package replays those records on its own copies of the
// pages, and reads the old row there. A row is unknown if the WAL that is read has
// no image of its page, and no base backup lends one.
//
// The WAL is read twice. The first pass, [Reader.Survey], learns the catalogs and
// finds the selected commits. The second replays the selected tables. Changes wait
// for their commit as raw tuples, and are turned into text only then.
//
// # Memory
//
// Pages and waiting changes each have a bounded amount of memory. The rest go to
// temporary files, which have no name and which only their owner may read.
package rows
