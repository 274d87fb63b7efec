// Package txn follows transactions through WAL: which are open, and how each ended.
//
// A [Tracker] holds a value of the caller's for each open transaction, and calls
// OnEnd when the transaction ends. Give it every record, in order, with
// [Tracker.Add].
//
// To read on several cores, let each batch of a parallel scan fill a [Log], which
// boils its records down to a few events. Then give the logs to [Tracker.Apply] in
// order. The endings are the same however the records were divided.
//
// # What WAL shows of a transaction
//
// WAL has no record for BEGIN. A transaction is first seen when it writes a record,
// and one that writes nothing is never seen.
//
// The work after a SAVEPOINT has an xid of its own, and usually nothing links it to
// its top-level transaction until the commit lists it. So each subtransaction is
// tracked by itself. If it is rolled back, it has its own abort record and its own
// ending. Otherwise it ends with its top-level transaction:
//
//	xid 701  INSERT
//	xid 702  DELETE                 after SAVEPOINT a
//	xid 702  ABORT                  ROLLBACK TO a: 702 ends as Aborted
//	xid 703  UPDATE
//	xid 701  COMMIT subxacts: 703   701 ends as Committed, and 703 with it
//
// A crash aborts the open transactions without writing any record. The tracker ends
// them as [Lost] as soon as the WAL proves that they are over: at the shutdown
// checkpoint or the promotion that follows, or at a list of running transactions
// whose oldest is newer than they are. A prepared transaction survives a restart,
// and stays open until COMMIT PREPARED or ROLLBACK PREPARED.
//
// After a gap in the records, the open transactions stay open, since their ends
// may still come. Any of them may have been prepared in the gap, so a restart
// ends only those that have written a record since.
package txn
