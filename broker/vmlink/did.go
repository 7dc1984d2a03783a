package vmlink

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"math/big"
	"strings"

	"agentctl/platform/durable"
)

// A did:key is this prefix, then in base 58 the key's type and the key.
const (
	didPrefix = "did:key:z"
	didLength = len(didPrefix) + 47
	base58    = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	// bigDigits are those that math/big uses for the same values.
	bigDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUV"
)

var ed25519Type = []byte{0xed, 0x01}

// DID names an Ed25519 key by its public half.
func DID(key ed25519.PrivateKey) string { return didOf(key.Public().(ed25519.PublicKey)) }

func didOf(key ed25519.PublicKey) string {
	number := new(big.Int).SetBytes(append(bytes.Clone(ed25519Type), key...))
	return didPrefix + translate(number.Text(len(base58)), bigDigits, base58)
}

// ParseDID returns the key that an Ed25519 did:key names. A key has one spelling.
func ParseDID(did string) (ed25519.PublicKey, error) {
	if digits, ok := strings.CutPrefix(did, didPrefix); ok && len(did) == didLength {
		if number, ok := new(big.Int).SetString(translate(digits, base58, bigDigits), len(base58)); ok {
			if key, ok := bytes.CutPrefix(number.Bytes(), ed25519Type); ok && len(key) == ed25519.PublicKeySize {
				return key, nil
			}
		}
	}
	return nil, fmt.Errorf("%.80q is not an Ed25519 did:key, which starts with did:key:z6Mk and has %d characters", did,
		didLength)
}

func translate(text, from, to string) string {
	return strings.Map(func(r rune) rune {
		if i := strings.IndexRune(from, r); i >= 0 {
			return rune(to[i])
		}
		return '?'
	}, text)
}

// LoadKey returns the key whose seed is in the file at path, making one if there is none.
func LoadKey(path string) (ed25519.PrivateKey, error) {
	seed, err := durable.Secret(path, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}
