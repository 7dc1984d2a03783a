package e2e

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/action"
	"agentctl/tests/support/rig"
)

const noListing = `{"rules": [
  // kept
  {"id": "no-ls", "match": {"command": ["ls*"]}, "decision": "Deny", "reason": "look elsewhere"},
]}`

func TestCheckAnswersEachLineWithoutABroker(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.Policy(noListing)
	h.Write(".agentctl/policy.json", `[{"id": "project", "match": {"path": "vendor"}, "decision": "ask"}, {"match": {"command": "git*"}, "decision": "allow"}]`)
	rig.Must(t, os.Symlink(h.Write(h.User+"/.netrc", "x"), h.Workspace+"/link"))
	bash := func(line string) string {
		return `{"tool_name": "Bash", "tool_input": {"command": "` + line + `"}, "other": 1}`
	}
	lines := []string{
		"\ufeff" + bash("ls"), bash("make"), bash("git push"), bash("touch vendor/a"), bash("cat link"), bash("touch " + h.Dirs.PolicyFile()),
		`{"tool_name": "Bash", "tool_input": {"command": "pwd", "command": "id"}}`, `{"tool_name": "Read", "tool_name": "Bash", "tool_input": {}}`,
	}
	result := h.Feed(strings.Join(lines, "\r\n\r\n"), "check", "--confined", "--json")
	var got []string
	for line := range strings.Lines(result.Stdout) {
		var answer struct {
			action.Decision
			Tier action.Tier `json:"confidence_tier"`
		}
		rig.Must(t, json.Unmarshal([]byte(line), &answer))
		got = append(got, string(answer.Verdict)+" "+answer.Rule+" "+string(rune('0'+answer.Tier)))
	}
	want := "deny no-ls 2, allow tier-3-confined 3, ask remote-change 2, ask project 2, deny credential-access 2, deny operator-command 2, deny malformed 4, deny malformed 4"
	if strings.Join(got, ", ") != want || result.Exit != 0 || h.BrokerPID() != 0 {
		t.Errorf("%q, exit %d: %s", got, result.Exit, result.Stderr)
	}
	if out := h.OK("check", "--confined", "--", "sh", "-c", "rm -rf ~"); !strings.HasPrefix(out, "ask") {
		t.Errorf("a line in several words: %s", out)
	}
	if out := h.OK("check", "--", "rm /\x1b[2J"); strings.Contains(out, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", out)
	}
	result = h.Feed(bash("pwd")+"\nls\n"+bash("pwd"), "check", "--json")
	if result.Exit != 2 || strings.Count(result.Stdout, "\n") != 3 || !strings.Contains(result.Stderr, "line 2") {
		t.Errorf("a line that is no call: %+v", result)
	}
}

func TestAPolicyTakesEffectAtOnceAndABrokenOneLoosensNothing(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	run := newAskingRun(t, h, "")
	run.expect(action.Allow, "ls")
	h.Policy(noListing)
	if d := run.expect(action.Deny, "ls"); !strings.Contains(d.Reason, "look elsewhere") {
		t.Errorf("%+v", d)
	}
	for _, broken := range []string{"", noListing[:40], `[{"match": {"command": "*"}, "decision": "allow", "why": 1}]`} {
		h.Policy(broken)
		run.expect(action.Deny, "ls")
		run.expect(action.Allow, "pwd")
	}
	rig.Must(t, os.Remove(h.Dirs.PolicyFile()))
	rig.Must(t, os.Symlink("gone.json", h.Dirs.PolicyFile()))
	run.expect(action.Deny, "ls")
	if result := h.Run("check", "ls"); result.Exit != 2 || !strings.Contains(result.Stderr, "gone.json") {
		t.Errorf("%+v", result)
	}
	rig.Must(t, os.Remove(h.Dirs.PolicyFile()))
	run.expect(action.Allow, "ls")
	h.Write(".agentctl/policy.json", noListing)
	run.expect(action.Deny, "ls")
}

func TestNothingRunsUnderAPolicyThatHasNeverLoaded(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.Policy("{\n\"rulez\": []}")
	result := h.Run("run", "--no-sandbox", "--", "touch", "ran")
	if _, err := os.Stat(h.Workspace + "/ran"); err == nil || !strings.Contains(result.Stderr, `policy.json: line 2: unknown key "rulez"`) {
		t.Errorf("%+v", result)
	}
	h.OK("policy", "set", h.Write("good.json", "{}"))
	h.OK("run", "--no-sandbox", "--", "true")
}

func TestSettingAPolicyChecksItAndAllowingAHostKeepsTheRest(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.OK("policy", "set", h.Write("new.json", noListing))
	if result := h.Run("policy", "set", h.Write("bad.json", `[{"match": {}}]`)); result.Exit != 2 || !strings.Contains(result.Stderr, "bad.json: line 1") {
		t.Errorf("%+v", result)
	}
	if result := h.Run("policy", "allow-host", "https://docs.example.com/a"); result.Exit != 2 {
		t.Errorf("%+v", result)
	}
	run := newAskingRun(t, h, "")
	run.expect(action.Deny, "curl https://docs.example.com")
	h.OK("policy", "allow-host", "Docs.Example.com")
	h.OK("policy", "allow-host", "docs.example.com")
	run.expect(action.Allow, "curl https://docs.example.com")
	run.expect(action.Deny, "ls")
	if text := h.OK("policy", "show", "--file"); !strings.Contains(text, "// kept") || strings.Count(text, `"allow-docs.example.com"`) != 1 {
		t.Error(text)
	}
	if shown := h.OK("policy", "show"); !strings.Contains(shown, "no-ls") || !strings.Contains(shown, "tier-3-confined") ||
		strings.Contains(h.OK("policy", "show", "--profile", "strict", "--json"), "tier-3-confined") {
		t.Error(shown)
	}
	if changes := strings.Count(string(h.Chain()), "its SHA-256 is now"); changes != 2 {
		t.Errorf("%d changes were recorded", changes)
	}
}

func TestReplayAgreesUntilThePolicyChangesAndSuggestionsAllowWhatWasAsked(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	run, observed := newAskingRun(t, h, ""), newAskingRun(t, h, action.Observe)
	run.expect(action.Allow, "ls")
	run.expect(action.Deny, "sudo id")
	h.OK("approve", run.expect(action.Deny, pushLine).Approval)
	run.expect(action.Allow, pushLine)
	observed.expect(action.Allow, "npm publish")
	run.expect(action.Allow, "touch"+strings.Repeat(" "+strings.Repeat("a", 200), 20_000))
	if out := h.OK("audit", "replay"); !strings.Contains(out, "Decided differently: 0") {
		t.Error(out)
	}
	result := h.Run("audit", "replay", "--policy", h.Write("new.json", noListing))
	if result.Exit != 6 || !strings.Contains(result.Stdout, "allow -> deny  no-ls  ls") || !strings.Contains(result.Stdout, "differently: 1.") {
		t.Errorf("%+v", result)
	}

	suggested := h.OK("policy", "suggest")
	if strings.Count(suggested, `"match"`) != 2 || strings.Contains(suggested, "sudo") {
		t.Fatal(suggested)
	}
	run.expect(action.Deny, pushLine)
	h.OK("policy", "set", "--add", h.Write("suggested.json", suggested))
	run.expect(action.Allow, pushLine)
	run.expect(action.Deny, pushLine+" --force")
	if result := h.Run("audit", "replay", "--json"); result.Exit != 6 || strings.Count(result.Stdout, `"recorded"`) != 4 {
		t.Errorf("%+v", result)
	}
}

func TestTenCallsAtOnceAreEachAnsweredWithNobodyWatching(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	run := newAskingRun(t, h, "")
	var calls sync.WaitGroup
	for i := range 10 {
		calls.Go(func() {
			d := run.ask(pushLine + strconv.Itoa(i))
			if d.Verdict != action.Deny || !strings.Contains(d.Reason, "agentctl approve "+d.Approval) {
				t.Errorf("%+v", d)
			}
		})
	}
	calls.Wait()
	if open := strings.Count(h.OK("pending"), "Why:"); open != 10 {
		t.Errorf("%d questions are open", open)
	}
}
