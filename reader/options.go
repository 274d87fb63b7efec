package reader

import (
	"io/fs"
	"time"

	"github.com/walsift/walsift/xlog"
)

// Options say how an [Archive] is opened and read. The zero value reads with
// pread, and leads to the newest timeline.
type Options struct {
	Method    Method
	BlockSize int // bytes asked for by each read; 256 KiB if zero
	Depth     int // how many reads a Reader keeps in flight; 1 if zero
	// NoReadahead turns off the kernel's own read-ahead for the segments that are read,
	// with POSIX_FADV_RANDOM or MADV_RANDOM. It needs Linux.
	NoReadahead bool
	// OnRead is called after each read of a segment's file, from any goroutine.
	// The reads that open the archive are not reported.
	OnRead func(Read)

	// Timeline is the timeline to read towards, like recovery_target_timeline.
	// Zero means the newest.
	Timeline xlog.Timeline
	// OneTimeline reads only the files of Timeline (1 if zero), as pg_waldump does.
	// History files are not read.
	OneTimeline bool
	// Start is where the caller means to begin reading, if it knows. The archive
	// then takes its format from the segment there, rather than from the majority.
	// That matters if one directory holds the WAL of several clusters.
	Start xlog.LSN
	// ExactNames sees only what pg_waldump sees: uncompressed files directly in
	// the directory, each taken to be the segment whose exact name it has.
	ExactNames bool
	// WholePages drops the last page of an uncompressed segment if the file ends
	// in the middle of that page, as pg_waldump does.
	WholePages bool
	// OnOtherCluster, if set, is called for each segment that has another system
	// identifier, and that segment is then read all the same. It is called from
	// any goroutine.
	OnOtherCluster func(*Error)
	// Audit checks the files as they are read, for [Archive.Audit] to report.
	Audit bool

	// Remote lets a path be a URL. It has the file system for each root, such as a
	// bucket of package s3 for "s3://backups". Each file is fetched whole, with one Open,
	// into a cache of 256 MB, of which 16 MB are memory and the rest a temporary file.
	// Up to 8 segments are fetched ahead of a reader, and Close is called from another
	// goroutine to stop a fetch. Any error but [fs.ErrNotExist] becomes [Archive.Err].
	// The only Method is [Pread].
	Remote map[string]fs.FS

	// Passphrases and Keys open encrypted files, and each is tried wherever it could fit.
	// A passphrase is that of a pgBackRest repository, or of an OpenPGP key or message. A
	// key is an exported OpenPGP secret key, or a libsodium key in any spelling of WAL-G's.
	Passphrases, Keys [][]byte
}

// Read describes one read of a file.
type Read struct {
	Bytes    int
	Duration time.Duration
}
