package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
	maxStalls    = 3
)

// lasting marks an error that another attempt would not cure.
type lasting struct{ error }

// attempts counts the failures of one request.
type attempts struct {
	fsys           *FS
	ctx            context.Context
	failed, stalls int
	moved          bool   // it has been sent to another region
	region         string // of the last one
}

// begin waits while the service wants fewer requests, and returns the client to use.
func (a *attempts) begin() (*minio.Core, error) {
	f := a.fsys
	f.mu.Lock()
	client, notBefore := f.client, f.notBefore
	a.region = f.region
	f.mu.Unlock()
	return client, sleep(a.ctx, time.Until(notBefore))
}

// after takes the error of an attempt. It pauses and returns nil if there is to be another,
// and otherwise returns the error to report.
func (a *attempts) after(err error) error {
	f := a.fsys
	if a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	isMisdirected := answer.StatusCode/100 == 3 || answer.StatusCode == http.StatusBadRequest
	if isMisdirected && !a.moved && answer.Region != "" && answer.Region != a.region {
		a.moved = true
		return f.useRegion(answer.Region)
	}
	if a.failed++; errors.Is(err, errStalled) {
		a.stalls++
	}
	if !mayPass(err) || a.failed >= f.config.Attempts || a.stalls >= maxStalls {
		return a.report(err)
	}
	pause := min(firstPause<<min(a.failed-1, 16), longestPause)
	pause = pause/2 + rand.N(pause/2)
	if answer.StatusCode == http.StatusServiceUnavailable || answer.StatusCode == http.StatusTooManyRequests {
		f.mu.Lock()
		if until := time.Now().Add(pause); until.After(f.notBefore) {
			f.notBefore = until
		}
		f.mu.Unlock()
	}
	return sleep(a.ctx, pause)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}

// mayPass reports whether another attempt could succeed.
func mayPass(err error) bool {
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok && answer.StatusCode != 0 {
		status := answer.StatusCode
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	_, isLasting := errors.AsType[lasting](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !isLasting && !isUntrusted && !errors.Is(err, http.ErrSchemeMismatch)
}

// noSuchKey is the one error that says something about the bucket's contents.
type noSuchKey struct{}

func (noSuchKey) Error() string        { return "there is no such object, and none under it" }
func (noSuchKey) Is(target error) bool { return target == fs.ErrNotExist }

// advice says what to do about some of the service's codes.
var advice = map[string]string{
	"InvalidObjectState":    "the object is in cold storage, and has to be restored before it can be read",
	"PreconditionFailed":    "the object was replaced while it was being read",
	"SignatureDoesNotMatch": "the secret access key is wrong",
}

// report words the last error. It wraps none, since one such as io.EOF would mislead a caller.
func (a *attempts) report(err error) error {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	var text string
	switch {
	case answer.Code == minio.NoSuchKey && answer.StatusCode == http.StatusNotFound:
		return noSuchKey{}
	case answer.StatusCode != 0:
		text = a.describe(answer)
	default:
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = fmt.Errorf("cannot get an answer from %s: %w", a.fsys.endpoint.Host, request.Err)
		}
		text = err.Error()
	}
	if a.failed > 1 {
		text += fmt.Sprintf(" (after %d attempts)", a.failed)
	}
	return errors.New(text)
}

func (a *attempts) describe(answer minio.ErrorResponse) string {
	status := fmt.Sprint(answer.StatusCode)
	if strings.HasPrefix(answer.Code, status) { // the body was no error of this protocol, and may be any page
		return "the service answered " + answer.Code
	}
	text := fmt.Sprintf("the service answered %s %s", status, answer.Code)
	credentials, _ := provider(a.fsys.config.Credentials).Retrieve()
	message := strings.TrimRight(answer.Message, ". ")
	for _, secret := range [...]string{credentials.SecretAccessKey, credentials.SessionToken} {
		if secret != "" && strings.Contains(message, secret) {
			message = "" // some services quote the request
		}
	}
	if better := advice[answer.Code]; better != "" {
		message = better
	}
	if message != "" {
		text += ": " + message
	}
	if answer.StatusCode == http.StatusForbidden && credentials.AccessKeyID == "" {
		text += "; no credentials were found, so the request was not signed"
	}
	return text
}
