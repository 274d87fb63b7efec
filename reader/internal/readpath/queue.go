package readpath

import (
	"io"
	"time"
)

// Queue keeps several reads in flight. It is for use by one goroutine.
type Queue interface {
	// Submit starts a read, or holds it back to start it together with others. The
	// request and its buffer belong to the queue until Wait has returned.
	Submit(*Request)
	// Wait returns once the request has its result.
	Wait(*Request)
	// Close frees the queue. Every request must have been waited for.
	Close()
}

// NewQueue returns a queue for up to depth reads at once of files that were opened by m.
func NewQueue(m Method, depth int) Queue { return m.spec().queue(depth) }

// Read is the arguments of a call of ReadAt.
type Read struct {
	From   io.ReaderAt
	Buffer []byte
	Offset int64
}

// Result is what such a call returns.
type Result struct {
	N   int
	Err error
}

func (r Read) do() (result Result) {
	result.N, result.Err = r.From.ReadAt(r.Buffer, r.Offset)
	return result
}

// Request is a read for a [Queue]. It may be used again, with a new Read.
type Request struct {
	Read
	Result

	done chan struct{} // gets one value for each read that a goroutine makes
	ring ringState
}

// Layer is a reader whose ReadAt is one read of another reader, into the same buffer,
// with checks or bookkeeping around it. io_uring cannot call ReadAt. Its queue goes down
// through the layers to the file, and takes the result back up through them.
type Layer interface {
	// Below returns the read that ReadAt would make. If its From is nil, only ReadAt will do.
	Below(p []byte, off int64) Read
	// Finish returns what ReadAt would, given that that read has filled its buffer in a certain time.
	Finish(p []byte, off int64, below Result, took time.Duration) Result
}

// threadQueue makes each read on a goroutine, which touches only its own request.
type threadQueue struct{}

func newThreadQueue(int) Queue { return threadQueue{} }

func (threadQueue) Submit(r *Request) {
	if r.done == nil {
		r.done = make(chan struct{}, 1)
	}
	go func() {
		r.Result = r.do()
		r.done <- struct{}{}
	}()
}

func (threadQueue) Wait(r *Request) { <-r.done }
func (threadQueue) Close()          {}
