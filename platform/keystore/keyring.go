//go:build !(darwin && cgo)

package keystore

import (
	"errors"
	"os"
	"runtime"

	"github.com/zalando/go-keyring"
)

// Find returns the session's keystore, or nil if it has none.
func Find() *Store {
	store := &Store{name: "Secret Service", get: keyringGet, set: keyring.Set}
	switch {
	case runtime.GOOS == "darwin":
		// go-keyring goes through /usr/bin/security, so its items trust that
		// program, and any process may run it.
		store.name, store.exposed = "Keychain", true
	case os.Getenv("DBUS_SESSION_BUS_ADDRESS") == "":
		// Without an address the library would start a bus of its own.
		return nil
	}
	return store
}

func keyringGet(service, item string) (string, error) {
	secret, err := keyring.Get(service, item)
	if errors.Is(err, keyring.ErrNotFound) {
		return "", ErrNotFound
	}
	return secret, err
}
