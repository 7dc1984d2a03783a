package gateway

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/provider"
	"agentctl/broker/rawjson"
)

// A login is how a harness keeps a subscription's token fresh. Its endpoints
// count as the model host's, and what they issue for the run's own login is the
// run's own key.
type login struct {
	vendor provider.Vendor
	host   string
	paths  []string
	file   string // where the harness keeps it, below the home directory
}

var logins = []login{
	{provider.Anthropic, "platform.claude.com", []string{"/v1/oauth/token"}, ".claude/.credentials.json"},
	{provider.OpenAI, "auth.openai.com", []string{"/oauth/token"}, ".codex/auth.json"},
	{provider.Gemini, "oauth2.googleapis.com", []string{"/token", "/tokeninfo"}, ".gemini/oauth_creds.json"},
}

// checkLogin lets a harness renew or check its login, and marks any other's.
func (x *exchange) checkLogin() error {
	i := slices.IndexFunc(logins, func(l login) bool { return l.host == x.target.Host && slices.Contains(l.paths, x.req.URL.Path) })
	if i < 0 || x.vendor != "" || !x.secure || x.req.Method != http.MethodPost || x.incoming != nil && x.plain == nil {
		return nil
	}
	tokens := x.presentedKeys()
	if refresh := formField(x.plain, "refresh_token"); refresh != "" {
		if formField(x.plain, "grant_type") != "refresh_token" {
			return nil
		}
		tokens = append(tokens, refresh)
	} else if len(x.plain) > 0 || len(tokens) == 0 {
		return nil // a new login, which needs a rule as any other request does
	}
	x.login = &logins[i]
	x.mark(action.ModelHost)
	if !x.keyring().claimLogin(x.login.vendor, tokens) {
		x.markForeign(tokens)
	}
	for _, token := range append(tokens, formField(x.plain, "client_secret")) {
		x.run.Secrets.Trust(x.target.Host, token)
	}
	acceptReadable(x.req.Header)
	return nil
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

// adoptRenewal makes the tokens that a renewal issued the run's own.
func (x *exchange) adoptRenewal(resp *http.Response) error {
	if x.login == nil || resp.StatusCode != http.StatusOK {
		return nil
	}
	if err := x.decodeReply(resp); err != nil {
		return unreadableReply(err)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxIssuingReply))
	resp.Body = readCloser{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
	x.keyring().adopt(x.login.vendor, formField(body, "access_token"), formField(body, "refresh_token"))
	return err
}

// adoptStoredLogin makes the rest of a stored login the run's own, if key is
// part of it. It is read once, at the run's first use of the key, because the
// agent can write the file afterwards.
func (x *exchange) adoptStoredLogin(key string) {
	for _, l := range logins {
		if l.vendor != x.vendor || x.run.Spec.Home == "" {
			continue
		}
		data, _ := x.run.Files.Read(filepath.Join(x.run.Spec.Home, l.file))
		root, err := rawjson.Parse(data)
		if err != nil {
			continue
		}
		var stored []string
		for value := range root.Strings() {
			stored = append(stored, value.Text())
		}
		if slices.Contains(stored, key) {
			x.keyring().adopt(l.vendor, stored...)
		}
	}
}
