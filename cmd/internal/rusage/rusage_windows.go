package rusage

import (
	"time"

	"golang.org/x/sys/windows"
)

// Now returns the use so far. On Windows that is only the processor time.
func Now() Sample {
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) != nil {
		return Sample{}
	}
	return Sample{User: duration(user), System: duration(kernel)}
}

func duration(t windows.Filetime) time.Duration {
	return 100 * (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime))
}
