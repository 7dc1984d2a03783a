package vault

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"filippo.io/age"
)

// IsSet reports whether there is a passphrase. A vault that cannot be read
// counts as having one, so that damage never opens the operator's socket.
func (v *Vault) IsSet() bool {
	f, err := v.read()
	return err != nil || f.KeyPassphrase != nil
}

// Present checks the passphrase and unlocks the vault. If only the secrets are
// damaged it still succeeds: approvals go on, and using a secret reports it.
func (v *Vault) Present(passphrase string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	f, err := v.read()
	if err != nil {
		return err
	}
	if f.KeyPassphrase == nil {
		return errors.New("no passphrase is set")
	}
	if v.known.matches(f.KeyPassphrase, passphrase) {
		return nil
	}
	plain, err := decryptWithPassphrase(f.KeyPassphrase, passphrase)
	switch {
	case errors.Is(err, ErrWrongPassphrase):
		return err
	case err != nil:
		return v.damaged("its key does not decrypt")
	}
	var key *age.HybridIdentity
	if f.Both {
		key, err = v.keyFromKeystore(f, plain)
	} else {
		key, err = v.parseKey(plain)
	}
	if err != nil {
		return err
	}
	v.key, v.known = key, newVerifier(f.KeyPassphrase, passphrase)
	v.open.Store(false) // the file may be another than the one that was open
	_, _, _ = v.load()
	return nil
}

// SetPassphrase sets the first passphrase, or changes that of an open vault.
// The key changes with it, so the old passphrase and an old copy of the file
// open nothing that is stored later.
func (v *Vault) SetPassphrase(passphrase string) error {
	if strings.TrimSpace(passphrase) == "" {
		return fmt.Errorf("%w passphrase: it is empty", ErrInvalid)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	f, c, err := v.load()
	if err != nil {
		return err
	}
	key, err := age.GenerateHybridIdentity()
	if err != nil {
		return err
	}
	if !f.exists() && v.store != nil && v.store.Exposed() {
		f.Both = v.newItem(f, c) == nil // the passphrase is enough without it
	}
	plain := []byte(key.String())
	switch {
	case f.Both:
		plain, err = encryptToKeystore(c, key)
	case f.Item != "":
		f.KeyKeystore, err = encryptToKeystore(c, key)
	}
	if err != nil {
		return err
	}
	if f.KeyPassphrase, err = encryptToPassphrase(plain, passphrase); err != nil {
		return err
	}
	if err := v.write(f, c, key, "set the passphrase"); err != nil {
		return err
	}
	v.known = newVerifier(f.KeyPassphrase, passphrase)
	return nil
}

// addKeystore lets the keystore alone open the vault, if it is fit to.
func (v *Vault) addKeystore(f *file, c *contents, key *age.HybridIdentity) (err error) {
	switch {
	case v.store == nil:
		return errors.New("this login has no keystore")
	case v.store.Exposed():
		return fmt.Errorf("a sandbox could read this build's %s items", v.store.Name())
	}
	if err := v.newItem(f, c); err != nil {
		return err
	}
	f.KeyKeystore, err = encryptToKeystore(c, key)
	return err
}

// newItem puts a new identity in the keystore. A crash before the file names it
// leaves an item that opens nothing.
func (v *Vault) newItem(f *file, c *contents) error {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		return err
	}
	item := "vault-" + rand.Text()
	if err := v.store.Set(item, identity.String()); err != nil {
		return err
	}
	f.Item, c.Recipient = item, identity.Recipient().String()
	return nil
}

func encryptToKeystore(c *contents, key *age.HybridIdentity) ([]byte, error) {
	to, err := age.ParseHybridRecipient(c.Recipient)
	if err != nil {
		return nil, err
	}
	return encrypt([]byte(key.String()), to)
}

func (v *Vault) keyFromKeystore(f *file, sealed []byte) (*age.HybridIdentity, error) {
	if v.store == nil {
		return nil, fmt.Errorf("%w: its key is in a keystore, and the broker's session has none", ErrLocked)
	}
	item, err := v.store.Get(f.Item)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLocked, err)
	}
	identity, err := age.ParseHybridIdentity(item)
	if err != nil {
		return nil, fmt.Errorf("%w: the %s item %s is not a key", ErrLocked, v.store.Name(), f.Item)
	}
	plain, err := decrypt(sealed, identity)
	if err != nil {
		return nil, v.damaged("its key does not decrypt")
	}
	return v.parseKey(plain)
}

func (v *Vault) parseKey(plain []byte) (*age.HybridIdentity, error) {
	key, err := age.ParseHybridIdentity(string(plain))
	if err != nil {
		return nil, v.damaged("its key is malformed")
	}
	return key, nil
}

// A verifier recognises the passphrase that opened a sealed key, which spares
// each later operator command the key derivation. It lives in memory only, and
// no longer than the key itself.
type verifier struct{ sealed, salt, sum []byte }

func newVerifier(sealed []byte, passphrase string) verifier {
	k := verifier{sealed: sealed, salt: []byte(rand.Text())}
	k.sum = k.hash(passphrase)
	return k
}

func (k verifier) matches(sealed []byte, passphrase string) bool {
	return bytes.Equal(k.sealed, sealed) && hmac.Equal(k.sum, k.hash(passphrase))
}

func (k verifier) hash(passphrase string) []byte {
	mac := hmac.New(sha256.New, k.salt)
	mac.Write([]byte(passphrase))
	return mac.Sum(nil)
}
