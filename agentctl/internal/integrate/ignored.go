package integrate

import (
	"fmt"
	"path/filepath"
)

// ignored says why keys that read back from a file are still not in force, or returns "".
func (in *Integration) ignored(path string, data []byte) string {
	if in.setup.Ignores == nil || filepath.Ext(path) != ".json" || len(data) == 0 {
		return ""
	}
	if why := in.setup.Ignores(data); why != "" {
		return fmt.Sprintf("%s ignores all of %s while it has %s", in.Title, path, why)
	}
	return ""
}
