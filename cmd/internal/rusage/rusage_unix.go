//go:build unix

package rusage

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// countsDevice reports whether the kernel accounts for I/O. If so, ru_inblock is
// the read_bytes of /proc/self/io in sectors, and costs no read call to learn.
var countsDevice = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/self/io")
	return runtime.GOOS == "linux" && err == nil
})

// Now returns the use so far.
func Now() Sample {
	var r syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &r) != nil {
		return Sample{}
	}
	s := Sample{
		User:        time.Duration(r.Utime.Nano()),
		System:      time.Duration(r.Stime.Nano()),
		MinorFaults: int64(r.Minflt), //nolint:unconvert // 32 bits on some systems
		MajorFaults: int64(r.Majflt), //nolint:unconvert // likewise
	}
	if s.HasDevice = countsDevice(); s.HasDevice {
		s.DeviceBytes = 512 * int64(r.Inblock) //nolint:unconvert // likewise
	}
	return s
}
