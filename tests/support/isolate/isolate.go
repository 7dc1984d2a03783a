//go:build linux

// Package isolate starts a suite again in private mount, network and PID namespaces, with a clean environment and a
// scratch home. So its tests reach no network, cannot change this machine's settings, and leave no process behind.
package isolate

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
	RealHomeVariable = "AGENTCTL_SUITE_REAL_HOME" // the home left behind
	RealUIDVariable  = "AGENTCTL_SUITE_REAL_UID"
	cacheVariable    = "AGENTCTL_SUITE_CACHE" // what install returned
)

// Main is a suite's TestMain. It calls install while there is still a network. The tests find the directory that
// it returns at $HOME/name, with its bin first on PATH.
func Main(m *testing.M, name string, install func() (dir string, err error)) {
	var err error
	if home := os.Getenv(RealHomeVariable); home == "" {
		err = restart(name, install)
	} else if err = furnish(home, name); err == nil {
		rig.Main(m)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) == 0 {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "cannot isolate the tests:", err)
		os.Exit(1)
	}
}

func restart(name string, install func() (string, error)) error {
	scratch, err := os.MkdirTemp("/var/tmp", "suite")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	env, err := cleanEnvironment(scratch, name, install)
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
func cleanEnvironment(scratch, name string, install func() (string, error)) ([]string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	cache, err := install()
	if err != nil {
		return nil, err
	}
	env := []string{
		RealHomeVariable + "=" + home, "HOME=" + scratch, "LANG=C.UTF-8", "GOPROXY=off",
		RealUIDVariable + "=" + strconv.Itoa(os.Geteuid()), cacheVariable + "=" + cache,
		"PATH=" + filepath.Join(scratch, name, "bin") + ":" + os.Getenv("PATH"),
		"AGENTCTL_TESTDATA=" + os.Getenv("AGENTCTL_TESTDATA"), "CI=" + os.Getenv("CI"),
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
// tools, and empty directories in place of this machine's own settings.
func furnish(realHome, name string) error {
	if os.Getppid() != 1 {
		return errors.New(RealHomeVariable + " is set outside the namespaces")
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
	tools := filepath.Join(os.Getenv("HOME"), name)
	return errors.Join(
		os.Chmod(os.Getenv("HOME"), 0o755),
		os.Mkdir(tools, 0o755),
		unix.Mount(os.Getenv(cacheVariable), tools, "", unix.MS_BIND, ""),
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
