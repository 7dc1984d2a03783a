package confine

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/platform/dirs"
)

// codexSettings is where Codex records that a folder is trusted. It does not
// start until that is saved.
const codexSettings = ".codex/config.toml"

// trustFile returns the path of codexSettings, or "" for any other harness.
func (c *Plan) trustFile() string {
	if !c.isHarnessState(codexSettings) {
		return ""
	}
	return dirs.Resolve(c.statePath(codexSettings))
}

// addTrust accepts one change to Codex's settings: a first decision on this
// workspace. It appends the table itself, since one put elsewhere could take over
// the keys that follow it.
func (c *Plan) addTrust(before, content []byte) ([]byte, error) {
	for _, dir := range []string{c.Workspace, c.Dir, filepath.Dir(c.Repo.Common)} {
		key := fmt.Sprintf("%q", dir)
		table := "[projects." + key + "]\ntrust_level = \"trusted\"\n"
		rest := strings.Replace(strings.ReplaceAll(string(content), "\r\n", "\n"), table, "", 1)
		if filepath.IsAbs(dir) && strings.Contains(string(content), key) && !strings.Contains(string(before), key) &&
			slices.Equal(strings.Fields(rest), strings.Fields(string(before))) {
			return fmt.Appendf(before, "\n%s", table), nil
		}
	}
	return nil, errors.New("a confined run cannot change a harness's settings; change them outside the run")
}
