package layout

import (
	"bytes"
	"math"
	"strings"

	"github.com/walsift/walsift/reader/internal/codec"
	"github.com/walsift/walsift/xlog"
)

// Claim finds the name of a segment, or of a timeline or backup history file, within
// a longer name such as SEG.gz.gpg or archtemp.SEG.1. The result is Misnamed. A name
// with two segments in it claims neither, since it stands for a range.
func Claim(name string) (claim Name, ok bool) {
	_, extension := codec.CutSuffix(name)
	claims := 0
	for rest := name; rest != ""; {
		digits := len(rest) - len(strings.TrimLeft(rest, hexDigits))
		run, after := rest[:digits], rest[digits:]
		rest = rest[max(digits, 1):]
		switch {
		case digits == segmentDigits && len(after) >= backupSuffixSize && isBackupSuffix(after[:backupSuffixSize]):
			claim = Parse(run + after[:backupSuffixSize])
		case digits == segmentDigits && run[:2] == "00":
			// Random identifiers have 24 digits too, but no timeline is that high.
			claim = Parse(run)
			claim.Partial = strings.Contains(after, ".partial")
		case digits == 8 && strings.HasPrefix(strings.ToLower(after), ".history"):
			claim = Parse(run + ".history")
		default:
			continue
		}
		claims++
	}
	claim.Codec, claim.Exact, claim.Misnamed = extension, false, true
	return claim, claims == 1 && claim.Kind != Unknown
}

const backupSuffixSize = len(".00000028.backup")

// BackupName returns the name that a server gave to a backup history file, given a
// name for which [Claim] finds one.
func BackupName(name string) string {
	claim, _ := Claim(name)
	at := max(0, strings.Index(strings.ToUpper(name), claim.Segment.String()))
	return name[at:min(len(name), at+segmentDigits+backupSuffixSize)]
}

var segmentInText = pattern(`(^|[^0-9A-Fa-f])00[0-9A-F]{22}([^0-9A-Fa-f]|$)`)

// MentionsSegment reports whether a segment's name occurs anywhere in text.
func MentionsSegment(text string) bool { return segmentInText().MatchString(text) }

// SuggestsBundle reports whether a name is like that of several segments packed
// together, such as monday.tar.enc or FIRST-LAST.enc.
func SuggestsBundle(name string) bool {
	return strings.Contains(name, ".tar.") || strings.Contains(name, ".tgz.") || MentionsSegment(name)
}

// IsUpload reports whether a name is of the kind that programs give to a file until
// they have written all of it. rsync hides such a file with a leading dot.
func IsUpload(name string) bool {
	name, _ = codec.CutSuffix(name)
	for _, suffix := range [...]string{".tmp", ".temp", ".part"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	for _, prefix := range serverTemporaries {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "._") // macOS keeps attributes in ._NAME
}

// WhatText recognises a timeline or backup history file by its first bytes.
func WhatText(head []byte) (kind Kind, ok bool) {
	if bytes.HasPrefix(head, []byte("START WAL LOCATION: ")) && bytes.Contains(head, []byte("\nSTOP WAL LOCATION: ")) {
		return Backup, true
	}
	line, _, _ := bytes.Cut(head, []byte("\n"))
	if !bytes.Contains(line, []byte("\t")) {
		return Unknown, false
	}
	if _, err := ParseHistory(xlog.Timeline(math.MaxUint32), line); err != nil {
		return Unknown, false
	}
	return History, true
}
