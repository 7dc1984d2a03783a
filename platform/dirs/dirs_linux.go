package dirs

import (
	"os"
	"path/filepath"
)

const (
	systemState = "/var/lib/agentctl"
	systemRun   = "/run/agentctl"
)

// perUser follows the XDG conventions. The sockets stay beside the state, not
// in XDG_RUNTIME_DIR, so that cron, ssh and the desktop find the same broker.
func perUser(home string) Layout {
	xdg := func(variable, fallback string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "agentctl")
		}
		return filepath.Join(home, fallback, "agentctl")
	}
	dirs := Under(xdg("XDG_STATE_HOME", ".local/state"))
	dirs.Config = xdg("XDG_CONFIG_HOME", ".config")
	// Not in ~/.cache: an overlay's upper layer cannot lie inside its lower.
	dirs.Cache = dirs.State + "-cache"
	return dirs
}
