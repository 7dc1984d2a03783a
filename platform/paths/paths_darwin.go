package paths

import "path/filepath"

func perUser(home string) Dirs {
	dirs := Under(filepath.Join(home, "Library/Application Support/agentctl"))
	dirs.Cache = filepath.Join(home, "Library/Caches/agentctl")
	return dirs
}
