package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxLine is the most bytes in one record.
const MaxLine = 64 << 20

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
// an ending. Bytes that are not UTF-8 are written as U+FFFD.
func (r *Record) Seal(key ed25519.PrivateKey) ([]byte, error) {
	r.Version, r.Sig = Version, nil
	object, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	if len(object)+sigBytes > MaxLine {
		return nil, fmt.Errorf("the record is larger than the limit of %d MiB", MaxLine>>20)
	}
	line, sig := sign(key, object)
	r.Sig = sig
	return line, nil
}

// sign turns a JSON object into a signed line.
func sign(key ed25519.PrivateKey, object []byte) (line, sig []byte) {
	body := object[:len(object)-1]
	sig = ed25519.Sign(key, body)
	line = append(make([]byte, 0, len(body)+sigBytes+1), body...)
	line = base64.StdEncoding.AppendEncode(append(line, sigOpen...), sig)
	return append(line, sigClose...), sig
}

// Why a line is not authentic.
var (
	errUnsigned = errors.New("has no signature")
	errForged   = errors.New("does not match its signature")
)

// Authentic returns nil if key signed the line, be it a record or a head.
func Authentic(key ed25519.PublicKey, line []byte) error {
	if len(line) < sigBytes {
		return errUnsigned
	}
	body, tail := line[:len(line)-sigBytes], line[len(line)-sigBytes:]
	if !bytes.HasPrefix(tail, []byte(sigOpen)) || !bytes.HasSuffix(tail, []byte(sigClose)) {
		return errUnsigned
	}
	// Strict, or the spare bits of the last character could change unnoticed.
	sig, err := base64.StdEncoding.Strict().AppendDecode(nil, tail[len(sigOpen):][:sigChars])
	if err != nil || !ed25519.Verify(key, body, sig) {
		return errForged
	}
	return nil
}
