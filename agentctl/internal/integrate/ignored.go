package integrate

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ignored says why keys that read back from a file are still not in force, or returns "".
func (in *Integration) ignored(path string, data []byte) string {
	if in.ignores == nil || filepath.Ext(path) != ".json" || len(data) == 0 {
		return ""
	}
	if why := in.ignores(data); why != "" {
		return fmt.Sprintf("%s ignores all of %s while it has %s", in.Title, path, why)
	}
	return ""
}

func claudeIgnores(data []byte) string {
	if !jsontext.Value(bytes.TrimPrefix(data, []byte("\ufeff"))).IsValid() {
		return "comments or trailing commas"
	}
	return ""
}

func codexIgnores(data []byte) string {
	var members map[string]jsontext.Value
	if json.Unmarshal(data, &members) != nil {
		return "comments, trailing commas or a byte-order mark"
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if key != "hooks" && key != "description" {
			return fmt.Sprintf("the unknown key %q", key)
		}
	}
	return ""
}
