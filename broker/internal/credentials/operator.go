package credentials

import (
	"errors"
	"fmt"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/server"
	"agentctl/broker/internal/vault"
)

func (k *keeper) serveVault(srv *server.Server) {
	server.Handle(srv, api.ListSecrets, func(*server.Peer, api.None) ([]api.SecretInfo, error) { return k.vault.List() })
	server.Handle(srv, api.GetVault, func(*server.Peer, api.None) (api.VaultStatus, error) {
		k.vault.TryKeystore()
		status, err := k.vault.Status()
		return status, explain(err)
	})
	server.Handle(srv, api.SetSecrets, func(_ *server.Peer, secrets []api.Secret) (api.Stored, error) {
		var stored api.Stored
		for _, s := range secrets {
			stored.Stored = append(stored.Stored, s.Name)
		}
		return k.stored(stored, k.vault.Set(secrets), "stored")
	})
	server.Handle(srv, api.Restore, func(_ *server.Peer, b api.Backup) (api.Stored, error) {
		restored, kept, err := k.vault.Restore(b.Data, b.Passphrase, b.Replace)
		return k.stored(api.Stored{Stored: restored, Kept: kept}, err, "restored")
	})
	server.Handle(srv, api.RemoveSecret, func(_ *server.Peer, target api.Target) (api.None, error) {
		return api.None{}, k.done(k.vault.Remove(target.ID), "removed the secret "+target.ID)
	})
	server.Handle(srv, api.SetPassphrase, func(_ *server.Peer, c api.Credentials) (api.None, error) {
		return api.None{}, k.done(k.vault.SetPassphrase(c.Passphrase), "set the passphrase")
	})
	server.Handle(srv, api.BackUp, func(_ *server.Peer, c api.Credentials) ([]byte, error) {
		data, err := k.vault.Backup(c.Passphrase)
		if err := k.done(err, "backed up the vault"); err != nil {
			return nil, err
		}
		return data, nil
	})
	server.Handle(srv, api.Unlock, func(*server.Peer, api.None) (api.None, error) {
		return api.None{}, k.done(k.vault.Unlock(), "unlocked the vault")
	})
	server.Handle(srv, api.Lock, func(*server.Peer, api.None) (api.None, error) {
		// At once: the vault may be busy deriving a key, or waiting for the keystore.
		k.changed(nil, false)
		k.vault.Lock()
		_ = k.done(nil, "locked the vault") // a full disk must not make it look unlocked
		return api.None{}, nil
	})
}

// done records what the operator did, unless it failed.
func (k *keeper) done(err error, note string) error {
	if err != nil {
		return explain(err)
	}
	if err := k.broker.Engine.Commit(nil, audit.Record{Event: audit.EventOperator, Claim: audit.Observed, Note: note}); err != nil {
		return fmt.Errorf("%s, but could not record that: %w", note, err)
	}
	return nil
}

func (k *keeper) stored(stored api.Stored, err error, verb string) (api.Stored, error) {
	if errors.Is(err, vault.ErrNeedsPassphrase) {
		return api.Stored{NeedsPassphrase: strings.TrimPrefix(err.Error(), vault.ErrNeedsPassphrase.Error()+": ")}, nil
	}
	return stored, k.done(err, verb+" secrets: "+strings.Join(stored.Stored, ", "))
}
