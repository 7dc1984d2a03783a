// Package policyfile serves the user's policy file to the operator. The engine
// follows the file itself, so a change needs no further step to take effect.
package policyfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	"agentctl/platform/durable"
)

type service struct {
	broker *core.Broker
	mu     sync.Mutex // one change at a time
}

// Serve adds policy.get and policy.set.
func Serve(b *core.Broker, srv *server.Server) {
	s := &service{broker: b}
	server.Handle(srv, api.GetPolicy, func(*server.Peer, api.None) (api.PolicyFile, error) { return s.get() })
	server.Handle(srv, api.SetPolicy, func(_ *server.Peer, change api.PolicyChange) (api.PolicyFile, error) {
		return s.set(change)
	})
}

func (s *service) get() (file api.PolicyFile, err error) {
	file.Path = s.broker.Dirs.PolicyFile()
	if file.Text, err = userfs.Local.Read(file.Path); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return file, err
}

func (s *service) set(change api.PolicyChange) (api.PolicyFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := api.PolicyFile{Path: s.broker.Dirs.PolicyFile(), Text: change.Text}
	given, err := policy.Parse("the new policy", change.Text)
	if err != nil {
		return file, err
	}
	note := fmt.Sprintf("the policy was replaced by one of %d rules", len(given.Rules))
	if change.Add {
		old, err := s.get()
		if err != nil {
			return file, err
		}
		if file.Text, err = policy.Append(old.Path, old.Text, given.Rules); err != nil || bytes.Equal(file.Text, old.Text) {
			return file, err
		}
		note = fmt.Sprintf("the policy was given the rules %v", given.Rules)
	}
	if len(file.Text) == 0 || len(file.Text) > userfs.MaxRead {
		return file, api.Errorf(api.Usage, "a policy may be neither empty nor larger than %d MiB", userfs.MaxRead>>20).
			WithHint("to have no rules, give a file that holds {}")
	}
	// The file may be a link into the user's dotfiles, which must stay one.
	target, err := userfs.Local.Resolve(file.Path)
	if err != nil {
		return file, err
	}
	note += fmt.Sprintf("; its SHA-256 is now %x", sha256.Sum256(file.Text))
	if err := s.broker.Engine.Commit(nil,
		audit.Record{Event: audit.EventOperator, Claim: audit.Observed, Note: note}); err != nil {
		return file, err
	}
	return file, durable.WriteFile(target, file.Text, 0o600)
}
