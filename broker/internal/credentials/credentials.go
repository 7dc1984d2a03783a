// Package credentials joins the vault, grants and tasks to a broker: it serves
// their methods, and gives each new run its stand-ins.
package credentials

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/grant"
	"agentctl/broker/internal/server"
	"agentctl/broker/internal/task"
	"agentctl/broker/internal/vault"
	"agentctl/platform/durable"
	"agentctl/platform/keystore"
)

// A Service holds one broker's vault, grants and tasks.
type Service struct {
	broker *core.Broker
	vault  explained
	grants *grant.Table
	tasks  *task.Service
	// redacted names the values in broker.Values. The vault serialises its use.
	redacted []string
}

// Open loads the credentials of a broker.
func Open(b *core.Broker) (*Service, error) {
	key, err := durable.Secret(filepath.Join(b.Dirs.State, "stand-in.key"), 32)
	if err != nil {
		return nil, err
	}
	var store vault.Keystore
	if found := keystore.Find(); found != nil && !b.Dirs.System { // a service account has no login session
		store = found
	}
	svc := &Service{broker: b, grants: grant.NewTable(key)}
	svc.vault = explained{vault.New(filepath.Join(b.Dirs.State, vault.FileName), store, svc.changed)}
	svc.vault.Record = svc.record
	svc.tasks = &task.Service{Broker: b, Vault: svc.vault, Grants: svc.grants}
	return svc, nil
}

// Serve adds the methods of the vault and of tasks.
func (svc *Service) Serve(srv *server.Server) {
	svc.serveVault(srv)
	svc.serveTasks(srv)
}

// Passphrase is the operator's, which the vault owns.
func (svc *Service) Passphrase() server.Passphrase { return svc.vault }

// TaskParent names the run that requested the task with this ticket, if any did.
func (svc *Service) TaskParent(ticket string) (*authority.Run, error) {
	return svc.tasks.Parent(ticket)
}

// Revoke ends the task with the ID.
func (svc *Service) Revoke(id string) string {
	if svc.tasks.Revoke(id) {
		return "task"
	}
	return ""
}

// changed follows the vault. Locking it ends what could release a value, but
// not the redaction of values that were already read.
func (svc *Service) changed(secrets []api.Secret, open bool) {
	if !open {
		svc.tasks.EndAll(grant.ErrLocked)
		svc.grants.Sync(nil, false)
		return
	}
	before := svc.redacted
	svc.redacted = nil
	for _, s := range secrets {
		if !s.Setting {
			svc.broker.Values.Set(s.Name, s.Value)
			svc.redacted = append(svc.redacted, s.Name)
		}
	}
	svc.grants.Sync(secrets, true)
	for _, name := range before {
		if !slices.Contains(svc.redacted, name) {
			svc.broker.Values.Remove(name)
		}
	}
}

// RunStarted gives a run its stand-ins.
func (svc *Service) RunStarted(run *authority.Run, info *api.RunInfo) (err error) {
	holder := grant.Holder{Context: run.Context(), Secrets: run.Secrets, Record: func(host, note string) error {
		return svc.broker.Engine.Commit(run, audit.Record{
			Event: audit.EventCredential, Claim: audit.Evaluated, Host: host, Note: note,
		})
	}}
	holder.Capability, holder.Models, holder.Clouds = run.Capability, run.Models, run.Spec.Clouds
	holder.CloudKeys = func(ctx context.Context, login api.CloudLogin) (api.CloudKeys, error) {
		return api.GetCloudKeys.Call(ctx, run.Owner, login)
	}
	var set *grant.Set
	if run.Spec.Task != "" {
		if set, err = svc.tasks.Grant(run, holder); err != nil {
			return err
		}
	} else {
		svc.vault.TryKeystore()
		set = svc.grants.ForRun(holder, run.Spec.Keys, grant.Of(run.Parent))
		if run.Parent == nil && svc.vault.locksLogins() {
			info.Warnings = append(info.Warnings,
				"the vault is locked, so this run has none of your logins; for the next, run: agentctl unlock")
		}
	}
	set.GiveTo(run)
	maps.Copy(info.Env, set.Env(run.Confined))
	return nil
}

func (svc *Service) serveTasks(srv *server.Server) {
	server.Handle(srv, api.RequestTask, func(p *server.Peer, spec api.TaskSpec) (api.Target, error) {
		id, err := svc.tasks.Request(task.Requester{
			Context: p.Context(), Conn: p.Conn, PID: p.Cred.PID, Run: srv.Within(p),
		}, spec)
		return api.Target{ID: id}, err
	})
	server.Handle(srv, api.ExecuteTask, func(p *server.Peer, target api.Target) (api.TaskExit, error) {
		return svc.tasks.Execute(p.Conn, target.ID, p.Files)
	})
	server.Handle(srv, api.SignalTask, func(p *server.Peer, signal api.TaskSignal) (api.None, error) {
		return api.None{}, svc.tasks.Signal(p.Conn, signal)
	})
	server.Handle(srv, api.FinishTask, func(p *server.Peer, target api.Target) (api.None, error) {
		return api.None{}, svc.tasks.Finish(p.Conn, target.ID)
	})
}

// explained is the vault as other packages call it: its errors have their codes
// and next steps.
type explained struct{ *vault.Vault }

func (v explained) Present(passphrase string) error { return explain(v.Vault.Present(passphrase)) }

func (v explained) Ready() error { return explain(v.Vault.Ready()) }

func (v explained) List() ([]api.SecretInfo, error) {
	index, err := v.Vault.List()
	return index, explain(err)
}

// locksLogins reports whether there are logins that a run cannot have.
func (v explained) locksLogins() bool {
	if v.IsOpen() {
		return false
	}
	index, _ := v.List()
	return slices.ContainsFunc(index, func(s api.SecretInfo) bool { return s.Login != "" })
}

func explain(err error) error {
	switch {
	case errors.Is(err, vault.ErrWrongPassphrase):
		return api.Errorf(api.Denied, "%w", err).WithHint("nothing was changed; try again")
	case errors.Is(err, keystore.ErrUnavailable):
		return api.Errorf(api.Failed, "%w", err).WithHint("unlock your keyring, then run: agentctl unlock")
	case errors.Is(err, vault.ErrLocked):
		return api.Errorf(api.Denied, "%w", err).WithHint("open it, in your own terminal, with: agentctl unlock")
	case errors.Is(err, vault.ErrDamaged):
		return api.Errorf(api.Failed, "%w", err).
			WithHint("the file was left as it is; move it aside, then run: agentctl secret restore BACKUP")
	case errors.Is(err, vault.ErrNewer):
		return api.Errorf(api.Incompatible, "%w", err).WithHint("upgrade agentctl")
	case errors.Is(err, vault.ErrNoSecret):
		return api.Errorf(api.Usage, "%w", err).WithHint("see what it has with: agentctl secret list")
	case errors.Is(err, vault.ErrInvalid):
		return api.Errorf(api.Usage, "%w", err)
	}
	return err
}
