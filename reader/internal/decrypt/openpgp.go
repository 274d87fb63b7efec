package decrypt

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// An OpenPGP message begins with its session key, encrypted once for each recipient or
// passphrase. The data follows, and the check of its integrity comes last.

const (
	armorStart = "-----BEGIN PGP "
	// maxRecipients and maxSessions limit the work and the memory that files can demand.
	maxRecipients = 64
	maxSessions   = 1024
)

var errNoKey = errors.New("give the secret key with --key-file or WALG_PGP_KEY_PATH")

// openPGPKeys is parsed and unlocked only when a message needs it, which can take a second.
type openPGPKeys struct {
	exported [][]byte
	parsed   bool
	entities openpgp.EntityList
	parseErr error
	unlocked map[*packet.PrivateKey]error

	// sessions saves a public-key operation each time that a file is opened again.
	sessions map[[sha256.Size]byte]Cipher
}

func isOpenPGPKey(key []byte) bool {
	if bytes.Contains(key, []byte(armorStart)) {
		return true
	}
	// Binary keys for libsodium have 32 bytes, and no exported key is that short.
	const secretKeyTag, publicKeyTag = 5, 6
	if len(key) <= 2*libsodiumKeySize || key[0]&0x80 == 0 {
		return false
	}
	tag := key[0] & 0x3F
	if key[0]&0x40 == 0 {
		tag >>= 2 // the old format of header
	}
	return tag == secretKeyTag || tag == publicKeyTag
}

// envelope is the start of a message.
type envelope struct {
	recipients  []*packet.EncryptedKey
	passphrases []*packet.SymmetricKeyEncrypted
	data        packet.EncryptedDataPacket
}

func readEnvelope(stored *bufio.Reader) (e envelope, err error) {
	message := io.Reader(stored)
	if start, _ := stored.Peek(len(armorStart)); string(start) == armorStart {
		block, err := armor.Decode(stored)
		if err != nil {
			return e, err
		}
		message = block.Body
	}
	packets := packet.NewReader(message)
	for range maxRecipients + 1 {
		p, err := packets.Next()
		if err != nil {
			return e, err
		}
		switch p := p.(type) {
		case *packet.EncryptedKey:
			e.recipients = append(e.recipients, p)
		case *packet.SymmetricKeyEncrypted:
			e.passphrases = append(e.passphrases, p)
		case *packet.AEADEncrypted:
			e.data = p
			return e, nil
		case *packet.SymmetricallyEncrypted:
			if e.data = p; !p.IntegrityProtected {
				return e, errors.New("it has no check of its integrity")
			}
			return e, nil
		}
	}
	return e, errors.New("it has no encrypted data")
}

// OpenPGP returns the cipher that opens a message. head is its first bytes, and stored all
// of them. Nothing in a message proves a passphrase right until its end, so opens judges that.
func (k *Keyring) OpenPGP(head []byte, stored io.Reader, opens func(Cipher) bool) (Cipher, error) {
	id, keys := sha256.Sum256(head), &k.openPGP
	k.mu.Lock()
	c := keys.sessions[id]
	k.mu.Unlock()
	if c != nil {
		return c, nil
	}

	var e envelope
	parse := Cipher(func(stored *bufio.Reader) (_ io.Reader, err error) {
		e, err = readEnvelope(stored)
		return bytes.NewReader(nil), err
	})
	if _, err := io.ReadAll(parse.NewReader(stored)); err != nil && keys.exported == nil && k.passphrases == nil {
		return nil, fmt.Errorf("it is encrypted (OpenPGP): %w", errNoKey)
	} else if err != nil {
		return nil, err
	}
	c, err := k.forRecipient(e)
	if c == nil && e.passphrases != nil {
		var passphraseErr error
		c, passphraseErr = k.forPassphrase(e, opens)
		err = cmp.Or(err, passphraseErr)
	}
	if c == nil {
		return nil, cmp.Or(err, errors.New("it is encrypted (OpenPGP) in a way that is not supported: decrypt it with gpg"))
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if keys.sessions == nil || len(keys.sessions) == maxSessions {
		keys.sessions = map[[sha256.Size]byte]Cipher{}
	}
	keys.sessions[id] = c
	return c, nil
}

// forRecipient returns neither result if the message is encrypted to no public key.
func (k *Keyring) forRecipient(e envelope) (Cipher, error) {
	if e.recipients == nil {
		return nil, nil
	}
	var ids []string
	var reason error
	for _, recipient := range e.recipients {
		ids = append(ids, fmt.Sprintf("%016X", recipient.KeyId))
		keys, err := k.secretKeys(recipient.KeyId)
		for _, key := range keys {
			if recipient.Decrypt(key, nil) == nil {
				return sessionCipher(recipient.CipherFunc, recipient.Key), nil
			}
			if recipient.KeyId != 0 {
				err = errors.New("its session key is damaged")
			}
		}
		reason = cmp.Or(reason, err)
	}
	return nil, fmt.Errorf("it is encrypted (OpenPGP) to the key %s: %w", strings.Join(ids, " and "),
		cmp.Or(reason, errors.New("the key that was given is wrong, since it is another")))
}

// secretKeys returns the unlocked keys with an ID. Zero stands for a hidden recipient.
func (k *Keyring) secretKeys(id uint64) (usable []*packet.PrivateKey, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	keys := &k.openPGP
	if keys.exported == nil {
		return nil, errNoKey
	}
	keys.parse()
	candidates := keys.entities.KeysById(id)
	if id == 0 {
		candidates = keys.entities.DecryptionKeys()
	}
	err = keys.parseErr
	for _, key := range candidates {
		if key.PrivateKey == nil || key.PrivateKey.Dummy() {
			err = errors.New("only its public key was given: export the other with gpg --export-secret-keys")
		} else if err = k.unlock(key.PrivateKey); err == nil {
			usable = append(usable, key.PrivateKey)
		}
	}
	return usable, err
}

func (keys *openPGPKeys) parse() {
	if keys.parsed {
		return
	}
	keys.parsed, keys.unlocked = true, map[*packet.PrivateKey]error{}
	for _, exported := range keys.exported {
		blocks, read := [][]byte{exported}, openpgp.ReadKeyRing
		// A file may have several keys, one after another.
		if parts := bytes.Split(exported, []byte(armorStart)); len(parts) > 1 {
			blocks, read = nil, openpgp.ReadArmoredKeyRing
			for _, part := range parts[1:] {
				blocks = append(blocks, slices.Concat([]byte(armorStart), part))
			}
		}
		for _, block := range blocks {
			entities, err := read(bytes.NewReader(block))
			if keys.entities = append(keys.entities, entities...); err != nil {
				// The library's words could quote the key.
				keys.parseErr = errors.New("the key that was given is damaged or of an unknown kind: export it with gpg --export-secret-keys")
			}
		}
	}
}

func (k *Keyring) unlock(key *packet.PrivateKey) error {
	if err, tried := k.openPGP.unlocked[key]; tried {
		return err
	}
	var err error
	switch {
	case !key.Encrypted:
	case k.passphrases == nil:
		err = errors.New("that key is locked: give its passphrase with --passphrase-file or WALG_PGP_KEY_PASSPHRASE")
	case !slices.ContainsFunc(k.passphrases, func(p []byte) bool { return key.Decrypt(p) == nil }):
		err = fmt.Errorf("%w: it does not unlock that key", k.ErrWrongPassphrase())
	}
	k.openPGP.unlocked[key] = err
	return err
}

// forPassphrase is for a message that gpg --symmetric wrote.
func (k *Keyring) forPassphrase(e envelope, opens func(Cipher) bool) (Cipher, error) {
	if k.passphrases == nil {
		return nil, errors.New("it is encrypted (OpenPGP): give the passphrase with --passphrase-file")
	}
	for _, passphrase := range k.passphrases {
		if key, kind, err := e.passphrases[0].Decrypt(passphrase); err == nil && opens(sessionCipher(kind, key)) {
			return sessionCipher(kind, key), nil
		}
	}
	return nil, fmt.Errorf("it is encrypted (OpenPGP), and %w", k.ErrWrongPassphrase())
}

func sessionCipher(kind packet.CipherFunction, key []byte) Cipher {
	return func(stored *bufio.Reader) (io.Reader, error) {
		e, err := readEnvelope(stored)
		if err != nil {
			return nil, err
		}
		decrypted, err := e.data.Decrypt(kind, key)
		if err != nil {
			return nil, err
		}
		// What is inside is a message again, which may be compressed and signed.
		inner, err := openpgp.ReadMessage(bufio.NewReaderSize(decrypted, bufferSize), openpgp.EntityList(nil), nil, nil)
		if err != nil {
			return nil, err
		}
		return &checkedMessage{inner.UnverifiedBody, decrypted}, nil
	}
}

// checkedMessage checks a message's integrity at its end.
type checkedMessage struct {
	body      io.Reader
	decrypted io.ReadCloser
}

func (m *checkedMessage) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	if err == io.EOF {
		if _, drainErr := io.Copy(io.Discard, m.decrypted); drainErr != nil || m.decrypted.Close() != nil {
			err = errors.New("it fails the check of its integrity")
		}
	}
	return n, err
}
