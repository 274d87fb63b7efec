package checked

import (
	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/xlog/rmgr"
)

// Hold is for a scan that may be thrown away and done again. It returns options that keep the
// faults back, and a function that then hands them to o's hooks in order. If o has an OnError,
// it must be one that goes on past every fault.
func Hold(o Options) (held Options, release func()) {
	var calls []func()
	if held = o; o.OnError != nil {
		held.OnError = func(e *reader.Error) error {
			calls = append(calls, func() { _ = o.OnError(e) })
			return nil
		}
	}
	if o.OnMalformed != nil {
		held.OnMalformed = func(e *rmgr.PayloadError) { calls = append(calls, func() { o.OnMalformed(e) }) }
	}
	return held, func() {
		for _, call := range calls {
			call()
		}
	}
}
