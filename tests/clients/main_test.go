//go:build clients && linux

// Package clients drives agentctl with the real harnesses and everyday tools.
//
// The tests start themselves again in private mount, network and PID
// namespaces, with a clean environment and a scratch home. So they reach no
// network, cannot change this machine's settings, and leave no process behind.
package clients

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/tests/support/isolate"
	"agentctl/tests/support/rig"
)

// These variables are set only inside the namespaces.
const (
	realHomeVariable = isolate.RealHomeVariable
	realUIDVariable  = isolate.RealUIDVariable
)

func TestMain(m *testing.M) { isolate.Main(m, "harnesses", installHarnesses) }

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
