// Package vault keeps credentials encrypted on disk, and owns the operator's
// passphrase. Values leave it only for the broker's own use.
package vault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"filippo.io/age"

	"agentctl/broker/api"
)

// The failures that a caller can offer a next step for.
var (
	ErrLocked          = errors.New("the vault is locked")
	ErrWrongPassphrase = errors.New("wrong passphrase")
	ErrNeedsPassphrase = errors.New("the vault needs a passphrase")
	ErrDamaged         = errors.New("the vault is damaged")
	ErrNewer           = errors.New("from a newer version of agentctl")
	ErrNoSecret        = errors.New("the vault has no secret")
	ErrInvalid         = errors.New("invalid")
)

// FileName is the vault's file, in the broker's state directory.
const FileName = "vault.json"

// A Keystore is a *keystore.Store.
type Keystore interface {
	Name() string
	Exposed() bool
	Get(item string) (string, error)
	Set(item, secret string) error
}

// A Vault is one vault file. It is safe for concurrent use. A call that fails
// leaves the file as it was.
type Vault struct {
	// Record is called before the file is changed. Its error leaves the file as it was.
	Record func(change string) error

	path    string
	store   Keystore
	changed func(secrets []api.Secret, open bool)
	open    atomic.Bool
	tried   sync.Once

	mu     sync.Mutex
	key    *age.HybridIdentity
	known  verifier
	manual bool // Lock was called, so the keystore alone no longer opens the vault
}

// New returns the vault at path, locked. store may be nil. changed is called,
// in order, whenever the vault opens or locks, or its secrets change.
func New(path string, store Keystore, changed func(secrets []api.Secret, open bool)) *Vault {
	return &Vault{path: path, store: store, changed: changed, Record: func(string) error { return nil }}
}

// TryKeystore opens the vault from the keystore, if that is enough. It tries
// once in the vault's life, so a keystore that does not answer delays only the
// first callers, and it leaves the error to whoever needs a secret.
func (v *Vault) TryKeystore() {
	v.tried.Do(func() { _ = v.Ready() })
}

// IsOpen reports whether the vault is unlocked. It never waits.
func (v *Vault) IsOpen() bool { return v.open.Load() }

// Ready opens the vault if the keystore is enough, and checks that it is whole.
func (v *Vault) Ready() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, _, err := v.load()
	return err
}

// List describes the secrets, sorted by name. It works on a locked vault.
func (v *Vault) List() ([]api.SecretInfo, error) {
	f, err := v.read()
	if err != nil {
		return nil, err
	}
	return f.Index, nil
}

// Status says how the vault is protected, and whether it is open.
func (v *Vault) Status() (api.VaultStatus, error) {
	f, err := v.read()
	if err != nil {
		return api.VaultStatus{}, err
	}
	status := api.VaultStatus{Passphrase: f.KeyPassphrase != nil}
	status.Unlocked = v.IsOpen()
	if f.Item != "" && v.store != nil {
		status.Keystore = v.store.Name()
	}
	return status, nil
}

// Set stores all of the secrets or none, replacing any of the same name.
func (v *Vault) Set(secrets []api.Secret) error {
	secrets, err := normalise(secrets)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	f, c, err := v.load()
	if err != nil {
		return err
	}
	first := len(c.Secrets) == 0
	var names []string
	for _, s := range secrets {
		names = append(names, s.Name)
		if i, found := find(c.Secrets, s.Name); found {
			c.Secrets[i] = s
		} else {
			c.Secrets = slices.Insert(c.Secrets, i, s)
		}
	}
	if len(c.Secrets) > api.MaxSecrets {
		return errTooMany
	}
	key := v.key
	switch {
	case !f.exists():
		if key, err = age.GenerateHybridIdentity(); err != nil {
			return err
		}
		if err := v.addKeystore(f, c, key); err != nil {
			return fmt.Errorf("%w: %w", ErrNeedsPassphrase, err)
		}
	case first && f.Item == "":
		_ = v.addKeystore(f, c, key) // the passphrase is enough without it
	}
	return v.write(f, c, key, "stored secrets: "+strings.Join(names, ", "))
}

// Remove deletes a secret.
func (v *Vault) Remove(name string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	f, c, err := v.load()
	if err != nil {
		return err
	}
	i, found := find(c.Secrets, name)
	if !found {
		return fmt.Errorf("%w named %.128q", ErrNoSecret, name)
	}
	c.Secrets = slices.Delete(c.Secrets, i, i+1)
	return v.write(f, c, v.key, "removed the secret "+name)
}

// Lock forgets the key and the secrets, until Unlock or Present.
func (v *Vault) Lock() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.key, v.known, v.manual = nil, verifier{}, true
	v.open.Store(false)
	v.changed(nil, false)
}

// Unlock opens the vault with the key that Present left, or else the keystore's.
func (v *Vault) Unlock() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.manual = false
	_, _, err := v.load()
	return err
}

// load reads and decrypts the file. Going to the disk each time means that a
// file that was damaged meanwhile is reported, and never written over.
func (v *Vault) load() (*file, *contents, error) {
	f, err := v.read()
	if err != nil || !f.exists() {
		return f, &contents{}, err
	}
	key := v.key
	if key == nil {
		if v.manual || f.KeyKeystore == nil {
			return nil, nil, ErrLocked
		}
		if key, err = v.keyFromKeystore(f, f.KeyKeystore); err != nil {
			return nil, nil, err
		}
	}
	c, err := v.unseal(f, key)
	if err != nil {
		return nil, nil, err
	}
	if !v.IsOpen() {
		v.hold(key, c.Secrets)
	}
	return f, c, nil
}

func (v *Vault) hold(key *age.HybridIdentity, secrets []api.Secret) {
	v.key, v.manual = key, false
	v.open.Store(true)
	v.changed(slices.Clone(secrets), true)
}

func find(secrets []api.Secret, name string) (int, bool) {
	return slices.BinarySearchFunc(secrets, name, func(s api.Secret, name string) int {
		return strings.Compare(s.Name, name)
	})
}
