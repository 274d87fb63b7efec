// Package survey finds out from page headers what file names cannot tell: the
// format of a cluster's WAL, and the LSNs that a file holds.
//
// A segment's name gives its LSN only once the segment size is known, and that is
// in the long header of each segment's first page. [ElectFormat] reads a few such
// headers and takes the majority, so that one bad file cannot hide the others.
//
// Loose pages are WAL in a file whose name is missing or wrong. Every page header
// has the page's own LSN, its address, so [Place] can still put them in order.
// Take a file of three 8 kB pages, cut from WAL with 16 MB segments:
//
//	offset     0   address 0/1FFE000
//	offset  8192   address 0/2000000   (a long header, which gives the format)
//	offset 16384   address 0/2002000
//
// Address minus offset is the same for all three, so they are one run of WAL.
// Place cuts the run at the segment boundary, and returns two of [Segment]: the
// last page of the segment at 0/1000000, and the first two of the next.
//
// Page headers have no checksum. So throughout this package a single header that
// disagrees with its neighbours is taken to be damaged, and is not believed.
package survey
