package grant

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/rawjson"
)

// issuedFields are where a provider's reply has each secret.
var issuedFields = map[string]harness.Role{
	"access_token": harness.Access, "refresh_token": harness.Refresh, "id_token": harness.Identity,
	"raw_key": harness.APIKey,
}

// attachLogin swaps the stand-ins in a request for the login that the run's owner keeps, and what the reply issues
// for stand-ins.
func (u *Use) attachLogin(out *Outgoing) error {
	l, ctx := u.login, out.Context()
	done := func() {}
	if l.grant == renewalGrant {
		// A refresh token works once, and a provider that sees one again ends the login. So runs take turns.
		select {
		case u.set.table.renewing <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		done = sync.OnceFunc(func() { <-u.set.table.renewing })
		context.AfterFunc(ctx, done)
	}
	stored, err := api.ReadLogin.Call(ctx, l.keeper.Owner, api.None{})
	if err == nil {
		err = u.recordLogin()
	}
	if err != nil {
		return fmt.Errorf("%s's login cannot be used: %w", l.harness.Title, err)
	}
	for _, token := range l.tokens {
		secret := stored.Secrets[api.LoginRole(token)]
		if secret == "" {
			return fmt.Errorf("%s is no longer logged in; log in again", l.harness.Title)
		}
		u.set.holder.Secrets.Withhold("ProviderKey", secret)
		swapHeaders(out, token, secret)
		if l.grant != "" {
			out.Held = swapTraded(out.Held, token, secret)
		}
	}
	if l.issues {
		out.OnReply = func(body []byte) ([]byte, error) {
			defer done()
			return u.keepIssued(body)
		}
	}
	return nil
}

// recordLogin syncs the first release to the chain. Each request has its own record too.
func (u *Use) recordLogin() error {
	s := u.set
	s.loginMu.Lock()
	defer s.loginMu.Unlock()
	if s.loginRecorded {
		return nil
	}
	err := s.holder.Record(u.request.Target.Host, "released "+u.login.harness.Title+"'s login")
	s.loginRecorded = err == nil
	return err
}

func swapHeaders(out *Outgoing, standIn, secret string) {
	for _, name := range KeyHeaders {
		for i, value := range out.Header[name] {
			if value == standIn || value == "Bearer "+standIn {
				out.Header[name][i] = strings.Replace(value, standIn, secret, 1)
			}
		}
	}
}

// swapTraded puts the secret only in the field where it is traded, since a server may echo any other.
func swapTraded(body []byte, standIn, secret string) []byte {
	var members map[string]jsontext.Value
	isJSON := json.Unmarshal(body, &members) == nil
	form, _ := url.ParseQuery(string(body)) // it has been read as one or the other
	for _, field := range tradedFields {
		switch {
		case formField(body, field) != standIn:
		case isJSON:
			members[field] = quoted(secret)
			body, _ = json.Marshal(members, json.Deterministic(true)) // each member is valid
		default:
			form.Set(field, secret)
			body = []byte(form.Encode())
		}
	}
	return body
}

func quoted(text string) jsontext.Value {
	return fmt.Appendf(nil, `"%s"`, rawjson.AppendEscaped(nil, text))
}

// keepIssued hands the secrets in a reply to the run's owner, and returns the reply with stand-ins for them.
func (u *Use) keepIssued(body []byte) ([]byte, error) {
	l := u.login
	var members map[string]jsontext.Value
	if err := json.Unmarshal(body, &members); err != nil {
		return nil, fmt.Errorf("the provider's reply to a login: %w", err)
	}
	issued := api.HarnessLogin{Secrets: map[harness.Role]string{}, Scope: formField(body, "scope")}
	_ = json.Unmarshal(bytes.Trim(members["expires_in"], `"`), &issued.ExpiresIn) // not every provider says
	for field, role := range issuedFields {
		secret := formField(body, field)
		switch {
		case secret == "":
			continue
		case l.grant == exchangeGrant && role == harness.Access:
			role = harness.APIKey
		}
		u.set.holder.Secrets.Withhold("ProviderKey", secret)
		issued.Secrets[role], members[field] = secret, quoted(api.LoginStandIn(role, secret))
	}
	if len(issued.Secrets) == 0 {
		return body, nil
	}
	// The old token is spent, so the new one is saved even if the client has gone.
	if _, err := api.SaveLogin.Call(l.keeper.Context(), l.keeper.Owner, issued); err != nil {
		return nil, fmt.Errorf("%s's login could not be saved: %w", l.harness.Title, err)
	}
	if l.grant == newLoginGrant {
		l.keeper.Notify(l.harness.Title + " has a new login, which also applies outside this run")
	}
	return json.Marshal(members, json.Deterministic(true))
}
