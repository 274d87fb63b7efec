// Package undo writes row changes as a psql script that does everything or nothing.
// The script takes the changes back, or makes them again.
//
// Nothing may be printed before all is known to be whole, and the last change is
// taken back first. So [Script.Read] puts each change's SQL in a temporary file, and
// [Script.Write] reads that from its end.
//
// A script has three parts:
//
//   - The opening pins the settings that literals and comparisons depend on, stills
//     triggers, and locks the tables.
//   - Each update or delete looks for the row as the change left it. If it finds none,
//     it notes a conflict in a temporary table.
//   - The closing reports the conflicts, and tests the constraints that were stilled
//     along with the triggers.
//
// The procedural code in the first and last part is the same in every script. It reads
// names from temporary tables, so nothing from the WAL is ever within dollar quotes.
package undo
