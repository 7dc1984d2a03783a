package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"agentctl/broker/level"
	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/ladder"
	"agentctl/tests/support/rig"
)

// standInTool puts a script that only gives its version in Claude Code's place.
func standInTool(t *testing.T) ladder.Tool {
	t.Parallel()
	h := rig.New(t)
	program := h.Write(filepath.Join(h.Base, "tools/claude"), "#!/bin/sh\necho 99.0.0\n")
	h.Env = append(h.Env, "PATH="+filepath.Dir(program)+":"+rig.Program("")+":/usr/bin:/bin")
	return ladder.Tool{Home: h, Name: "claude-code"}
}

func launchTool(l ladder.Tool, args ...string) rig.Result {
	l.T.Helper()
	result := l.Run(append([]string{"run", "--no-sandbox", "--", "claude"}, args...)...)
	if result.Exit != 0 {
		l.T.Fatalf("%+v", result)
	}
	return result
}

func gatewayProtected(t *testing.T) ladder.Tool {
	l := standInTool(t)
	l.Do("install", "--yes")
	launchTool(l)
	l.Do("verify")
	l.At(level.GatewayProtected)
	return l
}

func TestSettingsAloneAreNoEvidence(t *testing.T) {
	l := standInTool(t)
	l.Refused(6, "broker is stopped", "verify")
	l.Refused(9, "no terminal", "install")
	l.Do("install", "--dry-run")
	launchTool(l)
	l.At(level.Detected)
	l.Refused(6, "no valid install", "verify")
	l.Do("install", "--yes")
	l.OK("run", "--no-sandbox", "--harness", l.Name, "--", "true")
	l.Do("verify")
	l.At(level.Partial)
	launchTool(l)
	if status := l.At(level.GatewayProtected); !status.Warns("not confined") {
		t.Errorf("%+v", status)
	}
}

func TestAnExerciseFromTheFutureDoesNotCount(t *testing.T) {
	l := gatewayProtected(t)
	l.OK("service", "stop")
	file := filepath.Join(l.Dirs.State, "evidence.json")
	data, err := os.ReadFile(file)
	rig.Must(t, err)
	later := time.Now().Add(time.Hour).Format(time.RFC3339)
	l.Write(file, regexp.MustCompile(`("exercise":\s*\{\s*"time":\s*")[^"]+`).ReplaceAllString(string(data), "${1}"+later))
	l.StartBroker()
	l.Fallen(level.Integrated, level.Degraded, "within 24 hours")
}

func TestAKilledBrokerReadsNotProtectedWithTheTime(t *testing.T) {
	l := gatewayProtected(t)
	l.KillBroker()
	status := l.Fallen(level.Partial, level.Degraded, "protection ended at")
	if ago := time.Since(time.Unix(status.Ended, 0)); ago < 0 || ago > time.Hour || l.BrokerPID() != 0 {
		t.Errorf("%+v", status)
	}
}

func TestAPathThatNothingAdjudicatesIsNotVerified(t *testing.T) {
	l := gatewayProtected(t)
	l.Write(".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://llm.example.com"}}`)
	l.Refused(6, "nothing adjudicates the path", "verify")
	l.Fallen(level.Integrated, level.Degraded, "foreign base URL")
}

func TestObserveIsMonitoringAndItsLeakOutlastsIt(t *testing.T) {
	l := standInTool(t)
	l.Do("install", "--yes", "--profile", "observe-only")
	if result := launchTool(l); !strings.Contains(result.Stderr, "not enforcing") {
		t.Errorf("the run did not take the installed profile: %+v", result)
	}
	l.Refused(6, "would have reached the provider", "verify")
	if s := l.Status(); s.Level != "" || s.Protected || s.Headline != level.Monitoring || !s.Warns("nothing is protected") {
		t.Errorf("%+v", s)
	}
	l.Do("install", "--yes", "--profile", "strict")
	launchTool(l)
	l.Fallen(level.Integrated, "", "the exercise failed")
	l.Do("verify")
	l.At(level.GatewayProtected)
}

func TestAFileThatTheToolIgnoresIsNoEvidence(t *testing.T) {
	l := standInTool(t)
	l.Write(filepath.Join(l.User, ".claude/settings.json"), "{\n  // mine\n}\n")
	if plan := l.Do("install", "--yes"); !strings.Contains(plan, "ignores all of") {
		t.Errorf("the plan is silent: %s", plan)
	}
	launchTool(l)
	l.Fallen(level.Partial, level.Degraded, "comments")
}

func TestPolicyGivesTheMCPListsAndThePlanShowsNoSecret(t *testing.T) {
	l := standInTool(t)
	secret := scantest.Secret("GitHubToken")
	l.Write(filepath.Join(l.User, ".claude.json"), `{"mcpServers": {"code": {"command": "serve", "env": {"T": "`+secret+`"}}}}`)
	l.Policy(`[
		{"match": {"tool": ["mcp__mixed__read"]}, "decision": "allow"},
		{"match": {"tool": ["mcp__barred__*", "mcp__mixed__*", "mcp__single__write"]}, "decision": "deny"},
		{"match": {"tool": ["mcp__sometimes__*"], "confined": [false]}, "decision": "deny"},
		{"match": {"tool": ["mcp__welcome__*"]}, "decision": "allow"}]`)
	if plan := l.Do("install", "--yes", "--profile", "strict"); strings.Contains(plan, secret) || !strings.Contains(plan, `"wrap"`) {
		t.Errorf("the plan is %s", plan)
	}
	data, err := os.ReadFile(filepath.Join(l.User, ".claude/settings.json"))
	rig.Must(t, err)
	const want = `"deniedMcpServers":[{"serverName":"barred"}],"allowedMcpServers":[{"serverName":"code"},{"serverName":"welcome"}]`
	if got := strings.Join(strings.Fields(string(data)), ""); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}
