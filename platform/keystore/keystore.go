// Package keystore keeps small secrets in the operating system's own store:
// the macOS Keychain, or the Secret Service on Linux.
package keystore

import (
	"errors"
	"fmt"
	"time"
)

// service groups this program's items in the store.
const service = "agentctl"

// Timeout bounds each call. A locked store may put up a dialog that nobody is
// there to answer.
const Timeout = 20 * time.Second

// ErrNotFound reports that the store answered, and has no such item.
var ErrNotFound = errors.New("no such item")

// ErrUnavailable reports that the store did not answer.
var ErrUnavailable = errors.New("locked or unavailable")

// A Store is the keystore of the current login session.
type Store struct {
	name    string
	exposed bool
	get     func(service, item string) (string, error)
	set     func(service, item, secret string) error
}

// Name is what the store's users call it.
func (s *Store) Name() string { return s.name }

// Exposed reports whether a process inside a sandbox could read an item. Such
// an item must never be enough to open anything.
func (s *Store) Exposed() bool { return s.exposed }

// Get returns the secret stored as item.
func (s *Store) Get(item string) (string, error) {
	return s.call(func() (string, error) { return s.get(service, item) })
}

// Set stores a secret as a new item.
func (s *Store) Set(item, secret string) error {
	_, err := s.call(func() (string, error) { return "", s.set(service, item, secret) })
	return err
}

func (s *Store) call(f func() (string, error)) (string, error) {
	type answer struct {
		secret string
		err    error
	}
	done := make(chan answer, 1)
	go func() {
		secret, err := f()
		done <- answer{secret, err}
	}()
	var a answer
	select {
	case a = <-done:
	case <-time.After(Timeout):
		a.err = fmt.Errorf("no answer in %v", Timeout)
	}
	switch {
	case errors.Is(a.err, ErrNotFound):
		return "", fmt.Errorf("the %s has %w", s.name, a.err)
	case a.err != nil:
		return "", fmt.Errorf("the %s is %w: %w", s.name, ErrUnavailable, a.err)
	}
	return a.secret, nil
}
