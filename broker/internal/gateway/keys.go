package gateway

import (
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/provider"
)

// keyHeaders and keyParameter are where a model API takes its credential.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}

const (
	keyParameter = "key"
	// minWithheld keeps a local server's stock key, such as "ollama", from being
	// redacted wherever the word occurs.
	minWithheld = 20
)

// A keyring holds the credentials that are a run's own.
type keyring struct {
	mu     sync.Mutex
	byHost map[string][]string
	logins map[provider.Vendor][]string // the tokens of a subscription, old and new
}

// keyring is shared with the runs around this one, since it has no more than they do.
func (x *exchange) keyring() *keyring { return &x.gateway.runs.Of(x.run.Root()).keys }

// pin makes keys the run's own if it has none for the host yet. It returns
// those that are not its own, and whether it pinned.
func (k *keyring) pin(vendor provider.Vendor, host string, keys []string) (foreign []string, pinned bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byHost[host] == nil {
		if k.byHost == nil {
			k.byHost = map[string][]string{}
		}
		k.byHost[host], pinned = keys, true
	}
	return without(without(keys, k.byHost[host]), k.logins[vendor]), pinned
}

// claimLogin reports whether tokens are of the run's own login. They are if it
// has used no model key yet, as when a harness starts with a stale token.
func (k *keyring) claimLogin(vendor provider.Vendor, tokens []string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.byHost) == 0 {
		k.add(vendor, tokens)
	}
	return len(without(tokens, k.logins[vendor])) == 0
}

func (k *keyring) adopt(vendor provider.Vendor, tokens ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.add(vendor, tokens)
}

func (k *keyring) add(vendor provider.Vendor, tokens []string) {
	if k.logins == nil {
		k.logins = map[provider.Vendor][]string{}
	}
	k.logins[vendor] = append(k.logins[vendor], without(tokens, k.logins[vendor])...)
}

func without(keys, known []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "" || slices.Contains(known, key) })
}

// presentedKeys returns every credential that the request offers a model host.
func (x *exchange) presentedKeys() (keys []string) {
	for _, name := range keyHeaders {
		for _, value := range x.req.Header[name] {
			keys = append(keys, credentialsIn(value)...)
		}
	}
	editQuery(x.req.URL.RawQuery, func(name, value string) (string, bool) {
		if name == keyParameter {
			keys = append(keys, value)
		}
		return value, true
	})
	slices.Sort(keys)
	return without(slices.Compact(keys), nil)
}

// checkKey marks a model request under a key that is not the run's: the one
// that it was launched with, or else the first that it used. Otherwise a run
// could send its data to someone else's account.
func (x *exchange) checkKey() error {
	if x.vendor == "" {
		return nil
	}
	keys := x.presentedKeys()
	if len(keys) == 0 || x.ownKey && len(keys) == 1 {
		return nil
	}
	foreign, pinned := keys, false
	if !x.launchedWithKey && !x.ownKey {
		foreign, pinned = x.keyring().pin(x.vendor, x.target.Host, keys)
	}
	for _, key := range keys {
		if pinned && len(key) >= minWithheld {
			x.run.Secrets.Withhold("ProviderKey", key)
			x.adoptStoredLogin(key)
		}
	}
	if len(foreign) > 0 {
		x.markForeign(foreign)
	}
	return nil
}

// markForeign names the keys in the part, so that an approval is for them alone.
func (x *exchange) markForeign(keys []string) {
	x.mark(action.ForeignKey)
	x.part.Context = "key " + authority.Digest(keys...)[:16]
}
