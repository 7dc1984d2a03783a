package grant

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/netaddr"
	"agentctl/broker/scan"
)

// A Holder is the run that grants are for.
type Holder struct {
	Context context.Context
	Secrets *scan.Session
	// Capability is the run's. Its logins' stand-ins follow from it, so a resumed run has the same.
	Capability string
	// Record returns once a note about a credential is synced to the chain.
	Record func(host, note string) error
	// Models and Clouds are what its launch named, and CloudKeys asks its owner for a login's keys.
	Models    []config.Route
	Clouds    []api.CloudLogin
	CloudKeys func(context.Context, api.CloudLogin) (api.CloudKeys, error)
}

// A Set is one run's grants. A nil Set has none. It is safe for concurrent use.
type Set struct {
	table  *Table
	holder Holder
	task   bool
	grants []*grant

	loginMu       sync.Mutex
	loginRecorded bool
}

var sets authority.Slot[*Set]

// Of returns the grants of a run, which may be nil.
func Of(run *authority.Run) *Set {
	if run == nil {
		return nil
	}
	return *sets.Of(run)
}

// GiveTo makes s the run's grants. Call it before the run's capability is given out.
func (s *Set) GiveTo(run *authority.Run) { *sets.Of(run) = s }

// introduce tells the run's scanner which values are, and are not, secrets.
func (s *Set) introduce() *Set {
	for _, g := range s.grants {
		switch {
		case g.standIn != "":
			s.holder.Secrets.Trust("", g.standIn)
		case g.cloud != nil:
			for _, value := range []string{g.cloud.keys.KeyID, g.cloud.keys.Secret, g.cloud.keys.Token} {
				s.holder.Secrets.Trust("", value)
			}
		case len(g.secret.Hosts) == 0:
			s.holder.Secrets.Trust("", g.secret.Value)
		default:
			for _, host := range g.secret.Hosts {
				s.holder.Secrets.Trust(hostOf(host).Host, g.secret.Value)
			}
		}
		kind := "VaultSecret" // and it stays withheld from this run if it leaves the vault
		if g.kind == forModel {
			kind = "ProviderKey"
		}
		if !g.secret.Setting && g.secret.Value != "" {
			s.holder.Secrets.Withhold(kind, g.secret.Value)
		}
	}
	return s
}

// HasKey reports whether the run was launched with a key for the provider.
func (s *Set) HasKey(provider string) bool {
	return s != nil && slices.ContainsFunc(s.grants, func(g *grant) bool {
		return g.kind == forModel && g.provider == provider
	})
}

// Echoes reports whether a reply from host could hold a vault value. That goes
// for every run: one may fetch what another's request left there.
func (s *Set) Echoes(host string) bool {
	if s == nil {
		return false
	}
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	return s.table.bound[host]
}

// A Request is what the gateway knows of one request.
type Request struct {
	Target netaddr.Target
	// TLS says that the server's certificate will be verified.
	TLS bool
	// Routed says that the operator stated where the host lives.
	Routed bool
	// Provider is the model API that the host serves, if any.
	Provider string
	// OwnServer says that it is the user's or their company's, where no stranger has an account.
	OwnServer bool
	Method    string
	// Path and Query are as they will be sent, still escaped.
	Path, Query string
	Header      http.Header
	// Body is the whole body, decoded. Unread says that there is one, but it is not at hand.
	Body   []byte
	Unread bool
	// Fetches says that the request only reads.
	Fetches bool
	// Conn is the client's connection, which is only compared.
	Conn net.Conn
}

// A Use is what a run's grants mean for one request.
type Use struct {
	// Mark is action.Granted, action.OutsideGrant or empty.
	Mark action.Mark
	// OwnKey says that the request is under the run's own provider key.
	OwnKey bool
	// Foreign names the model keys in the request that are not the run's, so that
	// an approval is for them alone. It is empty if there are none.
	Foreign string
	// Keyless says that the run has no key of its own there, so the foreign one may yet be its user's.
	Keyless bool
	// Renews says that the request renews or checks a subscription's login.
	Renews bool
	// NewLogin says that it would log in, and that the user may not have meant to.
	NewLogin bool

	login   *loginUse // nil unless the request has stand-ins for a login
	onReply func([]byte) ([]byte, error)
	set     *Set
	request Request
	grants  []*grant // those whose value will be sent
}

// Examine says what the credentials in r are to run. It sends and records nothing.
func Examine(run *authority.Run, r Request) (Use, error) {
	use, err := Of(run).match(r)
	switch {
	case err != nil:
	case r.Provider != "":
		use.checkLogin(run)
		use.checkKey(run)
	case use.OwnKey: // it trades a stand-in for a token
		use.Renews = true
	default:
		use.checkLogin(run)
	}
	use.request.Body = nil // a long reply must not keep it in memory
	return use, err
}

// match finds the grants that bear on r. A stand-in on its way to another host
// is left alone: it is worth nothing. One that is presented to its own host,
// but cannot be honoured, is an error that says why.
func (s *Set) match(r Request) (Use, error) {
	use := Use{set: s, request: r}
	if s == nil {
		return use, nil
	}
	for _, g := range s.grants {
		if !g.boundTo(&r) {
			continue
		}
		presented, err := g.way().wanted(&r), g.covers(&r)
		switch {
		case err != nil && presented:
			return Use{}, err
		case err != nil:
			continue
		case presented:
			use.grants = append(use.grants, g)
		}
		// A request without the stand-in is covered too: git always sends one first.
		switch {
		case g.kind == forModel:
			use.OwnKey = use.OwnKey || presented
		case g.kind == forLogin && (!r.Fetches || overridden(r.Header)):
			if presented {
				use.Mark = action.OutsideGrant
			}
		case use.Mark == "":
			use.Mark = action.Granted
		}
	}
	return use, nil
}

// Swaps reports whether the request will carry a real value.
func (u *Use) Swaps() bool { return len(u.grants) > 0 || u.login != nil }

// Attach puts the real credentials on the request, once the quotas are
// taken and each release is synced to the chain. Call it after the request is
// allowed. bind is given the context of each grant; the request must end with it.
func (u *Use) Attach(out *Outgoing, bind func(context.Context)) error {
	r := &u.request
	out.OnReply = u.onReply
	if u.set != nil {
		out.secrets = u.set.holder.Secrets
	}
	for _, g := range u.grants {
		if err := g.take(r.Conn); err != nil {
			return err
		}
		bind(g.ctx)
		err := g.release(func() error {
			return u.set.holder.Record(r.Target.Host, fmt.Sprintf("released %s for %s %.200s", g.secret.Name, r.Method, r.Path))
		})
		if err != nil {
			return fmt.Errorf("the use of %s could not be recorded: %w", g.secret.Name, err)
		}
	}
	for _, g := range u.grants {
		if g.ctx.Err() != nil {
			return g.ended()
		}
		if err := g.way().attach(out); err != nil {
			return err
		}
	}
	if u.login != nil {
		return u.attachLogin(out)
	}
	return nil
}
