//go:build clients && linux

package clients

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"agentctl/broker/audit"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// A newcomer has an empty home, a browser, and an account with each provider.
type newcomer struct {
	window
	access, refresh string // what the providers issue
}

// loginHosts are reached through a route to the mock, which would allow them by itself. So a rule asks about each,
// unless the gateway knows the request as part of the harness's own start or login.
var loginHosts = []string{"platform.claude.com", "auth.openai.com", "oauth2.googleapis.com", "www.googleapis.com"}

func newNewcomer(t *testing.T) *newcomer {
	needs(t, "tmux")
	s := newScene(t, mock.Turns(shell("echo typed > made")))
	rig.Must(t, os.RemoveAll(filepath.Join(s.User, ".gemini")))
	s.Env = slices.DeleteFunc(s.Env, func(pair string) bool { return strings.HasPrefix(pair, "GEMINI_") })
	s.Config(`{"routes":` + s.mock.Routes(filepath.Join(s.Base, "mock-ca.pem"), loginHosts...) + `}`)
	s.Policy(`{"rules": [
		{"id": "known", "decision": "allow", "match": {"mark": "model_host", "host": ["` + strings.Join(loginHosts, `","`) + `"]}},
		{"id": "unlisted", "decision": "ask", "match": {"host": ["` + strings.Join(loginHosts, `","`) + `"]}}]}`)
	browser := s.Write(filepath.Join(s.Base, "desktop/xdg-open"), "#!/bin/sh\necho \"$1\" >"+s.Base+"/opened\n")
	s.Env = append(s.Env, "PATH="+filepath.Dir(browser)+":"+rig.Program("")+":"+os.Getenv("PATH"))

	n := &newcomer{access: jwt(`{"exp":4102444800,"jti":"` + rand.Text() + `"}`), refresh: "refresh-" + rand.Text()}
	issued := fmt.Sprintf(`{"access_token":%q,"refresh_token":%q,"id_token":%q,"expires_in":36000,"token_type":"Bearer",`+
		`"scope":"user:inference user:profile"}`, n.access, n.refresh, identity())
	for _, path := range []string{"/v1/oauth/token", "/oauth/token", "/token"} {
		s.mock.Serve(path, issued)
	}
	s.mock.Serve("/api/oauth/profile", `{"account":{"uuid":"a","email":"user@example.com"},`+
		`"organization":{"uuid":"o","organization_type":"claude_max"}}`)
	s.mock.Serve("/backend-api/wham/accounts/check", `{"accounts":[{"id":"account",`+
		`"workspace_backend_origin":"https://chatgpt.com","account_routing_override":"NO_CONSTRAINT"}]}`)
	s.mock.Serve("/oauth2/v2/userinfo", `{"email":"user@example.com"}`)
	s.mock.Serve("/tokeninfo", `{"scope":"email","expires_in":3600}`)
	s.mock.Serve("/v1internal:loadCodeAssist", `{"currentTier":{"id":"free-tier"},"cloudaicompanionProject":"project"}`)
	n.window = newWindow(s)
	return n
}

func identity() string {
	return jwt(`{"email":"user@example.com","exp":4102444800,"jti":"` + rand.Text() + `","https://api.openai.com/auth":` +
		`{"chatgpt_account_id":"account","chatgpt_plan_type":"plus","chatgpt_user_id":"user"}}`)
}

func jwt(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(claims)) + "." + encode([]byte(rand.Text()))
}

// An answer is what the user does on seeing some text.
type answer struct {
	sees string
	does func()
}

func (n *newcomer) presses(keys ...string) func() {
	return func() {
		for _, key := range keys {
			n.press(key)
			time.Sleep(300 * time.Millisecond) // keys that come together count as a paste
		}
	}
}

// goThrough gives each answer once, when its text shows, until the screen shows goal.
func (n *newcomer) goThrough(goal string, answers ...answer) {
	n.T.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		screen := n.screen()
		if strings.Contains(screen, goal) {
			return
		}
		if time.Now().After(deadline) || regexp.MustCompile(`\nshell>\s*$`).MatchString(screen) {
			n.T.Fatalf("the screen never showed %q", goal)
		}
		if i := slices.IndexFunc(answers, func(a answer) bool { return strings.Contains(screen, a.sees) }); i >= 0 {
			time.Sleep(time.Second) // a dialog ignores keys at first
			answers[i].does()
			answers = slices.Delete(answers, i, i+1)
		}
	}
}

// consent plays the browser: it takes the page that was opened, and comes back with a code.
func (n *newcomer) consent() {
	var opened []byte
	rig.Eventually(n.T, "the browser is opened", func() bool {
		opened, _ = os.ReadFile(n.Base + "/opened")
		return strings.HasSuffix(string(opened), "\n")
	})
	page, err := url.Parse(strings.TrimSpace(string(opened)))
	rig.Must(n.T, err)
	back := url.Values{"code": {rand.Text()}, "state": {page.Query().Get("state")}}
	browser := http.Client{Timeout: time.Minute, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Scheme == "https" { // the provider's own page
			return http.ErrUseLastResponse
		}
		return nil
	}}
	reply, err := browser.Get(page.Query().Get("redirect_uri") + "?" + back.Encode())
	rig.Must(n.T, err)
	reply.Body.Close()
}

// finished checks that the task was done under credential, and that nothing was put to the user.
func (n *newcomer) finished(credential string) {
	n.T.Helper()
	if got := n.read("made"); got != "typed\n" {
		n.T.Errorf("the task wrote %q, want %q", got, "typed\n")
	}
	bears := func(r *mock.Request) bool {
		return r.Format != "" && strings.Contains(fmt.Sprint(r.Header), credential)
	}
	if !slices.ContainsFunc(n.mock.Requests(), bears) {
		n.T.Error("no request for a model bore the user's credential")
	}
	for _, r := range n.Records() {
		if r.Event == audit.EventDecision && r.Approval != "" {
			n.T.Errorf("want no question, got one about %s", r.Action.Text)
		}
	}
}

func (n *newcomer) claudeOnboarding() []answer {
	return []answer{
		{"Choose the text style", n.presses("Enter")},
		{"Do you want to use this API key", n.presses("Up", "Enter")},
		{"Select login method", func() { n.press("Enter"); n.consent() }},
		{"Login successful", n.presses("Enter")},
		{"Security notes", n.presses("Enter")},
		{"Yes, I trust this folder", n.presses("Down", "Enter")},
		{"Do you want to proceed", n.presses("Enter")},
	}
}

const (
	firstClaude = "agentctl run -- claude 'Do the task.' --permission-mode default --allowedTools Bash"
	firstCodex  = "agentctl run -- codex 'Do the task.'"
	firstGemini = "agentctl run -- gemini -m gemini-3-pro-preview"
)

func TestFirstStartOfClaudeWithAKey(t *testing.T) {
	n := newNewcomer(t)
	n.press("ANTHROPIC_API_KEY="+n.key+" "+firstClaude, "Enter")
	n.goThrough(mock.Done, n.claudeOnboarding()...)
	n.finished(n.key)
}

func TestFirstStartOfClaudeWithALogin(t *testing.T) {
	n := newNewcomer(t)
	n.press(firstClaude, "Enter")
	n.goThrough(mock.Done, n.claudeOnboarding()...)
	n.finished(n.access)
}

func TestFirstStartOfCodexWithALogin(t *testing.T) {
	n := newNewcomer(t)
	n.press(firstCodex, "Enter")
	n.goThrough(mock.Done,
		answer{"Sign in with ChatGPT", func() { n.press("Enter"); n.consent() }},
		answer{"Signed in with your ChatGPT account", n.presses("Enter")},
		answer{"Trust and continue", n.presses("Enter")})
	n.finished(n.access)
}

func TestCodexLoginGetsItsCallback(t *testing.T) {
	n := newNewcomer(t)
	n.press("agentctl run -- codex login", "Enter")
	n.consent()
	n.await("Successfully logged in")
	n.awaitPrompt()
	if stored, _ := os.ReadFile(n.User + "/.codex/auth.json"); !strings.Contains(string(stored), n.refresh) {
		t.Errorf("want the login where Codex keeps it, got %q", stored)
	}
}

func (n *newcomer) geminiOnboarding(method ...string) []answer {
	return []answer{
		{"Do you trust the files", n.presses("Enter")},
		{"How would you like to authenticate", n.presses(method...)},
		{"Enter Gemini API Key", n.presses("Enter")},
		{"Enter the authorization code", n.presses("code", "Enter")},
		{"Type your message", n.presses("Do the task.", "Enter")},
		{"Allow once", n.presses("Enter")},
	}
}

func TestFirstStartOfGeminiWithAKey(t *testing.T) {
	n := newNewcomer(t)
	n.press("GEMINI_API_KEY="+n.key+" "+firstGemini, "Enter")
	n.goThrough(mock.Done, n.geminiOnboarding("Enter")...)
	n.finished(n.key)
}

func TestFirstStartOfGeminiWithALogin(t *testing.T) {
	n := newNewcomer(t)
	n.press(firstGemini, "Enter")
	n.goThrough(mock.Done, n.geminiOnboarding("Enter")...)
	n.finished(n.access)
}
