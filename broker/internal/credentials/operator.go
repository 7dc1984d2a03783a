package credentials

import (
	"errors"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/server"
	"agentctl/broker/internal/vault"
)

func (svc *Service) serveVault(srv *server.Server) {
	server.Handle(srv, api.ListSecrets, func(*server.Peer, api.None) ([]api.SecretInfo, error) { return svc.vault.List() })
	server.Handle(srv, api.GetVault, func(*server.Peer, api.None) (api.VaultStatus, error) {
		svc.vault.TryKeystore()
		status, err := svc.vault.Status()
		return status, explain(err)
	})
	server.Handle(srv, api.SetSecrets, func(_ *server.Peer, secrets []api.Secret) (api.Stored, error) {
		var stored api.Stored
		for _, s := range secrets {
			stored.Stored = append(stored.Stored, s.Name)
		}
		return outcome(stored, svc.vault.Set(secrets))
	})
	server.Handle(srv, api.Restore, func(_ *server.Peer, b api.Backup) (api.Stored, error) {
		restored, kept, err := svc.vault.Restore(b.Data, b.Passphrase, b.Replace)
		return outcome(api.Stored{Stored: restored, Kept: kept}, err)
	})
	server.Handle(srv, api.RemoveSecret, func(_ *server.Peer, target api.Target) (api.None, error) {
		return api.None{}, explain(svc.vault.Remove(target.ID))
	})
	server.Handle(srv, api.SetPassphrase, func(_ *server.Peer, c api.Credentials) (api.None, error) {
		return api.None{}, explain(svc.vault.SetPassphrase(c.Passphrase))
	})
	server.Handle(srv, api.BackUp, func(_ *server.Peer, c api.Credentials) ([]byte, error) {
		data, err := svc.vault.Backup(c.Passphrase)
		if err != nil {
			return nil, explain(err)
		}
		return data, svc.record("backed up the vault")
	})
	server.Handle(srv, api.Unlock, func(*server.Peer, api.None) (api.None, error) {
		if err := svc.record("asked to unlock the vault"); err != nil {
			return api.None{}, err
		}
		return api.None{}, explain(svc.vault.Unlock())
	})
	server.Handle(srv, api.Lock, func(*server.Peer, api.None) (api.None, error) {
		// At once: the vault may be busy deriving a key, or waiting for the keystore.
		svc.changed(nil, false)
		svc.vault.Lock()
		_ = svc.record("locked the vault") // a full disk must not make it look unlocked
		return api.None{}, nil
	})
}

// record puts what the operator does in the chain.
func (svc *Service) record(note string) error {
	return svc.broker.Engine.Commit(nil, audit.Record{Event: audit.EventOperator, Claim: audit.Observed, Note: note})
}

func outcome(stored api.Stored, err error) (api.Stored, error) {
	if errors.Is(err, vault.ErrNeedsPassphrase) {
		return api.Stored{NeedsPassphrase: strings.TrimPrefix(err.Error(), vault.ErrNeedsPassphrase.Error()+": ")}, nil
	}
	return stored, explain(err)
}
