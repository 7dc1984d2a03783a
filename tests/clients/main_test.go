//go:build clients && linux

// Package clients drives agentctl with the real harnesses and everyday tools.
//
// The tests start themselves again in private mount, network and PID
// namespaces, with a clean environment and a scratch home. So they reach no
// network, cannot change this machine's settings, and leave no process behind.
package clients

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/tests/support/rig"
)

// These variables are set only inside the namespaces.
const (
	realHomeVariable = "AGENTCTL_CLIENTS_REAL_HOME" // the home left behind
	realUIDVariable  = "AGENTCTL_CLIENTS_REAL_UID"
	cacheVariable    = "AGENTCTL_CLIENTS_CACHE" // where the harnesses are installed
)

func TestMain(m *testing.M) {
	var err error
	if home := os.Getenv(realHomeVariable); home == "" {
		err = restartIsolated()
	} else if err = furnish(home); err == nil {
		rig.Main(m)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) == 0 {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "clients:", err)
		os.Exit(1)
	}
}

func restartIsolated() error {
	scratch, err := os.MkdirTemp("/var/tmp", "clients")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	env, err := cleanEnvironment(scratch)
	if err != nil {
		return err
	}
	// The shell is process 1, and reaps the brokers that tests leave behind.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `"$@"; exit $?`, "sh"}, os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID,
		Pdeathsig:  unix.SIGKILL,
	}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd.Run()
}

// cleanEnvironment keeps only what Go needs to build the programs offline.
func cleanEnvironment(scratch string) ([]string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	cache, err := installHarnesses()
	if err != nil {
		return nil, err
	}
	env := []string{
		realHomeVariable + "=" + home, "HOME=" + scratch, "LANG=C.UTF-8", "GOPROXY=off",
		realUIDVariable + "=" + strconv.Itoa(os.Geteuid()), cacheVariable + "=" + cache,
		"PATH=" + filepath.Join(scratch, "harnesses", "bin") + ":" + os.Getenv("PATH"),
		"AGENTCTL_TESTDATA=" + os.Getenv("AGENTCTL_TESTDATA"),
	}
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"}
	values, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	for i, value := range strings.SplitN(strings.TrimSuffix(string(values), "\n"), "\n", len(names)) {
		env = append(env, names[i]+"="+value)
	}
	return env, nil
}

// furnish prepares the new namespaces: their own /proc, loopback, the
// harnesses, and empty directories in place of this machine's own settings.
func furnish(realHome string) error {
	if os.Getppid() != 1 {
		return errors.New(realHomeVariable + " is set outside the namespaces")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	for _, dir := range []string{
		"/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/agentctl",
		realHome + "/.claude", realHome + "/.codex", realHome + "/.gemini",
	} {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("hiding %s: %w", dir, err)
		}
	}
	// The cache may be in a home that the tests' ordinary user cannot enter.
	harnesses := filepath.Join(os.Getenv("HOME"), "harnesses")
	return errors.Join(
		os.Chmod(os.Getenv("HOME"), 0o755),
		os.Mkdir(harnesses, 0o755),
		unix.Mount(os.Getenv(cacheVariable), harnesses, "", unix.MS_BIND, ""),
		raiseLoopback(),
	)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// privateEtc makes /etc writable until the test ends, in a layer that only
// these namespaces see. It skips the test where the kernel allows no overlay.
func privateEtc(t *testing.T) {
	t.Helper()
	layer := t.TempDir()
	mount(t, layer, "mode=755")
	rig.Must(t, os.Mkdir(layer+"/upper", 0o755))
	rig.Must(t, os.Mkdir(layer+"/work", 0o755))
	// A character device 0:0 is overlayfs's mark for "not there".
	for _, name := range []string{"claude-code", "codex", "gemini-cli", "agentctl"} {
		rig.Must(t, unix.Mknod(layer+"/upper/"+name, unix.S_IFCHR, 0))
	}
	rig.Must(t, os.WriteFile(layer+"/upper/hosts", []byte("127.0.0.1 localhost\n"), 0o644))
	if err := unix.Mount("overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir="+layer+"/upper,workdir="+layer+"/work"); err != nil {
		t.Skipf("no overlay on /etc: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount("/etc", unix.MNT_DETACH) })
}
