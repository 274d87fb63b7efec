package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/reader/internal/decrypt"
	"github.com/walsift/walsift/reader/internal/layout"
	"github.com/walsift/walsift/reader/internal/sniff"
	"github.com/walsift/walsift/xlog"
)

// This file finds the cipher that opens a file. Every tool compresses first and encrypts
// afterwards, so decrypting comes before the compression is recognised.

// encryptedHeadSize is storedHeadSize where a file may have to be tried with a libsodium key.
const encryptedHeadSize = (decrypt.LibsodiumHeadSize/storedHeadSize + 1) * storedHeadSize

func (s *Store) headSize() int {
	if s.config.Keys.HasLibsodium() {
		return encryptedHeadSize
	}
	return storedHeadSize
}

// cipherFor returns the cipher of a file that starts with head, or nil if it is not
// encrypted in a way that is read. Each call of stored returns all its stored bytes,
// and size is their number, or zero if that is not known.
func (s *Store) cipherFor(f *File, head []byte, size int64, stored func() io.Reader) (decrypt.Cipher, error) {
	keys := s.config.Keys
	if isWALOrTar(head) || sniff.IsZeros(head) {
		return nil, nil
	}
	// This comes first, because its random first bytes may look like any magic number.
	var libsodiumErr error
	if keys.HasLibsodium() {
		var c decrypt.Cipher
		if c, libsodiumErr = keys.Libsodium(head); c != nil {
			return c, nil
		}
	}
	opens := func(c decrypt.Cipher) bool {
		plain := make([]byte, sniff.HeadSize)
		n, err := readFull(c.NewReader(stored()), plain)
		return (n > 0 || err == io.EOF) && isRecognised(plain[:n])
	}
	switch codec.Encryption(head) {
	case codec.Salted:
		return s.pgBackRestCipher(f.Path, opens)
	case codec.OpenPGP:
		return keys.OpenPGP(head, stored(), opens)
	}
	if libsodiumErr != nil && mayBeLibsodium(f, head, size, stored()) {
		return nil, libsodiumErr
	}
	return nil, nil
}

// isRecognised reports whether a file's first bytes are those of anything that a backup
// tool encrypts. What the wrong key makes of them is random.
func isRecognised(head []byte) bool {
	const enoughText = 16 // a label further on may be in any language
	return isWALOrTar(head) || sniff.IsZeros(head) || codec.Detect(head) != codec.None || sniff.IsText(head[:min(len(head), enoughText)])
}

// mayBeLibsodium reports whether a file is named as WAL-G names them, and is in no format
// that its first bytes show.
func mayBeLibsodium(f *File, head []byte, size int64, stored io.Reader) bool {
	hasItsName := f.IsSegment() || f.Name.Kind == layout.History || f.Name.Kind == layout.Backup
	if !hasItsName || isRecognised(head) || sniff.WhyNotWAL(head) != sniff.ErrNotWAL {
		return false
	}
	if f.Name.Codec == codec.None {
		// Encrypting adds to a segment's size, and damage to its first page does not.
		return size > xlog.MinSegmentSize && size&(size-1) != 0
	}
	asBrotli := inflateHead(codec.Brotli, stored)
	return len(asBrotli) == 0 || !isRecognised(asBrotli)
}

// MayNeedKey returns an error that asks for a libsodium key, if none was given and one
// might open the file. Otherwise it returns nil.
func (s *Store) MayNeedKey(f *File) error {
	stored, err := s.openStored(f)
	if err != nil {
		return nil
	}
	defer stored.Close()
	if s.config.Keys.HasLibsodium() || !mayBeLibsodium(f, s.PeekStored(f), stored.Size(), fromStart(stored)) {
		return nil
	}
	return InFile(f.Path, fmt.Errorf("%w: if WAL-G encrypted it with libsodium, give the key with --key-file or WALG_LIBSODIUM_KEY", sniff.ErrNotWAL))
}

// Encrypted reports whether a file's plain bytes are had only by decrypting.
func (s *Store) Encrypted(f *File) bool {
	c, err := s.Open(f)
	if err != nil {
		return false
	}
	defer c.Close()
	return c.Encrypted()
}

// pgBackRest does not encrypt WAL with the user's passphrase. That opens an info file,
// which holds the passphrase of the files below it:
//
//	archive/STANZA/archive.info             the segments and the history files
//	backup/STANZA/backup.info               each backup's manifest
//	backup/STANZA/LABEL/backup.manifest     that backup's files, with its own pg_wal
const (
	archiveInfo    = "archive.info"
	backupInfo     = "backup.info"
	backupManifest = "backup.manifest"
	// infoLevels is how many directories, from a file's own upwards, may have its info file.
	infoLevels = 3
)

// infoFiles is what is known of pgBackRest's info files.
type infoFiles struct {
	mu      sync.Mutex
	members map[string]*File    // those in tars, by path
	read    map[string]*infoKey // by path
}

// infoKey is what an info file, or else its copy, says.
type infoKey struct {
	once       sync.Once
	passphrase []byte
	err        error // with neither, there is no such file
}

// infoFor returns the name of the info file that has a file's passphrase, or "" if that
// is the user's own.
func infoFor(path string) string {
	switch name := strings.TrimSuffix(filepath.Base(path), ".copy"); {
	case name == archiveInfo, name == backupInfo:
		return ""
	case name == backupManifest:
		return backupInfo
	case strings.Contains(filepath.ToSlash(path), "pg_data/pg_wal/"):
		return backupManifest
	}
	return archiveInfo
}

func (s *Store) pgBackRestCipher(path string, opens func(decrypt.Cipher) bool) (decrypt.Cipher, error) {
	passphrases, info, err := s.passphrasesFor(path)
	if err != nil {
		return nil, err
	}
	for _, passphrase := range passphrases {
		if c := decrypt.PgBackRest(passphrase); opens(c) {
			return c, nil
		}
	}
	switch {
	case info != "":
		return nil, fmt.Errorf("the passphrase in %s does not open it: it is damaged at its start, or from another repository", info)
	case infoFor(path) == "":
		return nil, errors.New("the passphrase does not open it: the passphrase is wrong, or else the file is damaged")
	}
	return nil, fmt.Errorf("it is encrypted (%s), and the passphrase is wrong for it; pgBackRest's own is in the stanza's %s, which is not in a directory above it", codec.Salted, infoFor(path))
}

// passphrasesFor returns the passphrase of a file and the info file that has it, or else
// those that the user gave.
func (s *Store) passphrasesFor(path string) (passphrases [][]byte, info string, err error) {
	if passphrases = s.config.Keys.Passphrases(); passphrases == nil {
		return nil, "", fmt.Errorf("it is encrypted (%s): give the passphrase with --passphrase-file or PGBACKREST_REPO1_CIPHER_PASS", codec.Salted)
	}
	name, dir := infoFor(path), layout.Dir(path)
	for level := 0; name != "" && level < infoLevels; level, dir = level+1, layout.Join(dir, "..") {
		if layout.IsWithinStanza(filepath.Base(dir)) {
			continue // in a bucket, even looking costs a request
		}
		info = layout.Join(dir, name)
		if key := s.infoKey(info); key.passphrase != nil || key.err != nil {
			return [][]byte{key.passphrase}, info, key.err
		}
	}
	return passphrases, "", nil
}

func (s *Store) infoKey(path string) *infoKey {
	s.infos.mu.Lock()
	key := s.infos.read[path]
	if key == nil {
		key = new(infoKey)
		s.infos.read[path] = key
	}
	s.infos.mu.Unlock()
	key.once.Do(func() {
		for _, path := range [...]string{path, path + ".copy"} {
			passphrase, err := s.readInfo(path)
			if key.passphrase, key.err = passphrase, cmp.Or(key.err, err); passphrase != nil {
				key.err = nil
				return
			}
		}
	})
	return key
}

// noteMember remembers a member of a tar, if it is an info file.
func (i *infoFiles) noteMember(f *File) {
	if infoFor(f.Path) != archiveInfo && !f.IsSegment() {
		i.members[f.Path] = f
	}
}

// readInfo returns the passphrase in an info file, or neither result if there is no such
// file, or it is not encrypted.
func (s *Store) readInfo(path string) ([]byte, error) {
	f := s.infos.members[path]
	if f == nil {
		if _, err := s.Tree().Stat(path); err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, nil
		}
		f = s.FileAt(path)
	}
	stored, err := s.WithOnRead(nil).openStored(f)
	var data []byte
	if err == nil {
		defer stored.Close()
		// The passphrase is near the start, and a manifest may be very long.
		data, err = io.ReadAll(io.LimitReader(fromStart(stored), layout.MaxHistorySize))
	}
	if err != nil {
		return nil, errors.New("it is encrypted, and the file with its passphrase cannot be read: " + InFile(path, err).Error())
	}
	switch codec.Encryption(data) {
	case "":
		return nil, nil
	case codec.Salted:
	default:
		return nil, InFile(path, codec.Wrapping(data))
	}
	candidates, _, err := s.passphrasesFor(path)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		if passphrase, isInfo := decrypt.CipherPass(decrypt.PgBackRest(candidate).NewReader(bytes.NewReader(data))); passphrase != nil {
			return passphrase, nil
		} else if isInfo {
			return nil, fmt.Errorf("it is encrypted, and %s, which has its passphrase, is damaged", path)
		}
	}
	return nil, fmt.Errorf("it is encrypted, and %w: it does not open %s", s.config.Keys.ErrWrongPassphrase(), path)
}

// decrypted is a decompressor on an encrypted file. The decompressor may stop short of
// the file's end, which is where its integrity is checked.
type decrypted struct {
	*codec.Reader
	rest io.Reader
}

func (d decrypted) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err == io.EOF {
		if _, restErr := io.Copy(io.Discard, io.LimitReader(d.rest, maxTarPadding)); restErr != nil {
			err = restErr
		}
	}
	return n, err
}
