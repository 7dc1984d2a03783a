//go:build clients && linux

package clients

import (
	"os"
	"slices"
	"testing"

	"agentctl/tests/support/mock"
)

// nestingScene needs a user other than root, whose sandbox allows no new /proc.
func nestingScene(t *testing.T, script mock.Script, tools ...string) *scene {
	if needs(t, tools...); os.Getenv(realUIDVariable) != "0" {
		t.Skip("these namespaces have no user but root")
	}
	return newScene(t, script)
}

func TestBubblewrapNestsInsideARun(t *testing.T) {
	s := nestingScene(t, nil, "bwrap")
	const bwrap = `bwrap --unshare-all --new-session --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind "$PWD" /tmp/elsewhere --chdir /tmp/elsewhere `
	s.wantSuccess(s.confined(bwrap + "sh -ec 'mkdir dir; echo made > dir/file; echo > /tmp/own; echo > /dev/null'; grep made dir/file"))
	s.wantFailure(s.confined(bwrap+"touch .envrc"), "Read-only file system")
	s.wantSuccess(s.confined(bwrap + "--ro-bind /dev/null /tmp/elsewhere/.mcp.json true"))
	s.unconfined("test ! -s .mcp.json") // bubblewrap leaves an empty file, as it does outside
}

func TestAHarnesssOwnSandboxNestsInsideARun(t *testing.T) {
	sandboxedClaude, sandboxedCodex := claude, codex
	sandboxedClaude.command = []string{"claude", "-p", "Do the task.", "--settings", `{"sandbox": {"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false, "network": {"allowedDomains": ["docs.example.com"]}}}`, "--allowedTools", "Bash"}
	sandboxedCodex.command = []string{"codex", "exec", "-s", "workspace-write", "-c", "sandbox_workspace_write.network_access=true", "Do the task."}
	for _, tool := range []tool{sandboxedClaude, sandboxedCodex} {
		t.Run(tool.name, func(t *testing.T) {
			// The run may write ~/given, and the harness's sandbox may not.
			s := nestingScene(t, mock.Turns(shell("./work.sh"), shell("./work.sh")), "bwrap", "socat", "curl")
			s.Write("work.sh", "#!/bin/sh\necho worked >> made; curl -sS https://docs.example.com; touch ~/given/file\n")
			s.Config(`{"routes":` + s.mock.Routes(s.Base+"/mock-ca.pem", "docs.example.com") + `}`)
			s.unconfined("mkdir ~/given")
			s.task(tool, "--write", s.User+"/given")
			if got := s.unconfined("cat made; find . ~/given ! -type d ! -path './.git/*' | sort; find .git -type s"); got != "worked\nworked\n./made\n./work.sh\n" {
				t.Errorf("afterwards:\n%s", got)
			}
			if !slices.ContainsFunc(s.mock.Requests(), func(r *mock.Request) bool { return r.Host == "docs.example.com" }) {
				t.Error("no request got through both sandboxes")
			}
		})
	}
}
