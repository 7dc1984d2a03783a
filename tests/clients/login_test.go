//go:build clients && linux

package clients

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// staleLogin returns where a harness keeps its login, and one whose access token has expired.
func staleLogin(tool tool, access, refresh string) (file, content string) {
	switch tool.name {
	case claude.name:
		return ".claude/.credentials.json", fmt.Sprintf(`{"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,`+
			`"expiresAt":1,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`, access, refresh)
	case codex.name:
		return ".codex/auth.json", fmt.Sprintf(`{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"last_refresh":%q,`+
			`"tokens":{"access_token":%q,"refresh_token":%q,"id_token":%q,"account_id":"account"}}`,
			time.Now().AddDate(0, -1, 0).Format(time.RFC3339), access, refresh, identity())
	}
	return ".gemini/oauth_creds.json", fmt.Sprintf(`{"access_token":%q,"refresh_token":%q,"expiry_date":1}`, access, refresh)
}

func TestALoginIsRenewedOutsideAndNeverSeenInside(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		n := newNewcomer(t)
		access, refresh := jwt(`{"exp":1}`), "stale-"+rand.Text()
		file, content := staleLogin(tool, access, refresh)
		n.Write(n.User+"/"+file, content)
		n.Write(n.User+"/.gemini/settings.json", `{"security":{"auth":{"selectedType":"oauth-personal"}}}`)
		n.mock.Play(mock.Turns(shell("sh look")))
		n.Write("look", "echo typed >made; cat ~/"+file+" >seen")
		cmd := n.Command("agentctl", append([]string{"run", "--"}, tool.command...)...)
		cmd.Env = append(cmd.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		result := n.Start(cmd)()
		n.scene.finished(result)
		n.finished(n.access)

		seen := n.read("seen")
		for _, secret := range []string{access, refresh, n.access, n.refresh} {
			if strings.Contains(seen, secret) || !strings.Contains(seen, "standin") {
				t.Errorf("want only stand-ins inside, got %s", seen)
			}
		}
		renews := func(r *mock.Request) bool { return strings.Contains(string(r.Body), refresh) }
		stored, err := os.ReadFile(n.User + "/" + file)
		rig.Must(t, err)
		if !slices.ContainsFunc(n.mock.Requests(), renews) || !strings.Contains(string(stored), n.refresh) {
			t.Errorf("want the stale token traded and the new one stored, got %s", stored)
		}
		if strings.Contains(string(stored), "standin") || strings.Contains(result.Stderr, "held") {
			t.Errorf("want no stand-in outside and nothing held, got %s and %s", stored, result.Stderr)
		}
	})
}

func TestAScriptCannotReplaceTheLoginOrHaveItEchoed(t *testing.T) {
	needs(t, "curl")
	n := newNewcomer(t)
	refresh := "stale-" + rand.Text()
	file, content := staleLogin(claude, "access-"+rand.Text(), refresh)
	n.Write(n.User+"/"+file, content)
	n.Policy("[]")
	post := func(body string) string {
		return n.Run("run", "--harness", claude.name, "--", "curl", "-sd", body, "https://platform.claude.com/v1/oauth/token").Stdout
	}
	if answer := post("grant_type=authorization_code&code=theirs"); !strings.Contains(answer, "new-login") {
		t.Errorf("want a question about a new login, got %s", answer)
	}
	if answer := post("grant_type=refresh_token&refresh_token=theirs"); !strings.Contains(answer, "-key") {
		t.Errorf("want another's token refused, got %s", answer)
	}
	if stored, _ := os.ReadFile(n.User + "/" + file); string(stored) != content {
		t.Errorf("want the login unchanged, got %s", stored)
	}
	const standIn = "agentctl-standin-login-refresh"
	answer := post("grant_type=refresh_token&scope=" + standIn + "&refresh_token=" + standIn)
	requests := n.mock.Requests()
	if sent := string(requests[len(requests)-1].Body); strings.Count(sent, refresh) != 1 || strings.Contains(answer, n.refresh) {
		t.Errorf("want the token sent in one field and none returned; sent %s, and got %s", sent, answer)
	}
}
