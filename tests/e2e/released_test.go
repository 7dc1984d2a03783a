package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// The first release wrote testdata/released, for a user at releasedHome. It installed
// its Claude Code integration, set a policy, decided calls in releasedWorkspace, approved
// two always, pinned an MCP tool, and stored releasedValue under tokenhost.Passphrase.
// The chain's signing key is the seed of 32 ones. Never write these files again.
const (
	releasedHome      = "/srv/dev"
	releasedWorkspace = "/nonexistent/project"
	releasedValue     = "good morning to you"
)

func releasedState(t *testing.T) *rig.Home {
	t.Parallel()
	h := rig.New(t)
	rig.Must(t, os.CopyFS(h.Dirs.State, os.DirFS("testdata/released")))
	rig.Must(t, os.WriteFile(filepath.Join(h.Dirs.State, "audit.key"), bytes.Repeat([]byte{1}, 32), 0o600))
	return h
}

func TestTheFirstReleasesChainVerifiesAndGoesOn(t *testing.T) {
	h := releasedState(t)
	if got := h.OK("audit", "verify", "--signatures"); !strings.Contains(got, "Verified: 13 records") {
		t.Errorf("got %q, want 13 records verified", got)
	}
	if story := h.OK("audit", "log", "--story"); !strings.Contains(story, "terraform apply") {
		t.Errorf("got %q, want the run's calls", story)
	}
	h.OK("audit", "replay")
	h.OK("run", "--no-sandbox", "--", "true")
	h.OK("audit", "export", "all.jsonl")
	if got := h.OK("audit", "verify", "all.jsonl"); strings.Contains(got, "resumed") || strings.Contains(got, " 13 records") {
		t.Errorf("got %q, want more records and no recovery", got)
	}
}

func TestTheFirstReleasesPolicyApprovalsAndPinsHold(t *testing.T) {
	h := releasedState(t)
	conn, run := h.NewRun(api.RunSpec{Workspace: releasedWorkspace})
	for line, want := range map[string]action.Verdict{
		"npm publish": action.Allow, "git push origin main": action.Allow, "curl https://docs.example.com": action.Allow,
		"git push origin other": action.Deny, "terraform apply": action.Deny,
	} {
		got, err := api.DecideCall.Call(t.Context(), conn, api.Call{Run: run.ID, Tool: "Bash", Input: fmt.Appendf(nil, `{"command": %q}`, line)})
		if err != nil || got.Verdict != want {
			t.Errorf("%s: got %+v, %v; want %s", line, got, err, want)
		}
	}
	_, err := api.OpenMCP.Call(t.Context(), conn, api.MCPServer{Run: run.ID, Command: "notes-server"})
	rig.Must(t, err)
	_, err = api.PinMCP.Call(t.Context(), conn, []api.MCPTool{{Name: "search", Digest: "second", ReadOnly: true}})
	rig.Must(t, err)
	if got, err := api.DecideMCP.Call(t.Context(), conn, api.MCPCall{Tool: "search"}); got.Rule != "changed-tool" {
		t.Errorf("a changed tool: got %+v, %v; want it noticed", got, err)
	}
}

func TestTheFirstReleasesVaultOpens(t *testing.T) {
	h := releasedState(t)
	tokenhost.Operate(h, scantest.Secret("GitHubToken")+"\n", "secret", "set", "ANOTHER", "--host", tokenhost.Other)
	task := h.Start(h.Command("agentctl", "run", "--no-sandbox", "--secret", "GREETING", "--direct", "--",
		"sh", "-c", `test "$GREETING" = "$0"`, releasedValue))
	tokenhost.Operate(h, "", "approve", h.Pending().ID)
	if got := task(); got.Exit != 0 {
		t.Errorf("got %+v, want the task to be given the stored value", got)
	}
}

func TestTheFirstReleasesReceiptUndoesItsInstall(t *testing.T) {
	h := releasedState(t)
	settings, receipt := filepath.Join(h.User, ".claude/settings.json"), filepath.Join(h.Dirs.State, "integrations/claude-code.json")
	installed, err := os.ReadFile("testdata/released/claude-settings.json")
	rig.Must(t, err)
	h.Write(settings, string(installed))

	// A receipt names its files in full, under a digest. Both move to this home.
	before, err := os.ReadFile(receipt)
	rig.Must(t, err)
	digest := func(text string) string {
		var sealed struct {
			Content jsontext.Value `json:"content"`
		}
		rig.Must(t, json.Unmarshal([]byte(text), &sealed))
		rig.Must(t, sealed.Content.Canonicalize())
		return fmt.Sprintf("%x", sha256.Sum256(sealed.Content))
	}
	moved := strings.ReplaceAll(string(before), releasedHome, h.User)
	h.Write(receipt, strings.Replace(moved, digest(string(before)), digest(moved), 1))

	h.OK("integrations", "remove", "claude-code", "--yes")
	const original = "{\n  \"model\": \"opus\"\n}\n"
	if got, err := os.ReadFile(settings); string(got) != original {
		t.Errorf("got %q, %v; want %q", got, err, original)
	}
}
