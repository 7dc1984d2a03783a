package rig

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentctl/platform/dirs"
	"agentctl/platform/peer"
)

const (
	// Nobody is the ordinary user that root's tests run programs as.
	Nobody = 65534
	// patience ends a command or a wait that has hung.
	patience = 2 * time.Minute
)

// A Home is one scratch user.
type Home struct {
	T testing.TB
	// Dirs are under AGENTCTL_HOME.
	Dirs dirs.Layout
	// Base holds all the rest. User is $HOME, and commands start in Workspace.
	Base, User, Workspace string
	// Env is the whole environment of its commands. Tests may add to it.
	Env []string

	credential *syscall.Credential
}

// New returns a Home for the current user. Its broker is stopped, and its files
// removed, when the test ends.
func New(t testing.TB) *Home { return newHome(t, nil) }

// NewOrdinary is New, except that root's commands run as Nobody. The test's own
// process can then not connect to the broker.
func NewOrdinary(t testing.TB) *Home {
	if os.Geteuid() != 0 {
		return New(t)
	}
	return newHome(t, &syscall.Credential{Uid: Nobody, Gid: Nobody})
}

func newHome(t testing.TB, credential *syscall.Credential) *Home {
	t.Helper()
	// Outside /tmp, which runs may write to and the classifier treats as scratch.
	base, err := os.MkdirTemp("/var/tmp", "actl")
	Must(t, err)
	base, err = filepath.EvalSymlinks(base)
	Must(t, err)
	h := &Home{T: t, Base: base, User: filepath.Join(base, "home"), credential: credential}
	h.Workspace, h.Dirs = filepath.Join(h.User, "project"), dirs.Under(filepath.Join(base, "agentctl"))
	h.Env = []string{"HOME=" + h.User, "AGENTCTL_HOME=" + h.Dirs.State, "PATH=" + Program("") + ":" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	h.Env = append(h.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+base+"/no-bus") // no notification reaches a real desktop
	Must(t, errors.Join(os.Chmod(base, 0o755), os.MkdirAll(h.Workspace, 0o755), os.Mkdir(h.Dirs.State, 0o700)))
	h.Own(base)
	t.Cleanup(h.remove)
	return h
}

func (h *Home) remove() {
	if pid := h.BrokerPID(); pid != 0 {
		h.KillBroker()
	}
	if log, _ := os.ReadFile(h.Dirs.LogFile()); h.T.Failed() && len(log) > 0 {
		h.T.Logf("the broker's log:\n%s", log)
	}
	_ = filepath.WalkDir(h.Base, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	os.RemoveAll(h.Base)
}

// BrokerPID returns the process that serves this home, or 0.
func (h *Home) BrokerPID() int {
	conn, err := peer.Dial(h.Dirs.AgentSocket())
	if err != nil {
		return 0
	}
	defer conn.Close()
	cred, _ := peer.Identify(conn)
	return cred.PID
}

// KillBroker sends this home's broker SIGKILL, and waits until it is gone.
func (h *Home) KillBroker() {
	h.T.Helper()
	pid := h.BrokerPID()
	if pid == 0 {
		h.T.Fatal("no broker is running")
	}
	Must(h.T, syscall.Kill(pid, syscall.SIGKILL))
	Eventually(h.T, "the broker is gone", func() bool { return h.BrokerPID() != pid })
}

// Own gives a tree to the home's user.
func (h *Home) Own(dir string) {
	if h.credential != nil {
		Must(h.T, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, Nobody, Nobody) }))
	}
}

// Write creates a file of the user's, and its directories, and returns its
// path. A relative path is in the workspace. A script is made executable.
func (h *Home) Write(path, content string) string {
	h.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.Workspace, path)
	}
	top := path
	for _, err := os.Stat(filepath.Dir(top)); err != nil; _, err = os.Stat(filepath.Dir(top)) {
		top = filepath.Dir(top)
	}
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	Must(h.T, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)))
	h.Own(top)
	return path
}

// Config writes config.json.
func (h *Home) Config(content string) { h.Write(h.Dirs.ConfigFile(), content) }

// Policy writes the user's policy.json.
func (h *Home) Policy(content string) { h.Write(h.Dirs.PolicyFile(), content) }

// Command prepares any program to run as the home's user, in its workspace and
// with no terminal. Ours are found by name. It is killed when the test ends.
func (h *Home) Command(name string, args ...string) *exec.Cmd {
	if strings.HasPrefix(name, "agent") {
		name = Program(name)
	}
	ctx, cancel := context.WithTimeout(h.T.Context(), patience)
	h.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = h.Workspace, append([]string(nil), h.Env...), 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.credential, Setsid: true}
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Run runs agentctl.
func (h *Home) Run(args ...string) Result { return h.Feed("", args...) }

// Feed runs agentctl with the given standard input.
func (h *Home) Feed(stdin string, args ...string) Result {
	h.T.Helper()
	cmd := h.Command("agentctl", args...)
	cmd.Stdin = strings.NewReader(stdin)
	return h.Start(cmd)()
}

// OK runs agentctl, requires success, and returns its standard output.
func (h *Home) OK(args ...string) string {
	h.T.Helper()
	result := h.Run(args...)
	if result.Exit != 0 {
		h.T.Fatalf("agentctl %q: %+v", args, result)
	}
	return result.Stdout
}

// Start starts cmd, and returns the function that waits for it.
func (h *Home) Start(cmd *exec.Cmd) (wait func() Result) {
	h.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Must(h.T, cmd.Start())
	return func() Result {
		_ = cmd.Wait()
		return Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: cmd.ProcessState.ExitCode()}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until something holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience / 4); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
