package grant

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/models"
)

// The limits of a task's grant, where its secret sets none.
const (
	DefaultLifetime    = time.Hour
	DefaultRequests    = 10_000
	DefaultConnections = 1_000
)

const standInPrefix = api.StandInPrefix

// ErrLocked is why every grant of a vault secret ends when the vault locks.
var ErrLocked = errors.New("the vault was locked")

// WithDefaults returns scope with the default for each limit that it leaves open.
func WithDefaults(scope api.SecretScope) api.SecretScope {
	scope.LifetimeSecs = cmp.Or(scope.LifetimeSecs, int64(DefaultLifetime/time.Second))
	scope.Requests = cmp.Or(scope.Requests, DefaultRequests)
	scope.Connections = cmp.Or(scope.Connections, DefaultConnections)
	return scope
}

// A Table issues grants, and ends those whose secret has left the vault. It is
// safe for concurrent use.
type Table struct {
	key      []byte
	renewing chan struct{} // full while a run renews a login

	mu    sync.RWMutex
	held  []api.Secret
	live  map[*grant]api.Secret // each with the secret as the vault has it
	bound map[string]bool       // the hosts that have been able to learn a value
}

// NewTable returns a table for a locked vault. key makes a provider key's
// stand-in the same in every run, since harnesses ask about a key that is new.
func NewTable(key []byte) *Table {
	return &Table{key: key, renewing: make(chan struct{}, 1), live: map[*grant]api.Secret{}, bound: map[string]bool{}}
}

// Sync takes the vault's present state. When it returns, no grant of a secret
// that was changed, removed or locked away can be used.
func (t *Table) Sync(secrets []api.Secret, open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = secrets
	for _, s := range secrets {
		for _, host := range s.Hosts {
			t.bound[hostOf(host).Host] = true
		}
	}
	for g, was := range t.live {
		if !open {
			g.end(ErrLocked)
		} else if !slices.ContainsFunc(secrets, func(s api.Secret) bool { return reflect.DeepEqual(s, was) }) {
			g.end(fmt.Errorf("the secret %s was changed or removed", was.Name))
		}
	}
}

// ForRun returns the grants of an ordinary run: its provider keys, and the
// standing logins. A nested run has its parent's grants in place of the logins.
func (t *Table) ForRun(h Holder, keys []api.ProviderKey, parent *Set) *Set {
	set := &Set{table: t, holder: h}
	if parent != nil {
		set.grants = slices.Clone(parent.grants)
	} else {
		t.mu.Lock()
		for _, s := range t.held {
			if s.Login != "" {
				g := t.issue(h.Context, forLogin, s, s.SecretScope)
				g.standIn = t.standInFor(h.Capability + "\x00" + s.Name)
				set.grants = append(set.grants, g)
			}
		}
		t.mu.Unlock()
	}
	for _, key := range keys {
		inherited := slices.ContainsFunc(set.grants, func(g *grant) bool { return g.standIn == key.Value })
		if key.Value == "" || inherited {
			continue
		}
		set.grants = append(set.grants, t.modelGrant(h, key))
	}
	for _, login := range h.Clouds {
		set.grants = append(set.grants, t.cloudGrant(h, login))
	}
	return set.introduce()
}

// standInFor returns the same stand-in for the same text, in every broker of this user's.
func (t *Table) standInFor(text string) string {
	mac := hmac.New(sha256.New, t.key)
	mac.Write([]byte(text))
	return standIn(mac.Sum(nil))
}

// modelGrant sends a key to its provider's hosts, and to those that the launch named for it.
func (t *Table) modelGrant(h Holder, key api.ProviderKey) *grant {
	g := &grant{kind: forModel, provider: key.Provider, standIn: t.standInFor(key.Value)}
	g.standIn = models.Named(key.Provider).KeyStart + g.standIn
	g.secret.Name, g.secret.Value = key.Variable, key.Value
	g.ctx, g.end = context.WithCancelCause(h.Context)
	for _, route := range h.Models {
		if string(route.Provider) == key.Provider {
			g.hosts = append(g.hosts, route.Host.Target)
		}
	}
	return g
}

// Terms are one secret of a task, as a person approved it.
type Terms struct {
	// Secret is what the vault said of the secret then.
	Secret api.SecretInfo
	// Scope is the secret's own, with the limits that the task was given.
	Scope api.SecretScope
}

// ForTask returns the grants of an approved task, once their release is in the
// chain. It calls ended when any of them ends. Keys are those of a harness that is the task.
func (t *Table) ForTask(
	h Holder, terms []Terms, keys []api.ProviderKey, direct bool, ended func(cause error),
) (*Set, error) {
	set := &Set{table: t, holder: h, task: true}
	for _, term := range terms {
		g, err := t.issueForTask(h.Context, term)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(g.ctx, func() { ended(context.Cause(g.ctx)) })
		if g.secret.Cloud != nil {
			g.cloud = storedLogin(h, &g.secret)
			if _, err := g.cloud.current(h.Context); err != nil { // so that a lapsed login is named before the task starts
				return nil, err
			}
		}
		note := "granted " + g.secret.Name + " through the gateway"
		if direct {
			g.standIn, note = "", "released "+g.secret.Name+" into the task's environment"
		}
		if err := h.Record("", note); err != nil {
			return nil, err
		}
		set.grants = append(set.grants, g)
	}
	for _, key := range keys {
		if !slices.ContainsFunc(terms, func(term Terms) bool { return term.Secret.Name == key.Variable }) {
			set.grants = append(set.grants, t.modelGrant(h, key))
		}
	}
	// A lock may have come while the records were being synced.
	for _, g := range set.grants {
		if g.ctx.Err() != nil {
			return nil, g.ended()
		}
	}
	return set.introduce(), nil
}

func (t *Table) issueForTask(ctx context.Context, term Terms) (*grant, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.held {
		if reflect.DeepEqual(s.SecretInfo, term.Secret) {
			return t.issue(ctx, forTask, s, term.Scope), nil
		}
	}
	return nil, fmt.Errorf("the secret %s was changed or locked away after the task was approved", term.Secret.Name)
}

// issue makes a grant of a vault secret. t.mu is held.
func (t *Table) issue(ctx context.Context, k kind, s api.Secret, scope api.SecretScope) *grant {
	g := &grant{kind: k, secret: s, standIn: randomStandIn(), connections: map[net.Conn]bool{}}
	g.secret.SecretScope = scope
	g.ctx, g.end = context.WithCancelCause(ctx)
	var expiry *time.Timer
	if lifetime := time.Duration(scope.LifetimeSecs) * time.Second; lifetime > 0 {
		expiry = time.AfterFunc(lifetime, func() { g.end(fmt.Errorf("%s expired after %v", s.Name, lifetime)) })
	}
	t.live[g] = s
	context.AfterFunc(g.ctx, func() {
		if expiry != nil {
			expiry.Stop()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.live, g)
	})
	return g
}

// IsStandIn reports whether value has the form of a stand-in.
func IsStandIn(value string) bool { return strings.Contains(value, standInPrefix) }

func standIn(entropy []byte) string { return standInPrefix + hex.EncodeToString(entropy[:16]) }

func randomStandIn() string {
	random := make([]byte, 16)
	rand.Read(random)
	return standIn(random)
}
