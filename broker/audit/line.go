package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxLine is the most bytes in one record.
const MaxLine = 16 << 20

// recordStart is how a record of this Version begins. Its number follows.
const recordStart = `{"v":1,"seq":`

// The signature is the last member of a line, and has a fixed length.
const (
	sigOpen  = `,"sig":"`
	sigClose = `"}`
	sigChars = 88 // 64 bytes in base64
	sigBytes = len(sigOpen) + sigChars + len(sigClose)
)

// A Hash is the SHA-256 of a line without its ending. In JSON it is hexadecimal.
// The first record follows the zero Hash.
type Hash [sha256.Size]byte

// Sum returns the line's hash.
func Sum(line []byte) Hash { return sha256.Sum256(line) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("not a SHA-256 hash")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Seal sets the record's version and signature, and returns its line without
// an ending. Bytes that are not UTF-8 are written as U+FFFD, and the line is
// safe to print.
func (r *Record) Seal(key ed25519.PrivateKey) ([]byte, error) {
	r.Version, r.Sig = Version, nil
	object, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	object = Printable(object)
	if len(object)+sigBytes > MaxLine {
		return nil, fmt.Errorf("the record is larger than the limit of %d MiB", MaxLine>>20)
	}
	line, sig := sign(key, object)
	r.Sig = sig
	return line, nil
}

// Decode parses a record's line. It does not check the signature.
func Decode(line []byte) (*Record, error) {
	r := new(Record)
	err := json.Unmarshal(line, r)
	if newer := checkVersion(r.Version); newer != nil {
		return nil, newer
	}
	if err != nil || r.Version < 1 || r.Seq == 0 {
		return nil, errNotRecord
	}
	return r, nil
}

// Printable returns a line of JSON with \u escapes for the characters that a
// terminal would act on or hide, such as C1 and bidirectional controls. The
// value that the line encodes stays the same.
func Printable(line []byte) []byte {
	var out []byte
	copied := 0
	for i := 0; i < len(line); {
		if line[i]-' ' < 0x7f-' ' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(line[i:])
		if size == 1 || !Visible(r) {
			out = append(out, line[copied:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
			copied = i + size
		}
		i += size
	}
	if out == nil {
		return line
	}
	return append(out, line[copied:]...)
}

// Visible reports whether r shows as itself, and neither hides nor moves other text.
func Visible(r rune) bool {
	return unicode.IsPrint(r) && (r < utf8.RuneSelf ||
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector))
}

// sign turns a JSON object into a signed line.
func sign(key ed25519.PrivateKey, object []byte) (line, sig []byte) {
	body := object[:len(object)-1]
	sig = ed25519.Sign(key, body)
	line = append(make([]byte, 0, len(body)+sigBytes+1), body...)
	line = base64.StdEncoding.AppendEncode(append(line, sigOpen...), sig)
	return append(line, sigClose...), sig
}

// What can be wrong with a line. Each reads as a sentence once it has a subject.
var (
	errNotRecord = errors.New("is not a record")
	errUnsigned  = errors.New("has no signature")
	errForged    = errors.New("does not match its signature")
)

// Authentic returns nil if key signed the line, be it a record or a head.
func Authentic(key ed25519.PublicKey, line []byte) error {
	body, encoded, signed := cutSignature(line)
	if !signed {
		return errUnsigned
	}
	// Strict, or the spare bits of the last character could change unnoticed.
	sig, err := base64.StdEncoding.Strict().AppendDecode(nil, encoded)
	if err != nil || !ed25519.Verify(key, body, sig) {
		return errForged
	}
	return nil
}

func cutSignature(line []byte) (body, encoded []byte, found bool) {
	cut := max(0, len(line)-sigBytes)
	encoded, opens := bytes.CutPrefix(line[cut:], []byte(sigOpen))
	encoded, closes := bytes.CutSuffix(encoded, []byte(sigClose))
	return line[:cut], encoded, opens && closes && len(encoded) == sigChars
}
