package grant

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"agentctl/broker/harness"
	"agentctl/broker/internal/authority"
	"agentctl/broker/models"
	"agentctl/broker/netaddr"
)

// KeyHeaders and KeyParameter are where a model API takes its credential.
var KeyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}

// KeyParameter is in the query: see KeyHeaders.
const KeyParameter = "key"

// minWithheld keeps a local server's stock key, such as "ollama", from being
// redacted wherever the word occurs.
const minWithheld = 20

// A keyring holds the model credentials that a run has in its own hands.
type keyring struct {
	mu     sync.Mutex
	byHost map[string][]string
	logins map[string][]string // by provider: the tokens of a subscription, old and new
	read   []*harness.Harness  // whose stored login has been read
}

var keyrings authority.Slot[keyring]

// keyringOf is shared with the runs around this one, since it has no more than they do.
func keyringOf(run *authority.Run) *keyring { return keyrings.Of(run.Root()) }

// pin returns the keys that are the run's own at a host. With
// adopt set, those are the first that it used.
func (k *keyring) pin(provider, host string, keys []string, adopt bool) (own []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byHost == nil {
		k.byHost = map[string][]string{}
	}
	if k.byHost[host] == nil && adopt {
		k.byHost[host] = keys
	}
	k.byHost[host] = slices.Clip(k.byHost[host])
	return append(k.byHost[host], k.logins[provider]...)
}

func (k *keyring) adopt(provider string, tokens ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.add(provider, tokens)
}

func (k *keyring) add(provider string, tokens []string) {
	if k.logins == nil {
		k.logins = map[string][]string{}
	}
	k.logins[provider] = append(k.logins[provider], without(tokens, k.logins[provider])...)
}

func without(keys, known []string) []string {
	isKnown := func(key string) bool { return key == "" || slices.Contains(known, key) }
	return slices.DeleteFunc(slices.Clone(keys), isKnown)
}

// CredentialsIn returns the password and user of a Basic header, the token of
// any other scheme, or else the value itself.
func CredentialsIn(value string) []string {
	scheme, token, found := strings.Cut(value, " ")
	if !found {
		return []string{value}
	}
	token = strings.TrimSpace(token)
	plain, err := base64.StdEncoding.DecodeString(token)
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return []string{token}
	}
	user, password, _ := strings.Cut(string(plain), ":")
	return []string{password, user}
}

// presentedKeys returns every credential that the request offers a model host.
func (r *Request) presentedKeys() (keys []string) {
	signedWith := signatureIn(r.Header).keyID
	for _, name := range KeyHeaders {
		for _, value := range r.Header[name] {
			if name == "Authorization" && signedWith != "" {
				value = signedWith
			}
			keys = append(keys, CredentialsIn(value)...)
		}
	}
	netaddr.EditQuery(r.Query, func(name, value string) (string, bool) {
		if name == KeyParameter {
			keys = append(keys, value)
		}
		return value, true
	})
	slices.Sort(keys)
	return without(slices.Compact(keys), nil)
}

// checkKey notes a model request under a key that is not the run's. Otherwise a run
// could send its data to someone else's account.
func (u *Use) checkKey(run *authority.Run) {
	r, ring := &u.request, keyringOf(run)
	keys := r.presentedKeys()
	if len(keys) == 0 {
		return
	}
	u.Keyless = !u.OwnKey
	others := without(keys, run.Spec.Given)
	if u.login != nil {
		others = without(others, u.login.tokens)
	}
	for _, g := range u.set.all() {
		u.Keyless = u.Keyless && (g.kind != forModel || !g.boundTo(r))
		others = without(others, []string{g.standIn, g.secret.Value})
	}
	foreign := without(others, ring.pin(r.Provider, r.Target.Host, others, u.Keyless && r.OwnServer))
	u.markForeign(foreign)
	for _, key := range without(others, foreign) {
		if len(key) >= minWithheld {
			run.Secrets.Withhold("ProviderKey", key)
		}
	}
	if r.Provider == models.Copilot && len(foreign) == 0 && strings.HasSuffix(r.Path, "/token") {
		u.onReply = func(body []byte) ([]byte, error) { // a short-lived token, for the same account
			ring.adopt(models.Copilot, formField(body, "token"))
			return body, nil
		}
	}
}

func (s *Set) all() []*grant {
	if s == nil {
		return nil
	}
	return s.grants
}

func (u *Use) markForeign(keys []string) {
	if len(keys) > 0 {
		u.Foreign = "key " + authority.Digest(keys...)[:16]
	}
}
