package redo

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/walsift/walsift/xlog"
)

// preferHugePages is only advice, which a kernel without transparent huge pages refuses.
func preferHugePages(pages []heapPage) {
	_ = unix.Madvise(unsafe.Slice(&pages[0][0], len(pages)*xlog.BlockSize), unix.MADV_HUGEPAGE)
}
