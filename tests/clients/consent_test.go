//go:build clients && linux

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentctl/broker/audit"
	"agentctl/broker/level"
	"agentctl/helper/managed"
	"agentctl/tests/support/ladder"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

func TestOnATerminalEachChangeWaitsForConsent(t *testing.T) {
	needs(t, "tmux")
	password := privateSudo(t)
	s := newScene(t, nil)
	const servers = `{"mcpServers": {"notes": {"command": "serve"}}}`
	file := s.Write(filepath.Join(s.User, ".claude.json"), servers)
	l, w, before := ladder.Tool{Home: s.Home, Name: claude.name}, newWindow(s), snapshot(file, s.User+"/.claude", managed.Dir)
	// converse runs the install, and answers each prompt with the word after it.
	converse := func(exit int, turns ...string) {
		w.press("clear; agentctl integrations install claude-code "+withManaged+"; echo exit=$?", "Enter")
		for turn := range slices.Chunk(turns, 2) {
			if w.await(turn[0]); turn[1] == "C-c" {
				w.press(turn[1])
			} else {
				w.press(turn[1], "Enter")
			}
		}
		w.await(fmt.Sprint("exit=", exit))
	}
	const wrap, change, sudo = "mcp wrap`: notes?", "Make these changes?", "password for"
	converse(9, wrap, "y", change, "n")
	converse(9, wrap, "y", change, "y", sudo, "C-c")
	requireSame(t, snapshot(file, s.User+"/.claude", managed.Dir), before)
	l.At(level.Detected)

	converse(0, wrap, "n", change, "y", sudo, password)
	data, _ := os.ReadFile(file)
	if _, err := os.Stat(managed.Path); err != nil || string(data) != servers {
		t.Errorf("%v: %s", err, data)
	}
	// Neither sudo's own memory of a password, nor ours, spares the next change.
	w.press("clear; sudo -n true; sudo -v; agentctl integrations remove claude-code --yes; echo exit=$?", "Enter")
	w.await("a password is required")
	w.await(sudo)
	w.press(password, "Enter")
	rig.Eventually(t, "sudo asks again", func() bool {
		screen := strings.TrimSpace(w.screen())
		return strings.Contains(screen, "\n-}") && strings.HasSuffix(screen, sudo+" nobody:")
	})
}

func TestABrokerThatHangsVerifiesNothing(t *testing.T) {
	s := newScene(t, mock.Turns())
	l, pid := s.climb(claude), s.BrokerPID()
	rig.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	l.Refused(6, "does not answer", "verify")
}

func TestIdleClaudeCodeRaisesNoQuestion(t *testing.T) {
	needs(t, "tmux")
	s := newScene(t, mock.Turns())
	s.Env = append(s.Env, "ANTHROPIC_AUTH_TOKEN="+s.key)
	s.Write(s.User+"/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, s.Workspace))
	w := newWindow(s)
	w.press("agentctl run -- claude --permission-mode default", "Enter")
	w.await(strings.Repeat("─", 100))
	w.press("Do the task.")
	w.await("Do the task.")
	w.press("Enter")
	w.await(mock.Done)
	if slices.ContainsFunc(s.Records(), func(r audit.Record) bool { return r.Approval != "" }) {
		t.Error("it raised a question")
	}
}
