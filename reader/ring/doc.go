// Package ring predicts, from captured WAL, what PostgreSQL's WAL readers ask
// of the segment files, and how much of that the server's ring of WAL buffers
// (wal_buffers) could have served through WALReadFromBuffers.
//
// A [Trace] takes the records and keeps when each position was inserted, which
// the times in commit records reveal. [Trace.Simulate] then works out when a
// [Server] flushed the WAL and when its WAL writer swept the ring, blanking the
// written pages for reuse, and runs each [Reader] against that schedule. The
// counts are those of pg_stat_io: reads, read_bytes and hits, and for the server
// writes and write_bytes.
//
// The rules describe a PostgreSQL 18 primary. In stock 17 and 18 only the
// physical walsender reads from the ring, so the other readers' hits say what
// would happen if they did too. The rules and their measured errors are in
// docs/ring-model.md.
package ring
