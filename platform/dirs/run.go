package dirs

import "os"

// The variables that a run's processes are given.
const (
	SocketVariable = "AGENTCTL_SOCKET" // the agent socket that serves the run
	TokenVariable  = "AGENTCTL_TOKEN"  // lets its holder ask, and nothing else
	RunVariable    = "AGENTCTL_RUN"    // the run's public ID
)

// SandboxSocket is where a Linux sandbox has its run's agent socket.
const SandboxSocket = "/run/agentctl/run.sock"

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
