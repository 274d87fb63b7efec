// Package s3 presents a bucket of Amazon S3, or of any service that speaks its protocol,
// as a file system. It sends no request but GET.
//
// Give the file system to package reader, which then takes URLs for paths, fetches each
// segment once, and keeps several requests in flight:
//
//	bucket, err := s3.New(ctx, "backups", s3.Config{Credentials: credentials})
//	if err != nil {
//		return err
//	}
//	wal, err := reader.Open("s3://backups/wal", reader.Options{Remote: map[string]fs.FS{"s3://backups": bucket}})
//
// A directory is listed once, and its listing gives the size of each object. Requests that
// fail for a passing reason are sent again, and a body that breaks off is resumed. An error
// matches [fs.ErrNotExist] only if the service has said that there is no such key.
package s3

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// Config says how to reach a bucket. The zero value reads a public bucket at Amazon.
type Config struct {
	// Endpoint is the URL of another service, such as http://localhost:9000. The bucket is
	// then named in the path, and not in the host name.
	Endpoint string
	// Region is us-east-1 if empty. If the service answers that the bucket is in another
	// region, that one is used.
	Region string
	// Credentials is called for each request, from any goroutine. If it is nil, or returns
	// no AccessKeyID, the request is not signed.
	Credentials func() (Credentials, error)
	// RootCAs are the certificates to trust; the system's if nil.
	RootCAs *x509.CertPool

	// Attempts is how often a request is sent before it has failed; 10 if zero. Of those,
	// at most 3 may end in a Timeout.
	Attempts int
	// Timeout is how long the service may send nothing; 15 seconds if zero.
	Timeout time.Duration
}

// Credentials sign a request.
type Credentials struct{ AccessKeyID, SecretAccessKey, SessionToken string }

const (
	defaultAttempts = 10
	defaultTimeout  = 15 * time.Second
	defaultRegion   = "us-east-1"
)

// FS is a bucket, in which a slash divides directories. It is safe for concurrent use.
// Its files can be read only from their start. Closing one stops a read that is under way.
type FS struct {
	ctx       context.Context
	bucket    string
	config    Config
	endpoint  *url.URL
	transport http.RoundTripper

	mu        sync.Mutex
	client    *minio.Core
	region    string
	notBefore time.Time // the service has asked for fewer requests until then

	listings listings
}

// New returns the file system of a bucket, and sends no request yet. Every request ends
// when ctx does.
func New(ctx context.Context, bucket string, c Config) (*FS, error) {
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("that is not the name of a bucket: %w", err)
	}
	endpoint, err := parseEndpoint(cmp.Or(c.Endpoint, "https://s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	c.Attempts, c.Timeout = cmp.Or(max(c.Attempts, 0), defaultAttempts), cmp.Or(max(c.Timeout, 0), defaultTimeout)
	f := &FS{ctx: ctx, bucket: bucket, config: c, endpoint: endpoint, transport: newTransport(ctx, c)}
	f.listings = listings{dirs: map[string]*directory{}, singles: map[string]*entry{}, probed: map[string]bool{}}
	if err := f.useRegion(cmp.Or(c.Region, s3utils.GetRegionFromURL(*endpoint), defaultRegion)); err != nil {
		return nil, err
	}
	return f, nil
}

// parseEndpoint does not repeat a URL that it refuses, since it may have a password in it.
func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, errors.New("the endpoint is not a URL such as https://HOST or http://HOST:PORT")
	case u.User != nil:
		return nil, errors.New("the endpoint has a user or a password in it, which is not supported")
	case u.Path != "" && u.Path != "/" || u.RawQuery != "":
		return nil, errors.New("the endpoint has a path or a query in it: give only the scheme, the host and the port")
	}
	return u, nil
}

func (f *FS) useRegion(region string) error {
	options := &minio.Options{
		Creds: credentials.New(provider(f.config.Credentials)), Secure: f.endpoint.Scheme == "https",
		Transport: f.transport, Region: region,
		MaxRetries: 1, // the library would send some requests again that must not be, and resumes no body
	}
	if f.config.Endpoint != "" {
		options.BucketLookup = minio.BucketLookupPath
	}
	client, err := minio.NewCore(f.endpoint.Host, options)
	if err != nil {
		return err
	}
	client.SetS3EnableDualstack(false) // a private network's gateway serves only the usual names
	f.mu.Lock()
	defer f.mu.Unlock()
	f.client, f.region = client, region
	return nil
}

// provider is Config.Credentials as the library wants it.
type provider func() (Credentials, error)

func (provider) IsExpired() bool { return true }

func (p provider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return p.Retrieve()
}

func (p provider) Retrieve() (credentials.Value, error) {
	var c Credentials
	if p != nil {
		var err error
		if c, err = p(); err != nil {
			return credentials.Value{}, lasting{err}
		}
	}
	v := credentials.Value{AccessKeyID: c.AccessKeyID, SecretAccessKey: c.SecretAccessKey, SessionToken: c.SessionToken, SignerType: credentials.SignatureV4}
	if c.AccessKeyID == "" {
		v.SignerType = credentials.SignatureAnonymous
	}
	return v, nil
}

// Open opens an object or a directory. The first Read sends the request.
func (f *FS) Open(name string) (fs.File, error) {
	e, err := f.stat("open", name)
	if err != nil {
		return nil, err
	}
	if e.IsDir() {
		return &openDirectory{fsys: f, path: name, entry: e}, nil
	}
	ctx, cancel := context.WithCancel(f.ctx)
	return &object{fsys: f, path: name, entry: e, ctx: ctx, cancel: cancel}, nil
}
