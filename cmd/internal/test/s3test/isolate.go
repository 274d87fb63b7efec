package s3test

import (
	"errors"
	"net/http"
	"os"
	"strings"
)

// The dummy keys that every test signs with.
const (
	AccessKeyID     = "dummy-access-key"
	SecretAccessKey = "dummy-secret-access-key"
)

// Isolate keeps this process away from every cloud, and from its user's credentials and
// keys. It is for TestMain. It returns the variables that do the same for a child process,
// and a function to call at the end.
//
// A test that names a bucket without an endpoint of its own gets one on 127.0.0.1, which
// refuses all requests.
func Isolate() (environment []string, stop func(), err error) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if tool, _, _ := strings.Cut(name, "_"); tool == "AWS" || tool == "WALG" || tool == "PGBACKREST" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	s := Start()
	s.Set(Settings{Fault: func(Request) Fault { return Status(http.StatusForbidden, "ThisTestHasNoEndpoint") }})
	environment = []string{
		"AWS_ENDPOINT_URL=" + s.URL, "AWS_ACCESS_KEY_ID=" + AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + SecretAccessKey,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + s.URL,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return environment, s.Close, err
}
