// Package reader reads the records of PostgreSQL's write-ahead log from files.
//
// [Open] finds the segments in a file, a directory, a backup tool's repository or
// a tar, compressed or not, and returns an [Archive]. This prints where each record
// of a server's WAL starts:
//
//	wal, err := reader.Open("/var/lib/postgresql/18/main/pg_wal", reader.Options{})
//	if err != nil {
//		return err
//	}
//	defer wal.Close()
//	for record, err := range wal.Records(reader.Range{}) {
//		if err != nil {
//			return err
//		}
//		fmt.Println(record.LSN)
//	}
//
// The package does not look inside a record's payload. Decode that with package
// rmgr.
//
// # Ways to read
//
// All four ways run the same code for each record, and give the same records.
//
//   - [Archive.Records] is an iterator, and the shortest to write.
//   - [Archive.Follow] gives the same iterator, but waits at the end for more WAL.
//   - A [Reader] returns one record at a time, and can go on past damage.
//   - [Scan] shares the work among cores. It too can follow, and go past damage.
//
// # Timelines
//
// After a promotion, an archive can have several files for the same LSNs. An
// Archive chooses one for each, as a recovery would, and that choice is called its
// route. If a standby was promoted at 0/2800000, the route has timeline 1's segments
// before 0/2000000, and timeline 2's from there on. Options.Timeline picks another
// target than the newest timeline.
//
// # The end of WAL, or damage
//
// WAL has no end marker. A server takes the first invalid record for the end, and so
// cannot tell the end from damage. This package checks the same things: every page
// header, CRC and link to the previous record. But where a check fails, which it
// calls a fault, it searches on for a valid record. If it finds none, the WAL has
// ended. If it finds one, the fault is damage, and an [*Error] gives the file, the
// LSN, the [Cause], and the LSN at which valid WAL resumes.
package reader
