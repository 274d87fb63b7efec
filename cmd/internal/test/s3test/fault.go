package s3test

import (
	"io"
	"net/http"
)

// Fault answers a request in place of the server.
type Fault func(*Exchange)

// Exchange is one request, and the means to answer it.
type Exchange struct {
	W http.ResponseWriter
	R *http.Request
	// Serve writes the right answer.
	Serve func(http.ResponseWriter)

	done <-chan struct{}
}

// Status answers with an error of the protocol, such as 503 SlowDown.
func Status(status int, code string) Fault {
	return func(x *Exchange) { writeError(x.W, status, code) }
}

// Page answers 200 with any text, as a proxy or another kind of server might.
func Page(text string) Fault {
	return func(x *Exchange) { _, _ = io.WriteString(x.W, text) }
}

// Reset closes the connection without an answer.
func Reset(*Exchange) { panic(http.ErrAbortHandler) }

// Stall sends nothing more until the client gives up.
func Stall(x *Exchange) {
	select {
	case <-x.R.Context().Done():
	case <-x.done:
	}
	Reset(x)
}

// IgnoreRange sends the whole object, whatever part was asked for.
func IgnoreRange(x *Exchange) {
	x.R.Header.Del("Range")
	x.Serve(x.W)
}

// After sends the first n bytes of the right answer, and then has another fault, such as
// [Reset] or [Stall].
func After(n int, then Fault) Fault {
	return func(x *Exchange) {
		x.Serve(&limitedWriter{ResponseWriter: x.W, left: n})
		_ = http.NewResponseController(x.W).Flush()
		then(x)
	}
}

// Short sends the first n bytes of the right answer as if they were all of it.
func Short(n int) Fault {
	return func(x *Exchange) { x.Serve(&limitedWriter{ResponseWriter: x.W, left: n, hidesLength: true}) }
}

type limitedWriter struct {
	http.ResponseWriter
	left        int
	hidesLength bool
}

func (w *limitedWriter) WriteHeader(status int) {
	if w.hidesLength {
		w.Header().Del("Content-Length")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}
