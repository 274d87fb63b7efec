// Package store returns the plain bytes of an input file, wherever it lies and
// however it is compressed or encrypted. It does not know which LSNs the bytes belong to.
//
// The stored bytes of a file are those on disk or in a bucket. Its plain bytes are what the
// server wrote, before any backup tool compressed them. [Store.Open] gets from one
// to the other in three steps:
//
//  1. It finds the stored bytes. They are a file of the [Tree], a range of an
//     uncompressed tar, or a range of the store's temporary file. A remote file
//     comes through a cache, so that it is fetched only once.
//  2. It finds the key that opens them, if they are encrypted.
//  3. It recognises the compression by the first decrypted bytes, and inflates
//     (decompresses) them as they are read.
//
// Take base.tar.gz, with the member pg_wal/SEG.zst. A gzip stream cannot be
// entered in the middle, so [Store.ReadTar] reads the tar once, copies that member
// to the temporary file, and returns a [File] for it. Opening the File then reads
// the copy through a zstd decoder. Had the tar been uncompressed, nothing would
// have been copied.
package store
