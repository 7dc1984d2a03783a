// Package configfile serves the user's config.json to the operator. The broker
// follows the file itself, so a change needs no further step to take effect.
package configfile

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
)

type service struct {
	broker *core.Broker
	mu     sync.Mutex // one change at a time
}

// Serve adds config.get, config.set and config.public.
func Serve(b *core.Broker, srv *server.Server) {
	s := &service{broker: b}
	server.Handle(srv, api.GetConfig, func(*server.Peer, api.None) (api.ConfigFile, error) { return s.get() })
	server.Handle(srv, api.SetConfig, func(_ *server.Peer, change api.ConfigChange) (api.ConfigFile, error) {
		return s.set(change)
	})
	server.Handle(srv, api.PublicConfig, func(*server.Peer, api.None) ([]byte, error) {
		cfg := b.Config()
		return json.Marshal(config.Config{Network: config.Network{Routes: cfg.Routes}, Redaction: cfg.Redaction})
	})
}

func (s *service) get() (file api.ConfigFile, err error) {
	file.Path = s.broker.Dirs.ConfigFile()
	if file.Fixed, err = s.fixed(); err != nil {
		return file, err
	}
	if file.Text, err = userfs.Local.Read(file.Path); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return file, err
}

func (s *service) fixed() ([]string, error) {
	keys, err := config.Keys(dirs.AdminConfig)
	delete(keys, "version")
	return slices.Sorted(maps.Keys(keys)), err
}

func (s *service) set(change api.ConfigChange) (file api.ConfigFile, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file.Path = s.broker.Dirs.ConfigFile()
	if file.Fixed, err = s.fixed(); err != nil {
		return file, err
	}
	var keys map[string]jsontext.Value
	if err := config.Decode(newName, change.Text, &keys); err != nil {
		return file, err
	}
	for _, key := range file.Fixed {
		if _, set := keys[key]; set {
			return file, api.Errorf(api.Denied, "%q is set by the administrator, in %s", key, dirs.AdminConfig).
				WithHint("nothing was changed; leave that key out")
		}
	}
	if file.Text, err = Prepare(s.broker.Dirs, change); err != nil {
		return file, err
	}
	// The file may be a link into the user's dotfiles, which must stay one.
	target, err := userfs.Local.Resolve(file.Path)
	if err != nil {
		return file, err
	}
	note := fmt.Sprintf("the configuration was replaced; its SHA-256 is now %x", sha256.Sum256(file.Text))
	if err := s.broker.Engine.Commit(nil,
		audit.Record{Event: audit.EventOperator, Claim: audit.Observed, Note: note}); err != nil {
		return file, err
	}
	return file, durable.WriteFile(target, file.Text, 0o600)
}

const newName = "the new configuration"

// Prepare checks a change, and returns the text to store. For a system broker
// it keeps the change's certificate files, and makes the text name the copies.
func Prepare(layout dirs.Layout, change api.ConfigChange) ([]byte, error) {
	if len(change.Text) == 0 || len(change.Text) > userfs.MaxRead {
		return nil, api.Errorf(api.Usage, "a configuration may be neither empty nor larger than %d MiB", userfs.MaxRead>>20).
			WithHint("to have no settings, give a file that holds {}")
	}
	cfg, err := config.Parse(newName, change.Text)
	if err != nil {
		return nil, err
	}
	named := cfg.CAFiles()
	if len(named) == 0 {
		return change.Text, nil
	}
	document, err := hujson.Parse(append(config.Text(change.Text), '\n'))
	if err != nil {
		return nil, err
	}
	for pointer, path := range named {
		kept, err := keepRoots(layout, path, change.Roots[path])
		if err != nil {
			return nil, config.Locate(newName, change.Text, config.At(pointer, err))
		}
		document.Find(pointer).Value = hujson.String(kept)
	}
	if !layout.System {
		return change.Text, nil
	}
	text := document.Pack()
	return text[:len(text)-1], nil
}

// keepRoots returns the path at which the broker will read a certificate file.
func keepRoots(layout dirs.Layout, path string, pem []byte) (_ string, err error) {
	if pem == nil && dirs.Within(layout.State, filepath.Clean(path)) {
		if pem, err = userfs.Local.Read(path); err != nil {
			return "", err
		}
	}
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return "", fmt.Errorf("%s holds no PEM certificate", path)
	}
	if !layout.System {
		return path, nil
	}
	kept := filepath.Join(layout.State, "roots", fmt.Sprintf("%x.pem", sha256.Sum256(pem)))
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	return kept, durable.WriteFile(kept, pem, 0o600)
}
