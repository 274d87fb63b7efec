package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
)

// minProgress is how much a body must deliver to earn its request a new set of attempts.
const minProgress = 1 << 10

var errCut = errors.New("the connection ended before the object did")

// object is an open file. It returns io.EOF only after as many bytes as were listed.
type object struct {
	fsys   *FS
	path   string
	entry  *entry
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex // Close waits for a Read that it has stopped
	body     io.ReadCloser
	etag     string // of the version whose first bytes were read
	offset   int64
	resumed  int64 // the offset at which body began
	attempts attempts
	err      error
}

func (o *object) Stat() (fs.FileInfo, error) { return o.entry, nil }

func (o *object) Read(p []byte) (n int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p = p[:min(int64(len(p)), o.entry.size-o.offset)]
	for o.err == nil && len(p) > 0 {
		if o.body == nil {
			err = o.request()
		}
		if o.body != nil {
			// An error that comes with bytes comes again without them.
			if n, err = o.body.Read(p); n > 0 || err == nil {
				o.advance(n)
				return n, nil
			}
		}
		o.recoverFrom(err)
	}
	if o.err == nil && o.offset == o.entry.size {
		return 0, io.EOF
	}
	return 0, o.err
}

func (o *object) advance(n int) {
	if o.offset += int64(n); o.offset == o.entry.size {
		_, _ = o.body.Read(make([]byte, 1)) // once it has shown its end, the connection is used again
		o.closeBody()
	}
}

// recoverFrom sets o.err unless the rest of the object is to be asked for again.
func (o *object) recoverFrom(err error) {
	if o.body != nil && o.offset-o.resumed >= minProgress {
		o.attempts = attempts{fsys: o.fsys, ctx: o.ctx}
	}
	if o.closeBody(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCut
	}
	if err = o.attempts.after(err); errors.Is(err, fs.ErrNotExist) {
		o.fsys.forget(o.path)
	}
	if err != nil {
		o.err = &fs.PathError{Op: "read", Path: o.path, Err: err}
	}
}

// request asks for the bytes from the offset on.
func (o *object) request() error {
	o.attempts.fsys, o.attempts.ctx = o.fsys, o.ctx
	client, err := o.attempts.begin()
	if err != nil {
		return err
	}
	var options minio.GetObjectOptions
	if o.offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", o.offset))
		if o.etag != "" {
			options.Set("If-Match", `"`+o.etag+`"`)
		}
	}
	body, info, header, err := client.GetObject(o.ctx, o.fsys.bucket, keyOf(o.path), options)
	if err != nil {
		return err
	}
	if err = o.checkAnswer(info, header.Get("Content-Range")); err == nil && header.Get("Content-Range") == "" {
		_, err = io.CopyN(io.Discard, body, o.offset) // the service has sent all of the object
	}
	if err != nil {
		_ = body.Close()
		return err
	}
	o.body, o.etag, o.resumed = body, info.ETag, o.offset
	return nil
}

// checkAnswer makes sure that a body belongs after the bytes that were read before it.
func (o *object) checkAnswer(info minio.ObjectInfo, contentRange string) error {
	errReplaced := lasting{errors.New("the object was replaced after it had been listed")}
	switch size := o.entry.size; {
	case o.offset > 0 && info.ETag != o.etag:
		return errReplaced
	case contentRange != "":
		if !strings.HasPrefix(contentRange, fmt.Sprintf("bytes %d-", o.offset)) {
			return errors.New("the service sent another range than was asked for")
		}
		if !strings.HasSuffix(contentRange, fmt.Sprintf("/%d", size)) && !strings.HasSuffix(contentRange, "/*") {
			return errReplaced
		}
	case info.Size > size, info.Size >= 0 && info.Size < size && info.ETag != o.entry.etag:
		return errReplaced
	}
	return nil
}

func (o *object) closeBody() {
	if o.body != nil {
		_ = o.body.Close() // it was only read
		o.body = nil
	}
}

func (o *object) Close() error {
	o.cancel()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closeBody()
	o.err = fs.ErrClosed
	return nil
}
