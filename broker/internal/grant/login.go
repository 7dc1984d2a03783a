package grant

import (
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/internal/authority"
	"agentctl/broker/rawjson"
)

// A login is how a harness keeps a subscription's token fresh. Its endpoints
// count as the model host's, and what they issue for the run's own login is the
// run's own key.
type login struct {
	provider string
	host     string
	paths    []string
	file     string // where the harness keeps it, below the home directory
}

var logins = []login{
	{"anthropic", "platform.claude.com", []string{"/v1/oauth/token"}, ".claude/.credentials.json"},
	{"openai", "auth.openai.com", []string{"/oauth/token"}, ".codex/auth.json"},
	{"gemini", "oauth2.googleapis.com", []string{"/token", "/tokeninfo"}, ".gemini/oauth_creds.json"},
}

// renewalTokens returns the tokens with which r renews or checks a login, or
// nil if it does neither.
func (r *Request) renewalTokens() []string {
	refresh := formField(r.Body, "refresh_token")
	switch {
	case !r.TLS, r.Method != http.MethodPost, r.Unread:
		return nil
	case refresh != "" && formField(r.Body, "grant_type") == "refresh_token":
		return append(r.presentedKeys(), refresh)
	case len(r.Body) == 0: // it asks about the token that it bears
		return r.presentedKeys()
	}
	return nil // a new login, which needs a rule as any other request does
}

// checkLogin lets a harness renew or check its login, and notes any other's.
func (u *Use) checkLogin(run *authority.Run) {
	r := &u.request
	i := slices.IndexFunc(logins, func(l login) bool {
		return l.host == r.Target.Host && slices.Contains(l.paths, r.Path)
	})
	if i < 0 {
		return
	}
	tokens := r.renewalTokens()
	if len(tokens) == 0 {
		return
	}
	provider, keys := logins[i].provider, keyringOf(run)
	if !keys.claimLogin(provider, tokens) {
		u.markForeign(tokens)
	}
	for _, token := range append(tokens, formField(r.Body, "client_secret")) {
		run.Secrets.Trust(r.Target.Host, token)
	}
	u.Renews = true
	u.onReply = func(body []byte) ([]byte, error) {
		keys.adopt(provider, formField(body, "access_token"), formField(body, "refresh_token"))
		return body, nil
	}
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
	for _, l := range logins {
		if l.provider != provider || run.Spec.Home == "" {
			continue
		}
		data, _ := run.Files.Read(filepath.Join(run.Spec.Home, l.file))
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
