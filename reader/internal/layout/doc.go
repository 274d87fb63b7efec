// Package layout knows how PostgreSQL and its backup tools name and arrange WAL
// files, and how timelines descend from one another. It opens no file.
//
// [Parse] reads a file name. [Find] searches a directory for the one archive in
// it. Given the root of this pgBackRest repository, it lists the two files under
// 18-1, and passes over the pg_wal of the base backup:
//
//	archive/shop/18-1/00000002.history
//	archive/shop/18-1/0000000200000000/000000020000000000000003-SHA1.gz
//	backup/shop/FULL/pg_data/pg_wal/000000010000000000000002
//
// [ParseHistory] turns the text of a timeline history file into an [Ancestry],
// which says which timeline wrote each LSN.
package layout
