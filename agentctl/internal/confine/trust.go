package confine

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/platform/dirs"
)

// trustFile returns the path of the file in which the harness must record trust, or "".
func (c *Plan) trustFile() string {
	if c.Harness == nil || c.Harness.Files.Trust == "" {
		return ""
	}
	return dirs.Resolve(c.statePath(c.Harness.Files.Dir + "/" + c.Harness.Files.Trust))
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
