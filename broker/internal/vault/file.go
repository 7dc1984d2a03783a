package vault

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"runtime/debug"
	"sync"

	"filippo.io/age"
	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/platform/durable"
)

const version = 1

// file is the vault on disk: one JSON document, replaced whole, so that no
// crash can part a key from what it encrypts. Each []byte is an age file.
//
// Version 1: the vault's key is an age identity, which opens Sealed. It is
// stored only encrypted: to the passphrase, to a second identity that the
// keystore holds as Item, or to each.
type file struct {
	Version       int    `json:"version"`
	KeyPassphrase []byte `json:"key_under_passphrase,omitzero"`
	KeyKeystore   []byte `json:"key_under_keystore,omitzero"`
	Item          string `json:"keystore_item,omitzero"`
	// Both is set when a sandbox could read the keystore. KeyPassphrase then
	// holds the key encrypted to Item, and there is no KeyKeystore.
	Both bool `json:"needs_both,omitzero"`
	// Index repeats what Sealed says about each secret, so that a locked vault
	// can be listed. A vault in which the two differ is damaged.
	Index  []api.SecretInfo `json:"index,omitzero"`
	Sealed []byte           `json:"sealed,omitzero"`
}

// contents is the plain text of file.Sealed and, without Recipient, of a backup.
type contents struct {
	Version int `json:"version"`
	// Recipient is the public half of the keystore's identity.
	Recipient string       `json:"recipient,omitzero"`
	Secrets   []api.Secret `json:"secrets"`
}

func (c *contents) index() []api.SecretInfo {
	var index []api.SecretInfo
	for _, s := range c.Secrets {
		index = append(index, s.SecretInfo)
	}
	return index
}

// read returns the vault as it is on disk now: the zero file if there is none.
func (v *Vault) read() (*file, error) {
	data, err := os.ReadFile(v.path)
	if errors.Is(err, fs.ErrNotExist) {
		return &file{}, nil
	}
	if err != nil {
		return nil, err
	}
	var f file
	err = json.Unmarshal(data, &f)
	switch {
	case f.Version > version:
		return nil, fmt.Errorf("%s is %w", v.path, ErrNewer)
	case err != nil:
		return nil, v.damaged("it is not valid JSON")
	case f.Version < 1 || len(f.Sealed) == 0 || len(f.KeyPassphrase)+len(f.KeyKeystore) == 0:
		return nil, v.damaged("a part of it is missing")
	}
	return &f, nil
}

func (f *file) exists() bool { return f.Version != 0 }

func (v *Vault) damaged(how string) error {
	return fmt.Errorf("%w: %s: %s", ErrDamaged, v.path, how)
}

func (v *Vault) unseal(f *file, key *age.HybridIdentity) (*contents, error) {
	var c contents
	plain, err := decrypt(f.Sealed, key)
	if err != nil || json.Unmarshal(plain, &c) != nil {
		return nil, v.damaged("its secrets do not decrypt")
	}
	if !reflect.DeepEqual(c.index(), f.Index) {
		return nil, v.damaged("its index does not match its secrets")
	}
	return &c, nil
}

// write seals c into f, replaces the file and leaves the vault open with key.
func (v *Vault) write(f *file, c *contents, key *age.HybridIdentity, change string) error {
	f.Version, c.Version, f.Index = version, version, c.index()
	plain, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if len(plain) > api.MaxVault {
		return fmt.Errorf("%w request: the vault's limit is %d MiB", ErrInvalid, api.MaxVault>>20)
	}
	if f.Sealed, err = encrypt(plain, key.Recipient()); err != nil {
		return err
	}
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	// A crash between these two leaves a record of a change that was not made.
	if err := v.Record(change); err != nil {
		return err
	}
	if err := durable.WriteFile(v.path, append(data, '\n'), 0o600); err != nil {
		return err
	}
	v.hold(key, c.Secrets)
	return nil
}

func encrypt(plain []byte, to age.Recipient) ([]byte, error) {
	r, err := age.EncryptReader(bytes.NewReader(plain), to)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func decrypt(sealed []byte, with age.Identity) ([]byte, error) {
	r, err := age.Decrypt(bytes.NewReader(sealed), with)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// workFactor is scrypt's log2(N): 128 MiB for each guess. Tests lower it.
var workFactor = 17

// maxWorkFactor is the age command's own, so that a backup that was encrypted
// again with it still opens.
const maxWorkFactor = 18

var deriving sync.Mutex

// derive brackets a key derivation: one runs at a time, and its memory goes
// back to the system at once.
func derive() (done func()) {
	deriving.Lock()
	return func() {
		debug.FreeOSMemory()
		deriving.Unlock()
	}
}

func encryptToPassphrase(plain []byte, passphrase string) ([]byte, error) {
	defer derive()()
	to, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	to.SetWorkFactor(workFactor)
	return encrypt(plain, to)
}

func decryptWithPassphrase(sealed []byte, passphrase string) ([]byte, error) {
	defer derive()()
	with, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, ErrWrongPassphrase
	}
	with.SetMaxWorkFactor(maxWorkFactor)
	plain, err := decrypt(sealed, with)
	if errors.Is(err, age.ErrIncorrectIdentity) {
		return nil, ErrWrongPassphrase
	}
	return plain, err
}
