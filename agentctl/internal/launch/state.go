package launch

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

	"agentctl/platform/durable"
	"agentctl/platform/sandbox"
)

// sessionDirs hold scripts that a harness's other sessions, outside, go on
// running. A confined one gets its own.
var sessionDirs = []string{".claude/shell-snapshots", ".claude/session-env"}

// programKeys are the members of ~/.claude.json, and of each of its projects,
// that start programs or let a repository start them.
var programKeys = []string{
	"mcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers", "enabledMcpServers",
	"disabledMcpServers", "allowedTools", "env", "apiKeyHelper", "hooks", "statusLine",
}

func (l *launch) isHarnessState(path string) bool {
	return l.harness != nil && slices.ContainsFunc(l.harness.State, func(state string) bool {
		return path == state || strings.HasSuffix(state, "/") && strings.HasPrefix(path+"/", state)
	})
}

// statePath says where the harness has something that is usually at path in the home.
func (l *launch) statePath(path string) string {
	moved := l.env[l.harness.HomeVariable]
	if moved == "" {
		return filepath.Join(l.home, path)
	}
	if l.harness.HomeVariable != "GEMINI_CLI_HOME" { // which moves the home, where the others move the directory
		path = strings.TrimPrefix(path, l.harness.State[0])
	}
	return filepath.Join(resolve(moved), path)
}

// addHarnessState makes the harness's logins and history writable.
func (l *launch) addHarnessState() error {
	if l.harness == nil {
		return nil
	}
	for _, state := range l.harness.State {
		if !strings.HasSuffix(state, "/") {
			continue
		}
		dir := resolve(l.statePath(state))
		if err := os.MkdirAll(dir, 0o700); err == nil {
			l.writable = append(l.writable, dir)
		} else if !l.inSandbox {
			return fmt.Errorf("%s's state: %w", l.harness.Title, err)
		}
	}
	return nil
}

// shareHarnessFile gives the harness a copy of the file in which it keeps its
// login beside its MCP servers. What is harmless is carried back afterwards.
func (l *launch) shareHarnessFile() error {
	if l.harness == nil {
		return nil
	}
	p := l.policy
	if path := l.trustFile(); path != "" && !slices.Contains(l.Write, path) {
		l.filter(sandbox.Filtered{Path: path})
	}
	for _, dir := range sessionDirs {
		if path := resolve(l.statePath(dir)); layered && l.isHarnessState(dir) && os.MkdirAll(path, 0o700) == nil {
			p.Private = append(p.Private, path)
		}
	}
	i := slices.IndexFunc(l.harness.State, func(state string) bool { return !strings.HasSuffix(state, "/") })
	if i < 0 {
		return nil
	}
	path := resolve(l.statePath(l.harness.State[i]))
	if l.inSandbox || slices.Contains(l.Write, path) {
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
	l.filter(sandbox.Filtered{Path: path, Copy: l.scratch.copyFile()})
	if layered {
		err = os.WriteFile(l.scratch.copyFile(), original, 0o600)
	} else {
		err = os.Symlink(path, l.scratch.copyFile()) // the harness writes the file itself
	}
	return errors.Join(err, os.WriteFile(l.scratch.originalFile(), original, 0o600), os.Symlink(path, l.scratch.sharedLink()))
}

func (s *scratch) copyFile() string     { return filepath.Join(s.dir, "copy") }
func (s *scratch) originalFile() string { return filepath.Join(s.dir, "original") }
func (s *scratch) sharedLink() string   { return filepath.Join(s.dir, "shared") }

// saveCopy carries the harness's changes over to the shared file, which other
// sessions may have changed meanwhile.
func (s *scratch) saveCopy() error {
	path, err := os.Readlink(s.sharedLink())
	if err != nil {
		return nil // the run had no copy
	}
	if info, err := os.Stat(s.copyFile()); err == nil && info.Size() > sandbox.MaxFiltered {
		return fmt.Errorf("the run's changes to %s were dropped: it grew past %d MiB", path, sandbox.MaxFiltered>>20)
	}
	current := path
	if !layered {
		current = s.originalFile()
	}
	var versions [3]object
	for i, file := range []string{s.originalFile(), s.copyFile(), current} {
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
