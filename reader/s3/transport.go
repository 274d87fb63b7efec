package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"
)

var errStalled = errors.New("the service has stopped sending")

// transport ends a request that stalls, before its answer or within its body. It also ends
// each with the file system's context, which the library does not take for a listing.
type transport struct {
	ctx     context.Context
	timeout time.Duration
	inner   http.RoundTripper
}

func newTransport(ctx context.Context, c Config) *transport {
	return &transport{ctx: ctx, timeout: c.Timeout, inner: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     &tls.Config{RootCAs: c.RootCAs},
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true, // an object's Content-Encoding must not change its bytes
	}}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	w := &watchedBody{ctx: ctx, cancel: cancel, timeout: t.timeout}
	w.detach = context.AfterFunc(t.ctx, func() { cancel(nil) })
	w.timer = time.AfterFunc(t.timeout, func() { cancel(errStalled) })
	response, err := t.inner.RoundTrip(request.WithContext(ctx))
	if w.timer.Stop(); err != nil {
		err = w.explain(err)
		w.end()
		return nil, err
	}
	w.body, response.Body = response.Body, w
	return response, nil
}

// watchedBody times only its reads, so a caller may pause between them.
type watchedBody struct {
	body    io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	detach  func() bool
	timer   *time.Timer
	timeout time.Duration
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	n, err := w.body.Read(p)
	w.timer.Stop()
	return n, w.explain(err)
}

func (w *watchedBody) explain(err error) error {
	if err != nil && err != io.EOF && context.Cause(w.ctx) == errStalled {
		return errStalled
	}
	return err
}

func (w *watchedBody) Close() error {
	defer w.end()
	return w.body.Close()
}

func (w *watchedBody) end() {
	w.detach()
	w.cancel(nil)
}
