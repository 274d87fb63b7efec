// Package page reads PostgreSQL's data pages. It restores a page from a
// full-page image in WAL, compressed or not, and walks the line pointers and
// tuple headers of a table's page. The layout is the same in every supported major.
//
// A page has 8 kB, and fills from both ends:
//
//	header          24 bytes; Lower, Upper and Special are offsets into the page
//	line pointers   4 bytes each, up to Lower
//	free space      the "hole", which an image leaves out
//	tuples          from Upper on; each line pointer gives the place of one
//	special space   from Special on; an index keeps its links here, a table nothing
//
// Any bytes can be read as a [Page]: a damaged one gives errors, and never a panic.
package page
