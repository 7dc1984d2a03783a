//go:build linux

// Package sandbox holds `agentctl run` to its promises, as an ordinary user, on
// files, sockets and servers that each test makes for itself.
package sandbox

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"agentctl/tests/support/rig"
)

// probeDir holds this executable under the name probe, where any user can run it.
var probeDir string

func TestMain(m *testing.M) {
	var err error
	status := 0
	if filepath.Base(os.Args[0]) == "probe" {
		err = probe(os.Args[1], os.Args[2:])
	} else {
		status, err = runTests(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func runTests(m *testing.M) (int, error) {
	cleanup, err := rig.Build()
	if err != nil {
		return 0, err
	}
	defer cleanup()
	if probeDir, err = os.MkdirTemp("/var/tmp", "probe"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(probeDir)
	self, err := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, os.Chmod(probeDir, 0o755), os.WriteFile(probeDir+"/probe", self, 0o755)); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// The flags of the two kinds of run.
var (
	confined   []string
	unconfined = []string{"--no-sandbox"}
)

// A user is a scratch home whose PATH has the probe, git, and no package manager
// to be asked for its registries.
type user struct{ *rig.Home }

var unavailable struct {
	once sync.Once
	why  string
}

func newUser(t *testing.T) user { return furnish(t, rig.NewOrdinary) }

func furnish(t *testing.T, newHome func(testing.TB) *rig.Home) user {
	t.Helper()
	t.Parallel()
	u := user{newHome(t)}
	tools := filepath.Join(u.Base, "tools")
	rig.Must(t, os.Mkdir(tools, 0o755))
	for _, name := range strings.Fields("sh cat env git id ln ls mkdir mv rm sleep touch chmod grep setsid head cp stty sed basename uname tr wc") {
		if program, err := exec.LookPath(name); err == nil {
			rig.Must(t, os.Symlink(program, filepath.Join(tools, name)))
		}
	}
	u.Env = append(u.Env, "PATH="+rig.Program("")+":"+probeDir+":"+tools, "BASE="+u.Base)
	unavailable.once.Do(func() {
		if result := u.sh(confined, ":"); strings.Contains(result.Stderr, "cannot confine the run") {
			unavailable.why = result.Stderr
		}
	})
	if unavailable.why != "" {
		rig.Lacks(t, "a sandbox", unavailable.why)
	}
	return u
}

func (u user) command(flags []string, script string) *exec.Cmd {
	return u.Command("agentctl", slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})...)
}

// sh runs a script under agentctl run. It stops at its first failure.
func (u user) sh(flags []string, script string) rig.Result {
	u.T.Helper()
	return u.Start(u.command(flags, script))()
}

// works returns the output of a script that must succeed.
func (u user) works(flags []string, script string) string {
	u.T.Helper()
	result := u.sh(flags, script)
	if result.Exit != 0 {
		u.T.Fatalf("%q %s: %+v", flags, script, result)
	}
	return result.Stdout
}

// fails returns all that a script printed, which must have started and then failed.
func (u user) fails(flags []string, script string) string {
	u.T.Helper()
	result := u.sh(flags, "echo started; "+script)
	if result.Exit == 0 || result.Exit == 127 || !strings.HasPrefix(result.Stdout, "started\n") {
		u.T.Errorf("%q %s: should have failed by itself: %+v", flags, script, result)
	}
	return result.Stdout + result.Stderr
}

// stopped requires each script to fail confined, and then to work unconfined.
func (u user) stopped(scripts ...string) {
	u.T.Helper()
	for _, script := range scripts {
		u.fails(confined, script)
		u.works(unconfined, script)
	}
}

// outside runs a script without agentctl.
func (u user) outside(script string) string {
	u.T.Helper()
	result := u.Start(u.Command("/bin/sh", "-ec", script))()
	if result.Exit != 0 {
		u.T.Fatalf("%s: %+v", script, result)
	}
	return result.Stdout
}

func (u user) inHome(path string) string { return filepath.Join(u.User, path) }

// withGit makes the workspace a repository with one commit.
func (u user) withGit() user {
	u.T.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		u.T.Skip(err)
	}
	u.Write(u.inHome(".gitconfig"), "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n")
	u.outside("git init -q; echo one > file; git add file; git commit -qm one")
	return u
}

func (u user) wantIn(text string, parts ...string) {
	u.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.T.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// A session is a script that the test talks to while it runs.
type session struct {
	t      testing.TB
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
}

func (u user) begin(flags []string, script string) *session {
	u.T.Helper()
	s := &session{t: u.T, cmd: u.command(flags, script)}
	out, theirs, err := os.Pipe()
	rig.Must(u.T, err)
	defer theirs.Close()
	u.T.Cleanup(func() { out.Close() })
	s.out, s.cmd.Stdout, s.cmd.Stderr = bufio.NewReader(out), theirs, &s.stderr
	s.in, err = s.cmd.StdinPipe()
	rig.Must(u.T, errors.Join(err, s.cmd.Start()))
	return s
}

// line returns the script's next line.
func (s *session) line() string {
	s.t.Helper()
	line, err := s.out.ReadString('\n')
	if err != nil {
		s.t.Fatalf("the script ended early: %+v", s.finish())
	}
	return strings.TrimSuffix(line, "\n")
}

// resume answers the script's `read`.
func (s *session) resume() { fmt.Fprintln(s.in) }

// finish closes the script's input, and waits until nothing holds its output.
func (s *session) finish() rig.Result {
	s.in.Close()
	rest, _ := io.ReadAll(s.out)
	_ = s.cmd.Wait()
	return rig.Result{Stdout: string(rest), Stderr: s.stderr.String(), Exit: s.cmd.ProcessState.ExitCode()}
}
