package dirs

import "path/filepath"

const (
	systemState = "/private/var/db/agentctl"
	// Not in /var/run: the broker listens for itself, and could not make its
	// directory there after a restart.
	systemRun = systemState + "/run"
)

func perUser(home string) Layout {
	dirs := Under(filepath.Join(home, "Library/Application Support/agentctl"))
	dirs.Cache = filepath.Join(home, "Library/Caches/agentctl")
	return dirs
}
