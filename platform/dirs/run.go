package dirs

import (
	"os"
	"path/filepath"
	"runtime"
)

// The variables that a run's processes are given.
const (
	SocketVariable = "AGENTCTL_SOCKET" // the agent socket that serves the run
	TokenVariable  = "AGENTCTL_TOKEN"  // lets its holder ask, and nothing else
	RunVariable    = "AGENTCTL_RUN"    // the run's public ID
)

// SandboxSocket is where a Linux sandbox has its run's agent socket.
const SandboxSocket = "/run/agentctl/run.sock"

// InSandbox reports whether this process is in a confined run. On macOS it goes by the socket's name, so it is no
// proof: the broker finds out for itself.
func InSandbox() bool {
	if runtime.GOOS == "darwin" {
		return filepath.Base(RunSocket()) == filepath.Base(SandboxSocket)
	}
	return Exists(SandboxSocket)
}

// RunSocket returns the agent socket of the run that this process is in, or ""
// outside any run. A Linux sandbox is recognised even with an empty environment.
func RunSocket() string {
	if socket := os.Getenv(SocketVariable); socket != "" {
		return socket
	}
	if _, err := os.Stat(SandboxSocket); err == nil {
		return SandboxSocket
	}
	return ""
}
