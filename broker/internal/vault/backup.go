package vault

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// Backup returns all the secrets as an age file under the vault's passphrase.
// Any other passphrase is refused: a backup under one of the caller's choosing
// would be a way to read the values back.
func (v *Vault) Backup(passphrase string) ([]byte, error) {
	if !v.IsSet() {
		return nil, fmt.Errorf("%w: a backup is encrypted to it", ErrNeedsPassphrase)
	}
	if err := v.Present(passphrase); err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	_, c, err := v.load()
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(contents{Version: version, Secrets: c.Secrets})
	if err != nil {
		return nil, err
	}
	return encryptToPassphrase(plain, passphrase)
}

// Restore adds a backup's secrets, and names them. A secret that the vault
// already has may be newer than the backup, so it is kept unless replace is set.
func (v *Vault) Restore(backup []byte, passphrase string, replace bool) (restored, kept []string, err error) {
	plain, err := decryptWithPassphrase(backup, passphrase)
	if errors.Is(err, ErrWrongPassphrase) {
		return nil, nil, fmt.Errorf("%w for this backup", err)
	}
	var c contents
	if err == nil {
		err = json.Unmarshal(plain, &c)
	}
	switch {
	case c.Version > version:
		return nil, nil, fmt.Errorf("the backup is %w", ErrNewer)
	case err != nil || c.Version < 1:
		return nil, nil, fmt.Errorf("%w backup: the file is damaged, or is not a backup", ErrInvalid)
	}
	index, err := v.List()
	if err != nil {
		return nil, nil, err
	}
	present := make(map[string]bool)
	for _, s := range index {
		present[s.Name] = !replace
	}
	add := c.Secrets[:0]
	for _, s := range c.Secrets {
		if present[s.Name] {
			kept = append(kept, s.Name)
		} else {
			add, restored = append(add, s), append(restored, s.Name)
		}
	}
	return restored, kept, v.Set(add)
}
