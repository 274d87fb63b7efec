// Package rusage reports what this process has cost the machine, for measuring a
// piece of work by the difference.
package rusage

import "time"

// Sample is the resources used by all threads of the process.
type Sample struct {
	User, System             time.Duration
	MinorFaults, MajorFaults int64
	// DeviceBytes is what was fetched from storage, the kernel's read-ahead
	// included. HasDevice is false where the system does not count it.
	DeviceBytes int64
	HasDevice   bool
}

// Sub returns what was used between an earlier sample and s.
func (s Sample) Sub(earlier Sample) Sample {
	s.User -= earlier.User
	s.System -= earlier.System
	s.MinorFaults -= earlier.MinorFaults
	s.MajorFaults -= earlier.MajorFaults
	s.DeviceBytes -= earlier.DeviceBytes
	return s
}

// CPU returns the processor time, in the program and in the kernel.
func (s Sample) CPU() time.Duration { return s.User + s.System }
