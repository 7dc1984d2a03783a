package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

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
