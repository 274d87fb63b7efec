//go:build !linux

package replay

import (
	"errors"
	"fmt"
)

func alignedBuffer(size int64) []byte { return make([]byte, size) }

func openFlusher(string, WriteMethod, int64) (flusher, error) {
	return nil, fmt.Errorf("%w: flushes are timed only on Linux", errors.ErrUnsupported)
}
