package api

import (
	"strings"

	"agentctl/broker/harness"
)

// A confined harness has stand-ins where its login would be. The owner of a run whose spec has Login keeps the real
// one, and serves these methods.
var (
	// ReadLogin returns the login as it is now, since a session outside the run may have renewed it.
	ReadLogin = Method[None, HarnessLogin]{Name: "login.read"}
	// SaveLogin stores what a provider has just issued.
	SaveLogin = Method[HarnessLogin, None]{Name: "login.save"}
)

// A HarnessLogin is the secrets with which a harness reaches its provider.
type HarnessLogin struct {
	Secrets map[harness.Role]string `json:"secrets"`
	// ExpiresIn is the life of a new access token, in seconds.
	ExpiresIn int64 `json:"expires_in,omitzero"`
	// Scope lists what a new access token is good for, with spaces between.
	Scope string `json:"scope,omitzero"`
}

// loginStandIn, and a role, ends the stand-in for the secret that has that role.
const loginStandIn = StandInPrefix + "login-"

// LoginStandIn returns what a run has in place of a login's secret. A harness reads the claims of a JSON Web Token,
// so such a token loses only its signature.
func LoginStandIn(role harness.Role, secret string) string {
	claims := ""
	if strings.HasPrefix(secret, "eyJ") && strings.Count(secret, ".") == 2 {
		claims = secret[:strings.LastIndexByte(secret, '.')+1]
	}
	return claims + loginStandIn + string(role)
}

// LoginRole returns the role of the secret that value stands in for, or "".
func LoginRole(value string) harness.Role {
	_, role, _ := strings.Cut(value, loginStandIn)
	return harness.Role(role)
}
