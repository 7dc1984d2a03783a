package grant

import (
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/harness"
	"agentctl/broker/internal/authority"
	"agentctl/broker/rawjson"
)

// checkLogin lets a harness reach its provider, log in, and renew or check its login. Those endpoints count as the
// model host's, and what they issue for the run's own login is the run's own key. Any other's login is noted.
func (u *Use) checkLogin(run *authority.Run) {
	r := &u.request
	if !r.TLS || r.Unread || path.Clean(r.Path) != r.Path || strings.Contains(r.Path, "%") {
		return
	}
	covers := func(e harness.Endpoint) bool { return e.Covers(r.Target.Host, r.Path) }
	for _, h := range harness.All() {
		own := h.Name == run.Spec.Harness
		switch {
		case slices.ContainsFunc(h.Login.Tokens, covers) && r.Method == http.MethodPost:
			u.checkTokens(run, h)
		case slices.ContainsFunc(h.Login.Steps, covers) && own:
			u.Renews = true
			u.claim(run, h.Login.Provider, r.presentedKeys())
		case slices.ContainsFunc(h.Checks, covers) && own:
			u.Renews = r.Method == http.MethodGet && r.Query == ""
		}
	}
}

// checkTokens examines a request to an endpoint that issues tokens.
func (u *Use) checkTokens(run *authority.Run, h *harness.Harness) {
	r, keys, provider := &u.request, keyringOf(run), h.Login.Provider
	tokens := r.presentedKeys()
	switch grant := formField(r.Body, "grant_type"); {
	case len(r.Body) == 0: // it asks about the token that it bears
		u.Renews = len(tokens) > 0
	case grant == "refresh_token", grant == "urn:ietf:params:oauth:grant-type:token-exchange":
		traded := without([]string{formField(r.Body, "refresh_token"), formField(r.Body, "subject_token")}, nil)
		tokens, u.Renews = append(tokens, traded...), len(traded) > 0
	case grant == "authorization_code" && h.Name == run.Spec.Harness:
		// Once a model has spoken, the code may be for anyone's account. That is a question for the user.
		u.Renews = keys.unused() && !u.set.HasKey(provider)
		for _, field := range []string{"code", "code_verifier", "state"} {
			run.Secrets.Trust(r.Target.Host, formField(r.Body, field))
		}
	default:
		return
	}
	u.claim(run, provider, tokens)
	run.Secrets.Trust(r.Target.Host, formField(r.Body, "client_secret"))
	u.onReply = func(body []byte) ([]byte, error) {
		keys.adopt(provider, formField(body, "access_token"), formField(body, "refresh_token"), formField(body, "id_token"))
		return body, nil
	}
}

// claim lets tokens go to the request's host, and notes them if they are not of the run's own login.
func (u *Use) claim(run *authority.Run, provider string, tokens []string) {
	if !keyringOf(run).claimLogin(provider, tokens) {
		u.markForeign(tokens)
	}
	for _, token := range tokens {
		run.Secrets.Trust(u.request.Target.Host, token)
	}
}

// unused reports whether the run has presented no key to a model host.
func (k *keyring) unused() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.byHost) == 0
}

// formField reads a field of a JSON or form body. One that is given twice is not read.
func formField(body []byte, name string) string {
	var values []string
	if root, err := rawjson.Parse(body); err == nil {
		for key, value := range root.Members() {
			if strings.EqualFold(key.Text(), name) {
				values = append(values, value.Text())
			}
		}
	} else if form, err := url.ParseQuery(string(body)); err == nil {
		values = form[name]
	}
	if len(values) != 1 {
		return ""
	}
	return values[0]
}

// adoptStoredLogin makes the rest of a stored login the run's own, if key is
// part of it. It is read once, at the run's first use of the key, because the
// agent can write the file afterwards.
func adoptStoredLogin(run *authority.Run, provider, key string) {
	for _, h := range harness.All() {
		if h.Login.Provider != provider || run.Spec.Home == "" {
			continue
		}
		data, _ := run.Files.Read(filepath.Join(run.Spec.Home, h.Files.Dir, h.Login.Secrets[0].File))
		root, err := rawjson.Parse(data)
		if err != nil {
			continue
		}
		var stored []string
		for value := range root.Strings() {
			stored = append(stored, value.Text())
		}
		if slices.Contains(stored, key) {
			keyringOf(run).adopt(provider, stored...)
		}
	}
}
