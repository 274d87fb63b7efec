// Package secrets gathers the passphrases and keys that open encrypted WAL, from files and
// from the variables that the backup tools themselves read.
package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is far more than any key takes.
const maxSize = 1 << 20

// Set is what reader.Options takes.
type Set struct{ Passphrases, Keys [][]byte }

// FromEnvironment returns the secrets that the environment has or names. A file that
// cannot be read is only a problem, since the WAL may not be encrypted at all.
func FromEnvironment() (s Set, problems []error) {
	for _, name := range []string{"PGBACKREST_REPO1_CIPHER_PASS", "WALG_PGP_KEY_PASSPHRASE"} {
		if value := os.Getenv(name); value != "" {
			s.Passphrases = append(s.Passphrases, []byte(value))
		}
	}
	if value := os.Getenv("WALG_LIBSODIUM_KEY"); value != "" {
		s.Keys = append(s.Keys, []byte(value))
	}
	if value := os.Getenv("WALG_PGP_KEY"); value != "" {
		// WAL-G lets the key be written on one line.
		s.Keys = append(s.Keys, []byte(strings.ReplaceAll(value, `\n`, "\n")))
	}
	for _, name := range []string{"WALG_LIBSODIUM_KEY_PATH", "WALG_PGP_KEY_PATH"} {
		if path := os.Getenv(name); path == "" {
			continue
		} else if key, err := ReadKey(path); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		} else {
			s.Keys = append(s.Keys, key)
		}
	}
	return s, problems
}

// ReadPassphrase returns a file's text, less one final line ending.
func ReadPassphrase(path string) ([]byte, error) {
	text, err := ReadKey(path)
	if line, ok := bytes.CutSuffix(text, []byte("\n")); ok {
		text = bytes.TrimSuffix(line, []byte("\r"))
	}
	if err == nil && len(text) == 0 {
		err = errEmpty
	}
	return text, err
}

var errEmpty = errors.New("the file is empty")

// ReadKey returns a file's bytes, or its text in UTF-8 if it has a byte order mark. An error
// does not have the path, since a user may have typed the secret itself in its place.
func ReadKey(path string) ([]byte, error) {
	f, err := os.Open(path)
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSize+1))
	}
	if named, ok := errors.AsType[*os.PathError](err); ok {
		err = named.Err
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the file cannot be read: %w", err)
	case len(data) == 0:
		return nil, errEmpty
	case len(data) > maxSize:
		return nil, fmt.Errorf("the file is longer than %d MB, so it is no passphrase or key", maxSize>>20)
	}
	return data, nil
}
