package decrypt

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/poly1305" //nolint:staticcheck // secretstream pads its input as no AEAD of x/crypto does
)

// WAL-G writes libsodium's crypto_secretstream_xchacha20poly1305, which has no mark:
//
//	24 bytes of header, and then chunks of:   1 tag   up to 8,192 of data   16 of MAC
//
// The last chunk has the final tag, so a file that is cut between two chunks shows it.

const (
	libsodiumKeySize  = 32
	libsodiumShortest = 25 // WAL-G takes no shorter text for a key
	streamHeaderSize  = 24
	chunkOverhead     = 1 + poly1305.TagSize
	chunkSize         = 8192 + chunkOverhead
	finalTag          = 3
	chachaBlockSize   = 64

	// LibsodiumHeadSize is how many of a file's first bytes [Keyring.Libsodium] needs.
	LibsodiumHeadSize = streamHeaderSize + chunkSize
)

var (
	errChunk      = errors.New("a chunk fails its check")
	errAfterFinal = errors.New("there is data after its end")
)

// libsodiumKeys returns what a key means under each WALG_LIBSODIUM_KEY_TRANSFORM. Trying
// them all is no guess, since the first chunk of a file proves which is right.
func libsodiumKeys(text []byte) (keys [][libsodiumKeySize]byte) {
	trimmed := bytes.TrimSpace(text)
	for _, decode := range []func(dst, src []byte) ([]byte, error){hex.AppendDecode, base64.StdEncoding.AppendDecode} {
		if key, err := decode(nil, trimmed); err == nil && len(key) == libsodiumKeySize {
			keys = append(keys, [libsodiumKeySize]byte(key))
		}
	}
	// WAL-G trims a key that it reads from a file, but not one from the environment.
	for _, spelling := range [][]byte{trimmed, text} {
		if len(spelling) >= libsodiumShortest {
			var key [libsodiumKeySize]byte
			copy(key[:], spelling)
			keys = append(keys, key)
		}
	}
	return keys
}

// HasLibsodium reports whether the user gave a key that is not OpenPGP's.
func (k *Keyring) HasLibsodium() bool { return k.libsodium != nil || k.shortKey }

// Libsodium returns the cipher that opens a file's first chunk. The error is for a file
// that is known to be encrypted in this way.
func (k *Keyring) Libsodium(head []byte) (Cipher, error) {
	head = head[:min(len(head), LibsodiumHeadSize)]
	for _, key := range k.libsodium {
		if len(head) < streamHeaderSize+chunkOverhead {
			break
		}
		if _, _, ok := newSecretStream(key, head).open(bytes.Clone(head[streamHeaderSize:])); ok {
			return func(stored *bufio.Reader) (io.Reader, error) { return readSecretStream(key, stored) }, nil
		}
	}
	if k.libsodium == nil {
		return nil, fmt.Errorf("the key is wrong: it is no OpenPGP key, and a libsodium key has at least %d characters", libsodiumShortest)
	}
	return nil, errors.New("the libsodium key does not open it: the key is wrong, or else the file is damaged at its start")
}

func readSecretStream(key [libsodiumKeySize]byte, stored *bufio.Reader) (io.Reader, error) {
	chunk := make([]byte, chunkSize)
	if _, err := io.ReadFull(stored, chunk[:streamHeaderSize]); err != nil {
		return nil, err
	}
	s := newSecretStream(key, chunk)
	return &chunks{next: func() ([]byte, error) {
		n, _ := io.ReadFull(stored, chunk) // the source remembers any error but its end
		if n < chunkOverhead {
			return nil, errCut
		}
		plain, tag, ok := s.open(chunk[:n])
		switch {
		case !ok:
			return nil, errChunk
		case tag != finalTag:
			return plain, nil
		}
		if _, err := stored.ReadByte(); err == nil {
			return plain, errAfterFinal
		}
		return plain, io.EOF
	}}, nil
}

// secretStream is the state that passes from one chunk to the next.
type secretStream struct {
	key   []byte
	nonce [chacha20.NonceSize]byte // a count of the chunks, and 8 bytes into which each MAC is mixed
}

func newSecretStream(key [libsodiumKeySize]byte, header []byte) *secretStream {
	s := &secretStream{nonce: [chacha20.NonceSize]byte{0: 1}}
	s.key, _ = chacha20.HChaCha20(key[:], header[:16]) // it fails only for other sizes
	copy(s.nonce[4:], header[16:streamHeaderSize])
	return s
}

// open checks a chunk, and decrypts it in place.
func (s *secretStream) open(chunk []byte) (plain []byte, tag byte, ok bool) {
	data, sum := chunk[1:len(chunk)-poly1305.TagSize], chunk[len(chunk)-poly1305.TagSize:]
	stream, _ := chacha20.NewUnauthenticatedCipher(s.key, s.nonce[:]) // as above

	// The first block of the key stream keys the MAC, and the second hides the tag.
	var blocks [2 * chachaBlockSize]byte
	stream.XORKeyStream(blocks[:], blocks[:])
	tagBlock := blocks[chachaBlockSize:]
	tag, tagBlock[0] = tagBlock[0]^chunk[0], chunk[0]

	le := binary.LittleEndian
	var trailer [32]byte // zeros to pad with, the length of the additional data, and that of the rest
	le.PutUint64(trailer[24:], uint64(chachaBlockSize+len(data)))
	mac := poly1305.New((*[32]byte)(blocks[:]))
	for _, part := range [...][]byte{tagBlock, data, trailer[16-len(data)%16:]} {
		_, _ = mac.Write(part) // it never fails
	}
	if !mac.Verify(sum) {
		return nil, 0, false
	}
	stream.XORKeyStream(data, data)
	le.PutUint32(s.nonce[:], le.Uint32(s.nonce[:])+1)
	le.PutUint64(s.nonce[4:], le.Uint64(s.nonce[4:])^le.Uint64(sum))
	return data, tag, true
}
