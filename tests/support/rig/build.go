// Package rig drives the built programs from tests, each test in a scratch home
// with a clean environment and a broker of its own.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// BinVariable names a directory of programs that are already built.
const BinVariable = "AGENTCTL_TEST_BIN"

// Main builds the programs and runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	cleanup, err := Build()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	cleanup()
	os.Exit(status)
}

// Build puts the programs where any user can run them, and sets BinVariable. It
// does nothing if that is set already.
func Build() (cleanup func(), err error) {
	if os.Getenv(BinVariable) != "" {
		return func() {}, nil
	}
	root, err := Root()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "agentctl-bin")
	if err != nil {
		return nil, err
	}
	cleanup = func() { os.RemoveAll(dir) }
	if err := build(root, dir); err != nil {
		cleanup()
		return nil, err
	}
	return cleanup, os.Setenv(BinVariable, dir)
}

// build links into the checkout, so that a program that has not changed is not
// linked again, and copies from there.
func build(root, dir string) error {
	kept := filepath.Join(root, "bin", "test")
	if err := os.MkdirAll(kept, 0o755); err != nil {
		return err
	}
	lock, err := os.Open(kept)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", kept+"/", "./agentctl/cmd/...", "./broker/cmd/...", "./helper/cmd/...")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(kept))
}

// Root returns the checkout's top directory.
func Root() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
}

// Program returns the path of one of the built programs.
func Program(name string) string { return filepath.Join(os.Getenv(BinVariable), name) }
