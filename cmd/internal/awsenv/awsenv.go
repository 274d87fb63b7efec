// Package awsenv reads the settings for object storage from the environment, as Amazon's
// own tools name them.
package awsenv

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/walsift/walsift/reader/s3"
)

// Config returns the settings. Credentials are looked for only when a request needs them.
func Config(ctx context.Context) (c s3.Config, err error) {
	c.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	c.Region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if text := os.Getenv("AWS_MAX_ATTEMPTS"); text != "" {
		if c.Attempts, err = strconv.Atoi(text); err != nil || c.Attempts < 1 {
			return c, fmt.Errorf("AWS_MAX_ATTEMPTS: %q is not a number from 1 up", text)
		}
	}
	if path := os.Getenv("AWS_CA_BUNDLE"); path != "" {
		bundle, err := os.ReadFile(path)
		if err != nil {
			return c, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(bundle) {
			return c, fmt.Errorf("AWS_CA_BUNDLE: %s holds no certificate in PEM format", path)
		}
	}
	c.Credentials = (&source{ctx: ctx}).get
	return c, nil
}

const (
	roleTimeout = 15 * time.Second
	// metadataTimeout is short, because outside EC2 nothing answers.
	metadataTimeout = time.Second
	// recheckAfter keeps a profile's keys for a while, or its files would be read for each request.
	recheckAfter = time.Minute
)

// source keeps to the first kind of credentials that it finds, and renews them from there.
type source struct {
	ctx context.Context

	mu       sync.Mutex
	chosen   bool
	provider credentials.Provider // nil if there are no credentials
	value    credentials.Value
	err      error
	checked  time.Time
}

func (s *source) get() (s3.Credentials, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.chosen:
		s.chosen, s.err = true, s.choose()
	case s.err != nil || s.provider == nil:
	case s.provider.IsExpired() && (!s.value.Expiration.IsZero() || time.Since(s.checked) > recheckAfter):
		// Credentials are renewed well before they expire, so one failure need not matter.
		if err := s.use(s.provider, roleTimeout); err != nil && time.Now().After(s.value.Expiration) {
			s.err = fmt.Errorf("the credentials have expired, and cannot be renewed: %s", describe(err))
		}
	}
	return s3.Credentials{AccessKeyID: s.value.AccessKeyID, SecretAccessKey: s.value.SecretAccessKey, SessionToken: s.value.SessionToken}, s.err
}

var errNoKeys = errors.New("it gives no keys")

func (s *source) use(p credentials.Provider, timeout time.Duration) error {
	// A proxy must not see a request to a metadata address, but Amazon's token service may need it.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if _, isRole := p.(*credentials.IAM); isRole && os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") == "" {
		transport.Proxy = nil
	}
	value, err := p.RetrieveWithCredContext(&credentials.CredContext{Context: s.ctx, Client: &http.Client{Transport: transport, Timeout: timeout}})
	switch {
	case err != nil:
		return err
	case value.AccessKeyID == "" && value.SecretAccessKey == "":
		return errNoKeys
	}
	s.provider, s.value, s.checked = p, value, time.Now()
	return nil
}

// choose fails if credentials are set up but do not work. Going on with others would hide that.
func (s *source) choose() error {
	if s.use(new(credentials.EnvAWS), 0) == nil {
		if s.value.AccessKeyID == "" || s.value.SecretAccessKey == "" {
			return errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
		}
		return nil
	}

	profile := os.Getenv("AWS_PROFILE")
	switch err := s.use(new(credentials.FileAWSCredentials), roleTimeout); {
	case err == nil:
		return nil
	case profile != "" && err == errNoKeys:
		return fmt.Errorf("the AWS profile %q gives no keys; if it has role_arn, which is not supported, export them with aws configure export-credentials", profile)
	case profile != "" || !isAbsent(err):
		return fmt.Errorf("the AWS profile %q cannot be used: %s", cmp.Or(profile, "default"), describe(err))
	}

	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		if os.Getenv(name) == "" {
			continue
		}
		role := new(credentials.IAM)
		if name == "AWS_WEB_IDENTITY_TOKEN_FILE" {
			role.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"))
		}
		if err := s.use(role, roleTimeout); err != nil {
			return fmt.Errorf("the role of %s cannot be taken on: %s", name, describe(err))
		}
		return nil
	}
	if !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		// Without an instance role, the bucket may yet be public.
		_ = s.use(&credentials.IAM{Endpoint: strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")}, metadataTimeout)
	}
	return nil
}

// isAbsent reports whether an error says only that there is no default profile. The library
// has no type for a missing section, or for a missing home directory.
func isAbsent(err error) bool {
	_, cannotRun := errors.AsType[*exec.Error](err)
	isUnreadable := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
	text := err.Error()
	return err == errNoKeys || isUnreadable && !cannotRun || strings.HasSuffix(text, "does not exist") || strings.HasSuffix(text, "is not defined")
}

// describe keeps back the errors of the parser for profiles, which quote the line at fault.
func describe(err error) string {
	for _, quotes := range []string{"delimiter not found", "unclosed section", "missing closing", "empty key name"} {
		if strings.Contains(err.Error(), quotes) {
			return "a line of the credentials file or the config file cannot be parsed"
		}
	}
	return err.Error()
}
