package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/rundir"
	"agentctl/platform/dirs"
	"agentctl/platform/durable"
	"agentctl/platform/sandbox"
)

// programKeys are the members of ~/.claude.json, and of each of its projects,
// that start programs or let a repository start them.
var programKeys = []string{
	"mcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers", "enabledMcpServers",
	"disabledMcpServers", "allowedTools", "env", "apiKeyHelper", "hooks", "statusLine",
}

func (c *Plan) isHarnessState(path string) bool {
	return c.Harness != nil && (path == c.Harness.Files.Beside || strings.HasPrefix(path, c.Harness.Files.Dir+"/"))
}

// statePath says where the harness has something that is usually at path in the home.
func (c *Plan) statePath(path string) string {
	files, moved := &c.Harness.Files, c.Vars[c.Harness.Files.Variable]
	if moved != "" {
		moved = dirs.Resolve(moved)
	}
	dir, beside := files.Locate(c.Home, moved)
	if path == files.Beside {
		return beside
	}
	return filepath.Join(dir, strings.TrimPrefix(path, files.Dir))
}

// addHarnessState makes the harness's logins and history writable.
func (c *Plan) addHarnessState() error {
	if c.Harness == nil {
		return nil
	}
	dir := dirs.Resolve(c.statePath(c.Harness.Files.Dir))
	if err := os.MkdirAll(dir, 0o700); err == nil {
		c.Writable = append(c.Writable, dir)
	} else if !c.Nested {
		return fmt.Errorf("%s's state: %w", c.Harness.Title, err)
	}
	return nil
}

// shareHarnessFile gives the harness a copy of the file in which it keeps its
// login beside its MCP servers. What is harmless is carried back afterwards.
func (c *Plan) shareHarnessFile() error {
	if c.Harness == nil {
		return nil
	}
	p := c.Policy
	if path := c.trustFile(); path != "" && !slices.Contains(c.Write, path) {
		c.filter(sandbox.Filtered{Path: path})
	}
	for _, dir := range c.Harness.Files.InDir(c.Harness.Files.Sessions...) {
		if path := dirs.Resolve(c.statePath(dir)); layered && c.isHarnessState(dir) && os.MkdirAll(path, 0o700) == nil {
			p.Private = append(p.Private, path)
		}
	}
	if c.Harness.Files.Beside == "" {
		return nil
	}
	path := dirs.Resolve(c.statePath(c.Harness.Files.Beside))
	if c.Nested || slices.Contains(c.Write, path) {
		return nil
	}
	original, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		original = []byte("{}\n")
		err = durable.WriteFile(path, original, 0o600)
	}
	if err != nil {
		return err
	}
	c.filter(sandbox.Filtered{Path: path, Copy: copyFile(c.Scratch)})
	if layered {
		err = os.WriteFile(copyFile(c.Scratch), original, 0o600)
	} else {
		err = os.Symlink(path, copyFile(c.Scratch)) // the harness writes the file itself
	}
	return errors.Join(err, os.WriteFile(originalFile(c.Scratch), original, 0o600),
		os.Symlink(path, sharedLink(c.Scratch)))
}

func copyFile(s *rundir.Scratch) string     { return filepath.Join(s.Dir, "copy") }
func originalFile(s *rundir.Scratch) string { return filepath.Join(s.Dir, "original") }
func sharedLink(s *rundir.Scratch) string   { return filepath.Join(s.Dir, "shared") }

// SaveCopy carries the harness's changes over to the shared file, which other
// sessions may have changed meanwhile.
func SaveCopy(s *rundir.Scratch) error {
	path, err := os.Readlink(sharedLink(s))
	if err != nil {
		return nil // the run had no copy
	}
	if info, err := os.Stat(copyFile(s)); err == nil && info.Size() > sandbox.MaxFiltered {
		return fmt.Errorf("the run's changes to %s were dropped: it grew past %d MiB", path, sandbox.MaxFiltered>>20)
	}
	current := path
	if !layered {
		current = originalFile(s)
	}
	var versions [3]object
	for i, file := range []string{originalFile(s), copyFile(s), current} {
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &versions[i], jsontext.AllowInvalidUTF8(true))
		}
		if err != nil {
			return fmt.Errorf("the run's changes to %s were dropped: %w", path, err)
		}
	}
	merged := mergeState(versions[0], versions[1], versions[2])
	if layered && maps.EqualFunc(merged, versions[2], sameJSON) {
		return nil
	}
	return durable.WriteFile(path, append(encode(merged), '\n'), 0o600)
}

type object map[string]jsontext.Value

func encode(o object) jsontext.Value {
	// It cannot fail: every value has just been parsed with the same option.
	data, _ := json.Marshal(o, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return data
}

func (o object) child(name string) (child object) {
	_ = json.Unmarshal(o[name], &child, jsontext.AllowInvalidUTF8(true)) // anything else counts as empty
	return child
}

func sameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	_, _ = a.Compact(), b.Compact()
	return string(a) == string(b)
}

// mergeState applies to current the changes from original to changed, except
// those to programKeys.
func mergeState(original, changed, current object) object {
	merged := mergeMembers(original, changed, current, "projects")
	was, now, projects := original.child("projects"), changed.child("projects"), object{}
	maps.Copy(projects, current.child("projects"))
	for dir := range now {
		if !sameJSON(was[dir], now[dir]) {
			projects[dir] = encode(mergeMembers(was.child(dir), now.child(dir), projects.child(dir), ""))
		}
	}
	if len(projects) > 0 {
		merged["projects"] = encode(projects)
	}
	return merged
}

func mergeMembers(original, changed, current object, except string) object {
	merged := object{}
	maps.Copy(merged, current)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(original)), maps.Keys(changed)) {
		switch {
		case name == except || slices.Contains(programKeys, name) || sameJSON(original[name], changed[name]):
		case changed[name] == nil:
			delete(merged, name)
		default:
			merged[name] = changed[name]
		}
	}
	return merged
}
