package decrypt

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

// A file of pgBackRest's format 5 is what "openssl enc -aes-256-cbc -md sha1" writes:
//
//	"Salted__"   8 bytes of salt   AES-256-CBC, with PKCS#7 padding
//
// Nothing in it tells a right passphrase from a wrong one, so the caller judges by what
// comes out.

const (
	saltedMagic = "Salted__"
	saltSize    = 8
	aesKeySize  = 32
)

var errPadding = errors.New("its last block is wrong")

// PgBackRest returns the cipher of a passphrase.
func PgBackRest(passphrase []byte) Cipher {
	return func(stored *bufio.Reader) (io.Reader, error) {
		header := make([]byte, len(saltedMagic)+saltSize)
		if _, err := io.ReadFull(stored, header); err != nil {
			return nil, err
		}
		secret := deriveKey(passphrase, header[len(saltedMagic):])
		block, err := aes.NewCipher(secret[:aesKeySize])
		if err != nil {
			return nil, err
		}
		mode := cipher.NewCBCDecrypter(block, secret[aesKeySize:])
		return &chunks{next: func() ([]byte, error) { return nextBlocks(stored, mode) }}, nil
	}
}

// deriveKey returns the key, followed by the initialisation vector.
func deriveKey(passphrase, salt []byte) (secret []byte) {
	const size = aesKeySize + aes.BlockSize
	for digest := []byte(nil); len(secret) < size; secret = append(secret, digest...) {
		sum := sha1.Sum(slices.Concat(digest, passphrase, salt))
		digest = sum[:]
	}
	return secret[:size]
}

// nextBlocks decrypts within the reader's own buffer. It leaves the last block there until
// it knows whether the file ends with it, and so has padding to take off.
func nextBlocks(stored *bufio.Reader, mode cipher.BlockMode) ([]byte, error) {
	data, err := stored.Peek(stored.Size())
	whole := len(data) - len(data)%aes.BlockSize
	if err == nil {
		whole -= aes.BlockSize
	}
	plain := data[:whole]
	mode.CryptBlocks(plain, plain)
	_, _ = stored.Discard(whole) // they are in the buffer
	switch {
	case err != io.EOF:
		return plain, err
	case whole == 0 || whole < len(data):
		return plain, errCut
	}
	padding := plain[whole-1:]
	if n := int(padding[0]); n >= 1 && n <= aes.BlockSize && bytes.Count(plain[whole-n:], padding) == n {
		return plain[:whole-n], io.EOF
	}
	return plain[:whole-aes.BlockSize], errPadding
}

// CipherPass reads the passphrase that a decrypted archive.info, backup.info or
// backup.manifest holds for the files below it. isInfo is false if the text is not such a
// file, as when the wrong passphrase decrypted it.
func CipherPass(text io.Reader) (passphrase []byte, isInfo bool) {
	var section string
	for lines := bufio.NewScanner(text); lines.Scan(); {
		line := lines.Text()
		if strings.HasPrefix(line, "[") {
			section, isInfo = line, isInfo || line == "[backrest]"
		}
		quoted, found := strings.CutPrefix(line, "cipher-pass=")
		var value string
		// It is base64, so any other character is damage. It is used as it is written.
		isDamage := func(r rune) bool { return r <= ' ' || r > '~' }
		if found && isInfo && section == "[cipher]" && json.Unmarshal([]byte(quoted), &value) == nil && !strings.ContainsFunc(value, isDamage) {
			return []byte(value), true
		}
	}
	return nil, isInfo
}
