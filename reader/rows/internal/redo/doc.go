// Package redo replays heap records on copies of tables' pages, as a standby does,
// and reports the tuples that each insert, update and delete concerns.
//
// A page becomes known through a full-page image, through a record that starts it
// afresh, or from a base backup. It stays known while every record fits it. A record
// that does not, such as a delete of a line pointer with no tuple, makes the page
// unknown until its next image.
//
// A replayed page equals the server's but for what WAL does not carry: hint bits,
// command ids, and the bytes of free space and padding.
package redo
