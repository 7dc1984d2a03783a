package provision

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/vault"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// HandOver writes what Create takes over from the per-user broker in dirs,
// which must not be running. It changes nothing. store may be nil.
func HandOver(w io.Writer, layout dirs.Layout, store vault.Keystore, passphrase string) error {
	carried, err := gather(layout, store, passphrase)
	if err != nil {
		return err
	}
	names, err := chainOf(layout)
	if err != nil {
		return err
	}
	if len(names)+len(carried.Secrets)+len(carried.Policy) == 0 && carried.Config == nil {
		return api.Errorf(api.Usage, "there is nothing to carry over in %s", layout.State)
	}
	archive := tar.NewWriter(w)
	add := func(name string, data []byte, err error) error {
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data))})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(layout.State, name))
		if err := add(name, data, err); err != nil {
			return err
		}
	}
	data, err := json.Marshal(carried)
	return add(manifestName, data, err) // with no trailer: the reader stops here
}

func gather(layout dirs.Layout, store vault.Keystore, passphrase string) (carried manifest, err error) {
	v := vault.New(filepath.Join(layout.State, vault.FileName), store, func(secrets []api.Secret, _ bool) {
		carried.Secrets = secrets
	})
	if v.IsSet() {
		if err = v.Present(passphrase); errors.Is(err, vault.ErrWrongPassphrase) {
			return carried, api.Errorf(api.Denied, "the user's vault has a passphrase, and this is not it")
		}
	}
	if err == nil {
		err = v.Ready()
	}
	if err != nil {
		return carried, fmt.Errorf("cannot open the user's vault: %w", err)
	}
	if carried.Policy, err = optional(layout.PolicyFile()); err != nil {
		return carried, err
	}
	text, err := optional(layout.ConfigFile())
	if err != nil || len(text) == 0 {
		return carried, err
	}
	change, err := config.Change(layout.ConfigFile(), text, "")
	carried.Config = &change
	return carried, err
}

func optional(path string) ([]byte, error) {
	data, err := userfs.Local.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// chainOf lists the chain's files, from the state directory.
func chainOf(layout dirs.Layout) (names []string, _ error) {
	for _, name := range chainFiles {
		if _, err := os.Stat(filepath.Join(layout.State, name)); !errors.Is(err, fs.ErrNotExist) {
			names = append(names, name)
		}
	}
	index, err := audit.Dir{Layout: layout}.Index()
	for _, file := range index.Files {
		names = append(names, "audit/"+file.Name)
	}
	return names, err
}

// Retire deletes the vault and the signing key that were handed over, so that
// no copy stays in an agent's reach, and the chain that went with them.
func Retire(layout dirs.Layout) error {
	names, err := chainOf(layout)
	for _, name := range append(names, vault.FileName) {
		err = errors.Join(err, os.RemoveAll(filepath.Join(layout.State, name)))
	}
	return err
}
