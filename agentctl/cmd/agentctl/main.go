// Command agentctl launches coding agents under the broker, and is the
// operator's interface to it.
package main

import (
	"os"
	"runtime"

	"agentctl/agentctl/internal/cli"
	"agentctl/platform/sandbox"
)

// Only a lock that is taken during initialisation keeps main on the main thread, where a keeper must be.
func init() { runtime.LockOSThread() } //nolint:gochecknoinits // the runtime offers no other way

func main() {
	if sandbox.IsKeeper() {
		os.Exit(sandbox.Keep())
	}
	runtime.UnlockOSThread()
	os.Exit(cli.Main(os.Args[1:]))
}
