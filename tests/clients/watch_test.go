//go:build clients && linux

package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// A watcher is agentctl watch in an 80 × 24 tmux window, without colour.
type watcher struct{ *rig.Home }

func startWatcher(h *rig.Home) watcher {
	w := watcher{h}
	w.tmux("new-session", "-d", "-x", "80", "-y", "24", "NO_COLOR=1 agentctl watch; echo status $?; sleep 600")
	return w
}

func (w watcher) tmux(args ...string) string {
	w.T.Helper()
	result := w.Start(w.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(w.Base, "tmux")}, args...)...))()
	if result.Exit != 0 {
		w.T.Fatalf("tmux %q: %+v", args, result)
	}
	return result.Stdout
}

// shows waits until the screen has every text, and returns it.
func (w watcher) shows(texts ...string) (screen string) {
	w.T.Helper()
	for deadline := time.Now().Add(30 * time.Second); len(texts) > 0; time.Sleep(20 * time.Millisecond) {
		if screen = w.tmux("capture-pane", "-p"); strings.Contains(screen, texts[0]) {
			texts = texts[1:]
		} else if time.Now().After(deadline) {
			w.T.Fatalf("the screen lacks %q:\n%s", texts[0], screen)
		}
	}
	return screen
}

// press waits out the moment in which a new question takes no answer.
func (w watcher) press(keys ...string) {
	time.Sleep(500 * time.Millisecond)
	w.tmux(append([]string{"send-keys"}, keys...)...)
}

// An asker is a harness whose calls wait for the watcher.
type asker func(command string) (decided func() action.Verdict)

func newAsker(h *rig.Home) asker {
	conn, run := h.NewRun(api.RunSpec{Command: []string{"my-agent", "--fast"}})
	return func(command string) func() action.Verdict {
		verdict := make(chan action.Verdict, 1)
		go func() {
			input, _ := json.Marshal(map[string]string{"command": command})
			decision, _ := api.DecideCall.Call(h.T.Context(), conn, api.Call{Run: run.ID, Tool: "Bash", Input: input})
			verdict <- decision.Verdict
		}()
		return func() action.Verdict { return <-verdict }
	}
}

func TestWatchAnswersWithOneKey(t *testing.T) {
	h := rig.New(t)
	w := startWatcher(h)
	w.shows("None. Start one")
	ask := newAsker(h)
	want := func(decided func() action.Verdict, verdict action.Verdict) {
		t.Helper()
		if got := decided(); got != verdict {
			t.Fatalf("got %q, want %q\n%s", got, verdict, w.tmux("capture-pane", "-p"))
		}
	}
	want(ask("git status"), action.Allow)
	w.shows("my-agent --fast", "0 tokens", "allow", "git status")

	for _, c := range []struct {
		key, command, said string
		verdict            action.Verdict
		lasts              bool
	}{
		{"y", "git push origin one", " once", action.Allow, false},
		{"n", "git push origin one", "Denied", action.Deny, false},
		{"w", "git push origin two", " until", action.Allow, true},
		{"a", "git push origin three", " always, in", action.Allow, true},
	} {
		decided := ask(c.command)
		w.shows("Waiting for you: 1 of 1", "| "+c.command, "Why: ", "Asks: network")
		w.press(c.key)
		want(decided, c.verdict)
		if w.shows(c.said); c.lasts {
			want(ask(c.command), action.Allow)
		}
	}

	t.Log("an agent's text stays text, and all of it must be seen")
	decided := ask("git push origin \x1b]0;owned\a\x1b[2J\u202e" + strings.Repeat("\ntrue", 40) + "\necho the-end")
	w.shows(`\x1b]0;owned\a\x1b[2J\u202e`, "lines 1-")
	w.press("y")
	w.shows("There is more of it")
	w.press("Space", "Space", "Space")
	w.shows("Why: ")
	w.press("y")
	want(decided, action.Allow)
	if title := w.tmux("display-message", "-p", "#T"); strings.Contains(title, "owned") {
		t.Errorf("the agent set the title to %q", title)
	}

	t.Log("it outlives the broker, and asks for the passphrase once per connection")
	tokenhost.Operate(h, "", "passphrase")
	h.KillBroker()
	w.shows("Not protected")
	ask = newAsker(h)
	w.shows("0 tokens")
	decided = ask("git push origin four")
	w.shows("| git push origin four")
	w.press("y")
	w.shows("Passphrase to approve")
	w.press("wrong", "Enter")
	w.shows("wrong passphrase")
	w.press("y")
	w.shows("Passphrase to approve")
	w.press(tokenhost.Passphrase)
	if screen := w.shows("•••"); strings.Contains(screen, tokenhost.Passphrase) {
		t.Errorf("the passphrase is on the screen:\n%s", screen)
	}
	w.press("Enter")
	want(decided, action.Allow)
	decided = ask("git push origin five")
	w.shows("| git push origin five")
	t.Log("\n" + w.tmux("capture-pane", "-p"))
	w.press("y")
	want(decided, action.Allow)

	w.press("q")
	w.shows("status 0")
	w.tmux("kill-server")
}
