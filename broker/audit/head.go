package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// A Head states where the chain ended at some moment. Links and signatures
// cannot show that the last records are gone; a head that is kept elsewhere
// can. It is one JSON line, signed as a Record is, and starts with "v" and "head".
type Head struct {
	Version int       `json:"v"`
	Seq     uint64    `json:"head"` // the last record, or 0 before the first
	Hash    Hash      `json:"hash"` // of that record's line
	Time    time.Time `json:"time"`
	Key     string    `json:"key"`             // the signer's Fingerprint
	Closed  bool      `json:"closed,omitzero"` // the writer stopped in good order
	// Range is set in the head of an export of part of the chain.
	Range *Range `json:"range,omitzero"`

	// Line is the signed form, which is what to store or send.
	Line []byte `json:"-"`
}

// Seal sets the head's Version, Key and Line.
func (h *Head) Seal(key ed25519.PrivateKey) error {
	h.Version, h.Key = Version, Fingerprint(key.Public().(ed25519.PublicKey))
	object, err := json.Marshal(h)
	if err != nil {
		return err
	}
	h.Line, _ = sign(key, object)
	return nil
}

// ParseHead decodes a head. It does not check the signature: see Authentic.
func ParseHead(line []byte) (Head, error) {
	h := Head{Line: bytes.TrimSpace(line)}
	if json.Unmarshal(h.Line, &h) != nil || h.Version < 1 || h.Key == "" {
		return Head{}, errors.New("is not a signed head")
	}
	return h, checkVersion(h.Version)
}

// ReadHeads decodes heads, one to a line, for Options.Heads. It refuses a file
// without any, which would check nothing.
func ReadHeads(r io.Reader) ([]Head, error) {
	var heads []Head
	lines := bufio.NewScanner(r)
	for n := 1; lines.Scan(); n++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), bom))
		if len(text) == 0 {
			continue
		}
		head, err := ParseHead(bytes.Clone(text))
		if err != nil {
			return nil, fmt.Errorf("line %d %w", n, cmp.Or(checkText(text), err))
		}
		heads = append(heads, head)
	}
	if len(heads) == 0 && lines.Err() == nil {
		return nil, errors.New("holds no signed head")
	}
	return heads, lines.Err()
}

func checkText(line []byte) error {
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return errors.New("is not UTF-8 text")
	}
	return nil
}

// ErrNewer means that a later release wrote a record or a head.
var ErrNewer = errors.New("is in a newer format than this release reads")

func checkVersion(v int) error {
	if v > Version {
		return fmt.Errorf("%w (version %d)", ErrNewer, v)
	}
	return nil
}

// Fingerprint is a short name for a key: the first 16 bytes of its SHA-256.
func Fingerprint(key ed25519.PublicKey) string { return Sum(key).String()[:32] }

// EncodeKey returns a key file: PEM, as OpenSSL reads it.
func EncodeKey(key ed25519.PublicKey) []byte {
	der, _ := x509.MarshalPKIXPublicKey(key) // fails only for a type that it does not know
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
}

// ParseKey reads a key file.
func ParseKey(data []byte) (ed25519.PublicKey, error) {
	if block, _ := pem.Decode(bytes.TrimSpace(bytes.TrimPrefix(data, bom))); block != nil {
		key, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := key.(ed25519.PublicKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("is not an Ed25519 public key in PEM form, saved as UTF-8")
}
