// Package catalog names the relations that WAL knows only by number, and gives their columns.
//
// A record says that it changes the file 1663/16384/16397, and not that this is
// public.orders. But PostgreSQL keeps its names in tables too, pg_class above all,
// and logs changes to them like any others. A [Catalog] reads those rows out of the
// WAL. It can also read the same catalogs from a data directory, and take a list of
// names that was made on a running server.
//
// Give a Catalog every record in order with [Catalog.Add], call [Catalog.Finish],
// and ask [Catalog.Lookup] what a file was at an LSN. Later WAL can name earlier
// records, so an answer may be missing before Finish. To read on several cores,
// let a parallel scan fill a [Batch] for each run of records, and give the batches
// to [Catalog.Learn] in order.
//
// # How a name is learnt
//
// Take TRUNCATE orders, in WAL that starts just before it:
//
//	Storage/CREATE      file 16516
//	Heap/UPDATE         pg_class, block 0, line pointer 9 becomes 31; with a page image
//	Transaction/COMMIT  deletes file 16397
//
// The image is the first that the catalog sees of this page of pg_class, and it
// keeps a copy of the page's rows. Most of them were committed long ago, and name
// their files at once. The update leaves two versions of the row of orders: the old
// one says that its file is 16397, and the new one 16516. Which of them is true
// depends on how the transaction ends, so both wait. At the commit, the catalog
// records that 16397 was orders until then, and that 16516 has been orders since it
// was created. A later update of that row logs only the bytes that change, and a
// delete only the line pointer, which is why the catalog must keep the rows.
//
// The same is done for pg_namespace (schemas), pg_index (the table of an index),
// pg_inherits (the parent of a partition) and pg_database.
//
// A catalog is normally recognised by its relfilenode, which initdb sets to its OID.
// After VACUUM FULL it has an ordinary one. A file whose rows look like those of a
// catalog is therefore followed too, but names nothing until something confirms it,
// since it may be a user's copy.
//
// # Columns
//
// With [Options.Columns], pg_attribute, pg_type, pg_enum and pg_range are followed too,
// and [Catalog.Definition] says how to read a table's rows. A name that is of another
// time does little harm, but a column that is would misread data. So here the catalog
// keeps every version of each row, from every source, and uses one only for the time in
// which it is certain to have been in force. Take a schema file that is newer than the WAL:
//
//	Standby/RUNNING_XACTS   next xid 900, none running
//	Heap/DELETE             a row of orders
//	                        (WAL that was not read)
//	the schema file         orders.id has xmin 750, and orders.total has xmin 912
//
// Transaction 750 had ended before the WAL, and its version was still there after it, so
// id is certain. 912 had not begun, so total was altered or added after the delete. The
// definition then has a Doubt. Had the WAL gone on, a page image would have shown the
// version before.
//
// # Memory
//
// Memory grows with the number of files seen, deleted ones too, unless
// [Options.OnForget] is set. The system files of dropped databases are an exception:
// see [Catalog.Condensed].
package catalog
