package grant

import (
	"maps"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/internal/authority"
	"agentctl/broker/rawjson"
)

// The OAuth grants that harnesses use.
const (
	newLoginGrant = "authorization_code"
	renewalGrant  = "refresh_token"
	exchangeGrant = "urn:ietf:params:oauth:grant-type:token-exchange" // of an identity, for an API key
)

// tradedFields are where a request to a token endpoint has the token that it trades.
var tradedFields = []string{"refresh_token", "subject_token"}

// A loginUse is a request that bears a harness's login, or asks for one.
type loginUse struct {
	harness *harness.Harness
	// keeper is the run whose owner keeps the login. It is nil if the run has the real one.
	keeper *authority.Run
	// tokens are those in the request, and grant what it asks of an endpoint that issues others.
	tokens []string
	grant  string
	issues bool
}

// checkLogin lets a harness reach its provider, log in, and renew or check its login. Those endpoints count as the
// model host's, and what they issue for the run's own login is the run's own.
func (u *Use) checkLogin(run *authority.Run) {
	r := &u.request
	plain := r.TLS && !r.Unread && path.Clean(r.Path) == r.Path && !strings.Contains(r.Path, "%")
	covers := func(e harness.Endpoint) bool { return plain && e.Covers(r.Target.Host, r.Path) }
	for _, h := range harness.All() {
		l := loginUse{harness: h, keeper: keeperOf(run, h)}
		own := h.Name == run.Spec.Harness || l.keeper != nil
		l.issues = r.Method == http.MethodPost && slices.ContainsFunc(h.Login.Tokens, covers)
		switch {
		case r.Provider != "" && r.Provider == h.Login.Provider && (r.TLS || r.Routed):
			l.tokens = r.presentedKeys()
		case l.issues:
			u.checkTokens(run, &l, own)
		case own && slices.ContainsFunc(h.Login.Steps, covers):
			l.tokens, u.Renews = r.presentedKeys(), true
		case own && slices.ContainsFunc(h.Checks, covers):
			u.Renews = r.Method == http.MethodGet && r.Query == ""
		}
		if len(l.tokens) == 0 && l.grant == "" {
			continue
		}
		u.claim(run, &l)
	}
}

// keeperOf returns the run whose owner keeps h's login for this run, or nil. A task does not get its parent's.
func keeperOf(run *authority.Run, h *harness.Harness) *authority.Run {
	for r := range run.Lineage() {
		if r.Spec.Task != "" {
			return nil
		}
		if r.Parent == nil && r.Spec.Login && r.Spec.Harness == h.Name && r.Owner != nil {
			return r
		}
	}
	return nil
}

// checkTokens examines a request to an endpoint that issues tokens.
func (u *Use) checkTokens(run *authority.Run, l *loginUse, own bool) {
	r := &u.request
	switch grant := formField(r.Body, "grant_type"); {
	case len(r.Body) == 0: // it asks about the token that it bears
		l.tokens = r.presentedKeys()
		u.Renews = len(l.tokens) > 0
	case grant == renewalGrant, grant == exchangeGrant:
		traded := without([]string{formField(r.Body, tradedFields[0]), formField(r.Body, tradedFields[1])}, nil)
		if len(traded) > 0 {
			l.tokens, l.grant, u.Renews = append(r.presentedKeys(), traded...), grant, true
		}
	case grant == newLoginGrant && own:
		l.tokens, l.grant, u.Renews = r.presentedKeys(), grant, true
		u.NewLogin = !l.expected(run)
	}
	if u.Renews {
		for _, field := range []string{"client_secret", "code", "code_verifier", "state"} {
			run.Secrets.Trust(r.Target.Host, formField(r.Body, field))
		}
		// In a form, the scanner can take a token and the fields after it for one password.
		form, err := url.ParseQuery(string(r.Body))
		if err == nil && len(without(slices.Collect(maps.Keys(form)), oauthFields)) == 0 {
			run.Secrets.TrustFound(r.Target.Host, r.Body)
		}
	}
}

// oauthFields are all that a harness sends to a token endpoint.
var oauthFields = append([]string{
	"grant_type", "client_id", "client_secret", "code", "code_verifier", "state", "redirect_uri", "scope",
	"requested_token", "subject_token_type",
}, tradedFields...)

// expected reports whether a new login is the user's own doing. A script could bring a code for anyone's account.
func (l *loginUse) expected(run *authority.Run) bool {
	switch {
	case !run.Spec.Hooked, run.Parent != nil: // a script started the harness
		return false
	case run.Tally.Summary().Allowed > 0: // the agent has run something
		return false
	case slices.Contains(run.Spec.Command, "login"), slices.Contains(run.Spec.Command, "/login"):
		return true
	case Of(run).HasKey(l.harness.Login.Provider):
		return false
	case l.keeper == nil: // the run can write the login's file anyway
		return true
	}
	stored, err := api.ReadLogin.Call(run.Context(), l.keeper.Owner, api.None{})
	return err == nil && len(stored.Secrets) == 0
}

// claim settles whose the request's tokens are. checkKey does the rest for a model host.
func (u *Use) claim(run *authority.Run, l *loginUse) {
	r, keys, provider := &u.request, keyringOf(run), l.harness.Login.Provider
	bare := slices.DeleteFunc(slices.Clone(l.tokens), func(t string) bool { return api.LoginRole(t) != "" })
	if l.keeper != nil && len(bare) == 0 {
		u.login, u.OwnKey = l, true
	} else if len(bare) > 0 {
		keys.adoptStored(run, l.harness)
	}
	if r.Provider != "" {
		return
	}
	for _, token := range l.tokens {
		run.Secrets.Trust(r.Target.Host, token)
	}
	if u.login == nil {
		u.markForeign(keys.foreign(provider, l.tokens))
		u.onReply = func(body []byte) ([]byte, error) {
			for field := range issuedFields {
				keys.adopt(provider, formField(body, field))
			}
			return body, nil
		}
	}
}

// formField reads a field of a JSON or form body. One that is given twice is not read.
func formField(body []byte, name string) string {
	if root, err := rawjson.Parse(body); err == nil {
		if field, err := root.Only(name); err == nil {
			return field.Text()
		}
	} else if form, err := url.ParseQuery(string(body)); err == nil && len(form[name]) == 1 {
		return form.Get(name)
	}
	return ""
}

// adoptStored makes the user's stored login the own of a run that reads that file itself. It is read
// once, because the agent can write the file afterwards.
func (k *keyring) adoptStored(run *authority.Run, h *harness.Harness) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if run.Root().Spec.Login || run.Spec.Home == "" || slices.Contains(k.read, h) {
		return
	}
	k.read = append(k.read, h)
	for _, secret := range h.Login.Secrets {
		file := filepath.Join(run.Spec.Home, h.Files.Dir, secret.File)
		if secret.File == h.Files.Beside {
			file = filepath.Join(run.Spec.Home, secret.File)
		}
		data, _ := run.Files.Read(file) // most users have no login with most harnesses
		value, _ := rawjson.Parse(data)
		for key := range strings.SplitSeq(secret.Key, ".") {
			value = value.Get(key)
		}
		if token := value.Text(); len(token) >= minWithheld {
			k.add(h.Login.Provider, []string{token})
			run.Secrets.Withhold("ProviderKey", token)
		}
	}
}

// foreign returns the tokens that are not of the run's own login.
func (k *keyring) foreign(provider string, tokens []string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return without(tokens, k.logins[provider])
}
