//go:build darwin && cgo

package keystore

import "github.com/keybase/go-keychain"

// Find returns the login Keychain. Its items open without a dialog only for the
// program that made them.
func Find() *Store {
	return &Store{name: "Keychain", get: keychainGet, set: keychainSet}
}

func keychainGet(service, item string) (string, error) {
	secret, err := keychain.GetGenericPassword(service, item, "", "")
	if err == nil && secret == nil {
		return "", ErrNotFound
	}
	return string(secret), err
}

func keychainSet(service, item, secret string) error {
	entry := keychain.NewGenericPassword(service, item, "agentctl vault key", []byte(secret), "")
	entry.SetSynchronizable(keychain.SynchronizableNo)
	entry.SetAccessible(keychain.AccessibleWhenUnlockedThisDeviceOnly)
	return keychain.AddItem(entry)
}
