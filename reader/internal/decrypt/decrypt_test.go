package decrypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// The end-to-end tests read what pgBackRest, gpg and libsodium themselves write.

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func salted(passphrase, plain []byte) []byte {
	secret := deriveKey(passphrase, []byte("12345678"))
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	data := append(slices.Clone(plain), bytes.Repeat([]byte{byte(padding)}, padding)...)
	block, _ := aes.NewCipher(secret[:aesKeySize])
	cipher.NewCBCEncrypter(block, secret[aesKeySize:]).CryptBlocks(data, data)
	return append([]byte("Salted__12345678"), data...)
}

func TestPgBackRestAtTheEdgesOfItsBuffer(t *testing.T) {
	c := PgBackRest([]byte("secret"))
	for _, around := range []int{40, bufferSize, 2 * bufferSize} {
		for size := around - 40; size < around+20; size++ {
			plain := noise(size)
			stored := salted([]byte("secret"), plain)
			if got, err := io.ReadAll(c.NewReader(iotest.HalfReader(bytes.NewReader(stored)))); err != nil || !bytes.Equal(got, plain) {
				t.Fatalf("of %d bytes, %d and %v", size, len(got), err)
			}
			if _, err := io.ReadAll(c.NewReader(bytes.NewReader(stored[:len(stored)-1]))); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%d bytes, less one: %v", size, err)
			}
		}
	}
}

func TestCipherPass(t *testing.T) {
	for text, want := range map[string]string{
		"[backrest]\nbackrest-format=5\n\n[cipher]\ncipher-pass=\"a+b\\/c=\"\n": "a+b/c=",
		"[cipher]\ncipher-pass=\"abc\"\n":                                       "",
		"[backrest]\n[db]\ncipher-pass=\"abc\"\n":                               "",
		"[backrest]\n[cipher]\ncipher-pass=\"a\xE9c\"\n":                        "",
	} {
		if got, _ := CipherPass(strings.NewReader(text)); string(got) != want {
			t.Errorf("%q has %q", text, got)
		}
	}
}

func message(t testing.TB, plain []byte) (*Keyring, []byte) {
	config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Rand: rand.NewChaCha8([32]byte{})}
	entity, err := openpgp.NewEntity("test", "", "", config)
	if err != nil {
		t.Fatal(err)
	}
	var key, stored bytes.Buffer
	w, err := openpgp.Encrypt(&stored, openpgp.EntityList{entity}, nil, nil, config)
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.Write(plain)
	if err = errors.Join(err, w.Close(), entity.SerializePrivate(&key, config)); err != nil {
		t.Fatal(err)
	}
	return NewKeyring(nil, [][]byte{key.Bytes()}), stored.Bytes()
}

func readMessage(k *Keyring, head []byte, stored func() io.Reader) ([]byte, error) {
	c, err := k.OpenPGP(head, stored(), nil)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(c.NewReader(stored()))
}

// No harm to a message gives other bytes without an error, and no error looks like an end.
func TestOpenPGPNoticesEachHarm(t *testing.T) {
	plain := noise(300)
	k, stored := message(t, plain)
	errDisk := errors.New("the disk has failed")
	for at := range stored {
		flipped := slices.Clone(stored)
		flipped[at] ^= 1 << (at % 8)
		for _, harmed := range [][]byte{flipped, stored[:at]} {
			got, err := readMessage(k, harmed, func() io.Reader { return bytes.NewReader(harmed) })
			if err == nil && (len(harmed) < len(stored)-1 || !bytes.Equal(got, plain)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("harmed at %d of %d: %d bytes, and %v", at, len(stored), len(got), err)
			}
		}
		failing := func() io.Reader { return io.MultiReader(bytes.NewReader(stored[:at]), iotest.ErrReader(errDisk)) }
		if _, err := readMessage(k, stored, failing); err != errDisk {
			t.Errorf("failing at %d: %v", at, err)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	k, stored := message(f, noise(100))
	f.Add(stored)
	f.Add(salted(nil, noise(100)))
	libsodium := NewKeyring(nil, [][]byte{noise(32)})
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = readMessage(k, data, func() io.Reader { return bytes.NewReader(data) })
		_, _ = io.ReadAll(PgBackRest(nil).NewReader(bytes.NewReader(data)))
		if c, _ := libsodium.Libsodium(data); c != nil {
			t.Error("the key opens what it did not encrypt")
		}
	})
}
