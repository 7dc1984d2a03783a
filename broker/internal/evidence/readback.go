package evidence

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/level"
	"agentctl/broker/userfs"
	"agentctl/helper/managed"
	"agentctl/platform/dirs"
)

// configuration is a digest of what an exercise depends on in the broker.
func (s *Store) configuration() string {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q", api.Release, s.ca)
	for _, path := range []string{
		s.broker.Dirs.ConfigFile(), s.broker.Dirs.PolicyFile(), dirs.AdminConfig, dirs.AdminPolicy,
	} {
		data, _ := userfs.Local.Read(path) // missing counts as empty; one that cannot be read stops every run
		fmt.Fprintf(digest, "%q", data)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// readManaged is the broker's own reading of the managed-settings file.
func readManaged(tree managed.Tree) level.ManagedFile {
	data, err := tree.Read()
	if err == nil && data == nil {
		err = errors.New(managed.Path + " is gone")
	}
	var settings managed.Settings
	if err == nil {
		settings, err = managed.Parse(data)
	}
	if err == nil {
		err = tree.CheckProgram(settings.Hook)
	}
	if err == nil {
		err = checkDropIns(tree, data)
	}
	if err != nil {
		return level.ManagedFile{Problem: "the managed-settings file does not read back: " + err.Error()}
	}
	return level.ManagedFile{Digest: managed.Digest(data)}
}

// checkDropIns fails if a file that Claude Code merges over ours could undo it.
func checkDropIns(tree managed.Tree, ours []byte) error {
	dir, err := tree.Open(managed.Dir + "/managed-settings.d")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if !strings.HasSuffix(name, ".json") || strings.HasPrefix(name, ".") {
			continue
		}
		data, err := tree.ReadAt(dir, name, true)
		if err != nil {
			return err
		}
		if len(data) > 0 && overrides(ours, data) {
			return fmt.Errorf("the drop-in %s overrides it", name)
		}
	}
	return err
}

// overrides reports whether merging a drop-in would change one of the switches in ours.
func overrides(ours, dropIn jsontext.Value) bool {
	var switches struct {
		HooksOnly   bool `json:"allowManagedHooksOnly"`
		RulesOnly   bool `json:"allowManagedPermissionRulesOnly"`
		ServersOnly bool `json:"allowManagedMcpServersOnly"`
		NoHooks     bool `json:"disableAllHooks"`
		Permissions struct {
			Bypass string `json:"disableBypassPermissionsMode"`
		} `json:"permissions"`
	}
	err := json.Unmarshal(ours, &switches)
	before := switches
	return errors.Join(err, json.Unmarshal(dropIn, &switches)) != nil || switches != before
}
