package rig

import (
	"os"
	"testing"
)

// InCI reports whether everything that the tests need is meant to be there.
func InCI() bool { return os.Getenv("CI") == "true" }

// Lacks skips a test for want of something, such as a sandbox. In CI it fails the test instead, since a suite that
// skips everything would look green.
func Lacks(t testing.TB, what string, why any) {
	t.Helper()
	if InCI() {
		t.Fatalf("wanted %s, which CI must have; got: %v", what, why)
	}
	t.Skipf("this needs %s: %v", what, why)
}

// NeedSandbox ends the test unless a confined run can start. It leaves the home's broker running.
func (h *Home) NeedSandbox() {
	h.T.Helper()
	if result := h.Run("run", "--", "true"); result.Exit != 0 {
		Lacks(h.T, "a sandbox", result.Stderr)
	}
}
