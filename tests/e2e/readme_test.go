package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// typeAtTerminal runs a shell line on a terminal, answers its prompts as a
// person would, and returns what it showed.
func typeAtTerminal(h *rig.Home, line string) (string, error) {
	cmd := h.Command("sh", "-c", line)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	attributes := &syscall.SysProcAttr{Credential: cmd.SysProcAttr.Credential, Setsid: true, Setctty: true}
	terminal, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 24, Cols: 80}, attributes)
	rig.Must(h.T, err)
	defer terminal.Close()
	answers := map[*regexp.Regexp]string{
		regexp.MustCompile(`(?i)(passphrase|again)[^\n]*: $`): tokenhost.Passphrase + "\r",
		regexp.MustCompile(`(?i)value[^\n]*: $`):              rand.Text() + "\r",
		regexp.MustCompile(`\[y/N\] $`):                       "y\r",
		regexp.MustCompile(`q quit`):                          "q",
	}
	var shown []byte
	for buf, answered := make([]byte, 4096), 0; err == nil; {
		var n int
		n, err = terminal.Read(buf)
		shown = append(shown, buf[:n]...)
		for prompt, answer := range answers {
			if prompt.Match(shown[answered:]) {
				fmt.Fprint(terminal, answer)
				answered = len(shown)
			}
		}
	}
	return string(shown), cmd.Wait()
}

func TestTheReadmesCommandsWorkInOrder(t *testing.T) {
	t.Parallel()
	h := rig.NewOrdinary(t)
	h.NeedSandbox()
	h.OK("service", "stop")
	// The client tests have the real ones.
	programs := filepath.Join(h.User, "bin")
	h.Write(filepath.Join(programs, "claude"), "#!/bin/sh\necho 9.0.0")
	h.Write(filepath.Join(programs, "gh"), "#!/bin/sh\ntest -n \"$GITHUB_TOKEN\"")
	h.Env = append(h.Env, "PATH="+programs+":"+rig.Program("")+":/usr/bin:/bin")

	root, err := rig.Root()
	rig.Must(t, err)
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	rig.Must(t, err)
	ran := 0
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(readme, -1) {
		for line := range strings.Lines(string(block[1])) {
			if strings.HasPrefix(line, "make ") {
				continue
			}
			if shown, err := typeAtTerminal(h, line); err != nil {
				t.Errorf("%s%v\n%s", line, err, shown)
			}
			ran++
		}
	}
	if notes, _ := os.ReadFile(filepath.Join(h.Workspace, "notes.txt")); len(notes) == 0 {
		t.Error("want the tour to give notes.txt back")
	}
	if _, err := os.Stat(filepath.Join(h.Workspace, "review.html")); ran < 5 || err != nil {
		t.Errorf("ran %d commands: %v", ran, err)
	}
}

func TestTheDemoPlaysEveryScene(t *testing.T) {
	t.Parallel()
	root, err := rig.Root()
	rig.Must(t, err)
	demo := exec.Command("go", "run", "./tests/demo")
	demo.Dir = root
	shown, err := demo.CombinedOutput()
	for _, want := range []string{"[REDACTED:StripeKey#", "Rule: startup-file", "got the real token", "Verified: "} {
		if err != nil || !strings.Contains(string(shown), want) {
			t.Fatalf("%v; want %q in:\n%s", err, want, shown)
		}
	}
}
