// Package decrypt undoes the encryption that backup tools put on WAL files: pgBackRest's
// aes-256-cbc, WAL-G's libsodium, and the OpenPGP of WAL-G and Barman.
//
// A [Keyring] finds the [Cipher] that opens a file, and the Cipher then decrypts it as a
// stream, as often as it is read. No error from this package has a secret in it.
package decrypt

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Keyring is the secrets that the user gave. Each is tried wherever it could fit. It is
// safe for concurrent use.
type Keyring struct {
	passphrases [][]byte
	libsodium   [][libsodiumKeySize]byte
	shortKey    bool // some key is neither OpenPGP's nor long enough for libsodium

	mu      sync.Mutex // for openPGP
	openPGP openPGPKeys
}

// NewKeyring takes passphrases, and keys that are either exported OpenPGP secret keys or
// libsodium keys in any of WAL-G's spellings.
func NewKeyring(passphrases, keys [][]byte) *Keyring {
	k := &Keyring{passphrases: passphrases}
	for _, key := range keys {
		if isOpenPGPKey(key) {
			k.openPGP.exported = append(k.openPGP.exported, key)
			continue
		}
		meanings := libsodiumKeys(key)
		k.libsodium, k.shortKey = append(k.libsodium, meanings...), k.shortKey || meanings == nil
	}
	return k
}

// Passphrases returns those that the user gave.
func (k *Keyring) Passphrases() [][]byte { return k.passphrases }

// ErrWrongPassphrase says that none of them fits, and names a likely cause if there is one.
func (k *Keyring) ErrWrongPassphrase() error {
	if slices.ContainsFunc(k.passphrases, func(p []byte) bool { return len(bytes.TrimSpace(p)) < len(p) }) {
		return errors.New("the passphrase is wrong (the space or the extra line break at an end of it counts as a part of it)")
	}
	return errors.New("the passphrase is wrong")
}

// Cipher decrypts the stored bytes of one file, from their start.
type Cipher func(stored *bufio.Reader) (io.Reader, error)

const bufferSize = 64 << 10

var errCut = errors.New("it is cut short")

// NewReader returns a reader of the decrypted bytes, and reads nothing yet. The reader
// returns io.EOF only once the end has passed the format's checks. It returns an error of
// stored as it is.
func (c Cipher) NewReader(stored io.Reader) io.Reader {
	return &reader{cipher: c, source: source{r: stored}}
}

type reader struct {
	cipher Cipher
	source source
	plain  io.Reader // nil before the first read
	err    error
}

// source remembers an error of the stored bytes, which a library may word as damage.
type source struct {
	r   io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	defer func() {
		// The bytes may be damaged in any way, and must not bring the program down.
		if fault := recover(); fault != nil {
			n, err = 0, errors.New("it cannot be parsed")
		}
		if err != nil {
			r.err = r.explain(err)
			err = r.err
		}
	}()
	if r.plain == nil {
		if r.plain, err = r.cipher(bufio.NewReaderSize(&r.source, bufferSize)); err != nil {
			return 0, noEOF(err)
		}
	}
	return r.plain.Read(p)
}

func (r *reader) explain(err error) error {
	switch {
	case r.source.err != nil:
		return r.source.err
	case err == io.EOF:
		return err
	}
	// It is not wrapped, so that nothing in it can pass for the end of a file.
	return errors.New(fmt.Sprint("the encrypted stream is corrupt (", noEOF(err), ")"))
}

// noEOF is for the places where the stored bytes must not end.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

// chunks reads a stream that is decrypted a piece at a time.
type chunks struct {
	next func() ([]byte, error) // a piece may come with an error
	rest []byte
	err  error
}

func (c *chunks) Read(p []byte) (int, error) {
	for len(c.rest) == 0 && c.err == nil {
		c.rest, c.err = c.next()
	}
	if len(c.rest) == 0 {
		return 0, c.err
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}
