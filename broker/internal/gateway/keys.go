package gateway

import (
	"slices"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
)

// keyHeaders and keyParameter are where a model API takes its credential.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}

const (
	keyParameter = "key"
	// minWithheld keeps a local server's stock key, such as "ollama", from being
	// redacted wherever the word occurs.
	minWithheld = 20
)

// A keyring holds the credentials that are a run's own, by model host.
type keyring struct {
	mu     sync.Mutex
	byHost map[string][]string
}

// pin makes keys the run's own if it has none for the host yet. It returns
// those that are not its own, and whether it pinned.
func (k *keyring) pin(host string, keys []string) (foreign []string, pinned bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byHost[host] == nil {
		if k.byHost == nil {
			k.byHost = map[string][]string{}
		}
		k.byHost[host], pinned = slices.Clone(keys), true
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(k.byHost[host], key) }), pinned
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
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "" })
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
		// A nested run has no more than its parent, so they share one ring.
		foreign, pinned = x.gateway.runs.Of(x.run.Root()).keys.pin(x.target.Host, keys)
	}
	for _, key := range keys {
		if pinned && len(key) >= minWithheld {
			x.run.Secrets.Withhold("ProviderKey", key)
		}
	}
	if len(foreign) > 0 {
		x.mark(action.ForeignKey)
		x.part.Context = "key " + authority.Digest(foreign...)[:16] // so that an approval is for this key alone
	}
	return nil
}
