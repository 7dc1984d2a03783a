//go:build stress && linux

// Package stress holds the built programs to their promises under load and faults.
//
// The tests start themselves again in private mount, network and PID
// namespaces. Every fault is made there, on a tmpfs or in files of their own.
// With -short they do a twentieth of the work.
package stress

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"agentctl/tests/support/rig"
)

func TestMain(m *testing.M) {
	switch {
	case os.Args[0] == agentProgram:
		agentMain(os.Args[1], os.Args[2])
	case os.Getppid() == 1 && os.Getenv(isolated) != "":
		os.Exit(m.Run())
	}
	err := restartIsolated()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "stress:", err)
		os.Exit(1)
	}
}

const isolated = "AGENTCTL_STRESS_ISOLATED"

func restartIsolated() error {
	cleanup, err := rig.Build()
	if err != nil {
		return err
	}
	defer cleanup()
	args := []string{"--mount", "--net", "--pid", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	// The shell is process 1, and reaps the brokers that tests kill.
	const script = `ip link set lo up && { ! test -d /etc/agentctl || mount -t tmpfs tmpfs /etc/agentctl; } && "$@"; exit $?`
	cmd := exec.Command("unshare", append(append(args, "sh", "-c", script, "sh"), os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolated+"=1", "GOPROXY=off"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

// scaled is n, or a twentieth of it in the short form.
func scaled(n int) int {
	if testing.Short() {
		return n / 20
	}
	return n
}
