package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/models"
)

const (
	// renewBefore is how long before their end keys are asked for again.
	renewBefore = 2 * time.Minute
	// recheckAfter is the longest that keys are kept, since a person or a tool may log in anew.
	recheckAfter = 5 * time.Minute
	// retryAfter is how long a failure stands. A harness may start with dozens of requests, and a login may prompt.
	retryAfter = 3 * time.Second
)

// A cloudLogin keeps the keys that the run's owner last gave for a login.
type cloudLogin struct {
	api.CloudLogin
	fetch func(context.Context, api.CloudLogin) (api.CloudKeys, error)

	mu    sync.Mutex
	keys  api.CloudKeys
	err   error
	until time.Time
}

func (c *cloudLogin) current(ctx context.Context) (api.CloudKeys, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now().Round(0) // by the wall clock, which goes on while a laptop sleeps
	if now.Before(c.until) {
		return c.keys, c.err
	}
	keys, err := c.fetch(ctx, c.CloudLogin)
	c.keys, c.err, c.until = keys, err, now.Add(recheckAfter)
	switch end := keys.Expires.Add(-renewBefore); {
	case err != nil && ctx.Err() != nil: // only this request gave up
		c.until = now
	case err != nil:
		c.until = time.Now().Add(retryAfter)
	case !keys.Expires.IsZero() && end.Before(c.until):
		c.until = end
	}
	return keys, err
}

func (g *grant) isCloud(name string) bool { return g.cloud != nil && g.cloud.Cloud == name }

// cloudKeys returns the keys for a request, which its run must then never see.
func (g *grant) cloudKeys(out *Outgoing) (api.CloudKeys, error) {
	keys, err := g.cloud.current(out.Context())
	for _, value := range without([]string{keys.Secret, keys.Token}, nil) {
		out.secrets.Withhold("CloudKey", value)
	}
	return keys, err
}

// cloudGrant lets a run call models with its launcher's login.
func (t *Table) cloudGrant(h Holder, login api.CloudLogin) *grant {
	g := t.modelGrant(h, api.ProviderKey{Provider: models.Vertex, Variable: "CLOUDSDK_AUTH_ACCESS_TOKEN"})
	if login.Cloud == api.AWS {
		g = t.modelGrant(h, api.ProviderKey{Provider: models.Bedrock, Variable: "AWS_ACCESS_KEY_ID"})
	}
	g.standIn = cmp.Or(login.KeyID, t.standInFor(h.Capability+"\x00"+g.provider))
	g.cloud = &cloudLogin{CloudLogin: login, fetch: h.CloudKeys}
	return g
}

// coversModelCall says why a request to a cloud's model host is not for the run's login there.
func (g *grant) coversModelCall(r *Request) error {
	path, err := url.PathUnescape(r.Path)
	if err != nil || !models.IsModelCall(r.Method, path) || overridden(r.Header) {
		return errors.New("this run's cloud login is only for calling models; " +
			"for other work, use: agentctl run --secret NAME -- COMMAND")
	}
	_, rest, named := strings.Cut(path, "/projects/")
	project, _, _ := strings.Cut(rest, "/")
	if allowed := g.cloud.Projects; named && len(allowed) > 0 && !slices.Contains(allowed, project) {
		return fmt.Errorf("this run's Google login is only for the project %s", strings.Join(allowed, " or "))
	}
	return nil
}

// googleToken swaps in an access token. A client first trades its stand-in for a
// token, and is given the stand-in again.
type googleToken struct{ *grant }

const googleTokenHost = "oauth2.googleapis.com"

func (g googleToken) wanted(r *Request) bool {
	if r.Target.Host == googleTokenHost {
		return r.Method == http.MethodPost && formField(r.Body, "refresh_token") == g.standIn
	}
	return r.Header.Get("Authorization") == "Bearer "+g.standIn
}

func (g googleToken) attach(out *Outgoing) error {
	if out.URL.Hostname() == googleTokenHost {
		out.Answer = []byte(`{"access_token":"` + g.standIn + `","token_type":"Bearer","expires_in":3600}`)
		return nil
	}
	keys, err := g.cloudKeys(out)
	if err != nil {
		return err
	}
	out.Header.Set("Authorization", "Bearer "+keys.Token)
	if keys.QuotaProject != "" && out.Header.Get("X-Goog-User-Project") == "" {
		out.Header.Set("X-Goog-User-Project", keys.QuotaProject)
	}
	return nil
}
