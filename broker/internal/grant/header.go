package grant

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// credentialHeaders may carry a secret that names no header of its own. Any
// other header is one that a server might log or show.
var credentialHeaders = []string{
	"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key", "Private-Token", "Job-Token",
	"X-Auth-Token", "X-Auth-Key", "X-Access-Token", "X-Api-Token", "X-Token", "X-Vault-Token",
	"Dd-Api-Key", "Dd-Application-Key", "Circle-Token", "Ocp-Apim-Subscription-Key", "X-Nuget-Apikey",
}

func (g *grant) headers() []string {
	if g.secret.Header != "" {
		return []string{g.secret.Header}
	}
	return credentialHeaders
}

func (g *grant) presentedIn(h http.Header) bool {
	for _, name := range g.headers() {
		for _, value := range h[name] {
			if _, found := g.swapped(value); found {
				return true
			}
		}
	}
	return false
}

// swapped returns a header's value with the secret in place of the stand-in,
// which may be there as it is, or inside Basic credentials.
func (g *grant) swapped(value string) (_ string, found bool) {
	if g.standIn == "" {
		return value, false
	}
	if strings.Contains(value, g.standIn) {
		return strings.Replace(value, g.standIn, g.secret.Value, 1), true
	}
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return value, false
	}
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || !strings.Contains(string(pair), g.standIn) {
		return value, false
	}
	swapped := strings.ReplaceAll(string(pair), g.standIn, g.secret.Value)
	return scheme + " " + base64.StdEncoding.EncodeToString([]byte(swapped)), true
}

// headerSwap puts the value wherever a header that may carry it has the stand-in.
type headerSwap struct{ *grant }

func (g headerSwap) wanted(r *Request) bool { return g.presentedIn(r.Header) }

func (g headerSwap) attach(out *Outgoing) error {
	h := out.Header
	for _, name := range g.headers() {
		for i, value := range h[name] {
			value, _ = g.swapped(value)
			if !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("%s cannot go in a header: it has several lines, or control characters", g.secret.Name)
			}
			h[name][i] = value
		}
	}
	if g.kind == forTask {
		// In pieces, an echo of the value would not be recognised.
		h.Del("Range")
	}
	return nil
}
