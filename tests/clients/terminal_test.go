//go:build clients && linux

package clients

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// A window is an interactive shell under a tmux server of the test's own.
type window struct{ *scene }

func newWindow(s *scene) window {
	w := window{s}
	w.tmux("new-session", "-d", "-x", "100", "-y", "40", "PS1='shell> ' exec bash --norc")
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Log(w.screen())
		}
		w.tmux("kill-server")
	})
	w.await("shell>")
	return w
}

func (w window) tmux(args ...string) string {
	cmd := w.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", w.User + "/tmux.sock"}, args...)...)
	out, _ := (&exec.Cmd{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir, SysProcAttr: cmd.SysProcAttr}).CombinedOutput() // also after the test's end
	return string(out)
}

func (w window) screen() string       { return w.tmux("capture-pane", "-p") }
func (w window) press(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

func (w window) await(text string) {
	w.T.Helper()
	rig.Eventually(w.T, "the screen shows "+text, func() bool { return strings.Contains(w.screen(), text) })
}

// awaitPrompt waits until the shell has the terminal again.
func (w window) awaitPrompt() {
	w.T.Helper()
	rig.Eventually(w.T, "the shell prompts", func() bool { return strings.HasSuffix(strings.TrimSpace(w.screen()), "shell>") })
}

func TestInteractiveClaudeBehavesAsItDoesAlone(t *testing.T) {
	for _, launcher := range []string{"agentctl run --", "agentctl run --no-sandbox --"} {
		t.Run(launcher, func(t *testing.T) {
			needs(t, "tmux")
			s := newScene(t, mock.Turns(shell("echo typed > made")))
			s.Env = append(s.Env, "ANTHROPIC_AUTH_TOKEN="+s.key)
			s.Write(s.User+"/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, s.Workspace))
			w := newWindow(s)
			rule := func(width int) string { return "\n" + strings.Repeat("─", width) + "\n" }

			w.press(launcher+" claude --permission-mode default --allowedTools Bash", "Enter")
			w.await(rule(100))
			w.tmux("resize-window", "-x", "120", "-y", "40")
			w.await(rule(120))

			w.press("Do the task.")
			w.await("Do the task.")
			w.press("C-z")
			w.await("Stopped")
			w.awaitPrompt()
			w.press("clear; echo $((6*7))x", "Enter")
			w.await("42x")
			w.press("fg", "Enter")
			w.await(rule(120))
			w.press("Enter")
			w.await(mock.Done)

			w.press("unsent")
			w.await("unsent")
			w.press("C-c")
			rig.Eventually(t, "Ctrl-C has cleared the line", func() bool { return !strings.Contains(w.screen(), "unsent") })
			rig.Eventually(t, "the run ends", func() bool {
				w.press("C-c")
				return strings.Contains(w.screen(), "1 call allowed")
			})
			w.awaitPrompt()
			w.press("clear; stty -a | grep -o ' icanon .* echo ' && grep -c numStartups ~/.claude.json made", "Enter")
			w.await(".claude.json:1")
			if s.read("made") != "typed\n" {
				t.Error("the task was not done")
			}
		})
	}
}

func TestInteractiveCodexStartsInANewFolder(t *testing.T) {
	needs(t, "tmux")
	s := newScene(t, mock.Turns())
	s.Write(s.User+"/.codex/auth.json", fmt.Sprintf(`{"OPENAI_API_KEY": %q}`, s.key))
	w := newWindow(s)
	w.press("agentctl run -- codex 'Do the task.'", "Enter")
	w.await("Trust and continue")
	rig.Eventually(t, "the task is done", func() bool {
		w.press("Enter")
		return strings.Contains(w.screen(), mock.Done)
	})
}

func TestAQuestionLeavesAFullScreenProgramsCursorAlone(t *testing.T) {
	needs(t, "tmux", "curl")
	w := newWindow(newScene(t, nil))
	w.Write("draw", "#!/bin/sh\nstty -icanon; printf '\\n\\nleft'; curl -so /dev/null https://unlisted.test; echo right; read _\n")
	w.press("clear; agentctl run -- ./draw", "Enter")
	w.await("leftright")
	w.await("agentctl approve")
	w.press("Enter")
	w.await("1 host refused")
}

func TestJobControlWorksAsInAShell(t *testing.T) {
	needs(t, "tmux")
	w := newWindow(newScene(t, nil))
	w.press("agentctl run -- sh -c 'echo be$1; while read line; do echo got $line; done' sh gun | cat", "Enter")
	w.await("begun")
	w.press("C-z")
	w.await("Stopped")
	w.press("clear; echo re$1sumed; fg", "Enter")
	w.await("resumed")
	w.press("echoed", "Enter")
	w.await("got echoed")
	w.press("C-c")
	w.await("hosts refused")
	w.awaitPrompt()

	w.press("clear; PS1='inner> ' agentctl run -- bash --norc; echo status $?", "Enter")
	w.await("inner>\n")
	w.press("sh -c 'echo sle$1; exec sleep 600' sh eping", "Enter")
	w.await("sleeping")
	w.press("C-z")
	w.await("Stopped")
	w.press("kill -9 %1; wait; tty > /dev/tty; exit 3", "Enter")
	w.await("status 3")
	w.press("clear; echo $((6*7))x", "Enter")
	w.await("42x")
}
