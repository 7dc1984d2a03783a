package gateway

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/scan/scantest"
)

const renewalURL = "https://platform.claude.com/v1/oauth/token"

func renewal(token string) string {
	return `{"grant_type":"refresh_token","refresh_token":"` + token + `"}`
}

// renew has the server issue new tokens, and returns them.
func (l *lab) renew(refresh string) (newAccess, newRefresh string) {
	l.Helper()
	newAccess, newRefresh = scantest.Secret("AnthropicKey"), scantest.Secret("AnthropicKey")
	l.handle(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q}`, newAccess, newRefresh)
	})
	defer l.handle(nil)
	if r := l.post(renewalURL, renewal(refresh)); r.StatusCode != http.StatusOK {
		l.Fatal(r.body)
	}
	return newAccess, newRefresh
}

func TestASubscriptionIsRenewedInMidRunButNobodyElsesIs(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	access, refresh, other := scantest.Secret("AnthropicKey"), scantest.Secret("AnthropicKey"), scantest.Secret("AnthropicKey")
	store := func(refresh string) {
		_ = os.Mkdir(filepath.Join(l.run.Spec.Home, ".claude"), 0o700)
		_ = os.WriteFile(filepath.Join(l.run.Spec.Home, ".claude/.credentials.json"), fmt.Appendf(nil, `{"claudeAiOauth":{"accessToken":%q,"refreshToken":%q}}`, access, refresh), 0o600)
	}
	store(refresh)
	for range 3 {
		l.passed(l.post(messagesURL, conversation("hi"), "Authorization", "Bearer "+access))
		store(other)
		l.stopped(l.post(renewalURL, renewal(other)), "rule foreign-key")
		access, refresh = l.renew(refresh)
	}
	l.stopped(l.post(renewalURL, `{"grant_type":"authorization_code","code":"c"}`), "allow-host")
	l.stopped(l.post(renewalURL, `{"grant_type":"refresh_token","refresh_token":"`+refresh+`","note":"`+newSecret()+`"}`), "secret")
}

func TestAHarnessMayStartByRenewingAStaleLogin(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	stale := scantest.Secret("AnthropicKey")
	_ = os.Mkdir(filepath.Join(l.run.Spec.Home, ".claude"), 0o700)
	_ = os.WriteFile(filepath.Join(l.run.Spec.Home, ".claude/.credentials.json"),
		fmt.Appendf(nil, `{"claudeAiOauth":{"refreshToken":%q}}`, stale), 0o600)
	l.stopped(l.post(renewalURL, renewal(scantest.Secret("AnthropicKey"))), "rule foreign-key")
	access, refresh := l.renew(stale)
	l.passed(l.post(messagesURL, conversation("hi"), "Authorization", "Bearer "+access))
	l.renew(refresh)
}
