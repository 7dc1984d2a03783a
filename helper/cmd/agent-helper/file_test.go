package main

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/helper/managed"
)

const (
	self    = "/usr/bin/agent-helper"
	hook    = "/usr/bin/agent-hook"
	foreign = `{"model": "the administrator's"}`
)

var (
	first  = managed.Settings{Hook: hook}.Encode()
	second = managed.Settings{Hook: hook, Deny: []string{"Read(~/.ssh/**)"}}.Encode()
)

// A machine is a scratch root in which the test's own account stands for root.
type machine struct {
	testing.TB
	helper
}

func newMachine(t testing.TB) *machine {
	m := &machine{t, helper{tree: managed.Tree{Root: t.TempDir(), Owner: uint32(os.Geteuid())}}}
	m.write(self, "", 0o755)
	m.write(hook, "", 0o755)
	m.mkdir(filepath.Dir(managed.Dir))
	return m
}

func (m *machine) at(name string) string { return filepath.Join(m.tree.Root, name) }

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) mkdir(name string) {
	m.must(os.MkdirAll(m.at(name), 0o755))
	for ; name != "/"; name = filepath.Dir(name) {
		m.must(os.Chmod(m.at(name), 0o755))
	}
	m.must(os.Chmod(m.tree.Root, 0o755))
}

func (m *machine) write(name, content string, mode fs.FileMode) {
	m.mkdir(filepath.Dir(name))
	m.must(os.WriteFile(m.at(name), []byte(content), mode))
	m.must(os.Chmod(m.at(name), mode))
}

func (m *machine) put(old, content []byte) error {
	return m.run(self, []string{"place", managed.Digest(old), managed.Digest(content)}, bytes.NewReader(content))
}

func (m *machine) take(old ...string) error {
	return m.run(self, append([]string{"remove"}, old...), nil)
}

// snapshot maps every path to its mode and bytes.
func (m *machine) snapshot() map[string]string {
	all := map[string]string{}
	m.must(filepath.Walk(m.tree.Root, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			data, _ := os.ReadFile(name)
			all[name] = info.Mode().String() + string(data)
		}
		return err
	}))
	return all
}

func (m *machine) unchanged(before map[string]string) {
	m.Helper()
	if after := m.snapshot(); !maps.Equal(before, after) {
		m.Fatalf("the tree changed:\n%q\nto\n%q", before, after)
	}
}

func TestPlacedFileReadsBack(t *testing.T) {
	m := newMachine(t)
	m.must(m.put(nil, first))
	if got := m.snapshot()[m.at(managed.Path)]; got != "-rw-r--r--"+string(first) {
		t.Fatalf("got %s", got)
	}
}

func TestRemovalRestoresTheEarlierFileOrNone(t *testing.T) {
	for name, earlier := range map[string][]byte{"none": nil, "foreign": []byte(foreign), "empty": {}} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.mkdir(managed.Dir)
			if earlier != nil {
				m.write(managed.Path, string(earlier), 0o640)
			}
			before := m.snapshot()
			m.must(m.put(earlier, first))
			m.must(m.put(first, second))
			m.must(m.take(managed.Digest(second)))
			m.unchanged(before)
		})
	}
}

func TestPackageRemovalUndoesOnlyOurFile(t *testing.T) {
	m := newMachine(t)
	m.must(m.take())
	m.write(managed.Path, foreign, 0o644)
	before := m.snapshot()
	m.must(m.take())
	m.unchanged(before)
	m.must(m.put([]byte(foreign), first))
	m.must(m.take())
	m.unchanged(before)
}

func TestFailedReadBackRollsBack(t *testing.T) {
	spoilers := map[string]func(*machine){
		"mode":  func(m *machine) { m.must(os.Chmod(m.at(managed.Path), 0o600)) },
		"bytes": func(m *machine) { m.write(managed.Path, "{}", 0o644) },
	}
	for how, spoil := range spoilers {
		for name, earlier := range map[string][]byte{"none": nil, "foreign": []byte(foreign), "ours": second} {
			t.Run(how+"/"+name, func(t *testing.T) {
				m := newMachine(t)
				if earlier != nil {
					m.write(managed.Path, string(earlier), 0o644)
				}
				before := m.snapshot()
				m.renamed = func() { spoil(m) }
				if err := m.put(earlier, first); err == nil || !strings.Contains(err.Error(), "did not read back") {
					t.Fatalf("got %v", err)
				}
				m.unchanged(before)
			})
		}
	}
}

func TestLeftoversOfACrashAreCleared(t *testing.T) {
	m := newMachine(t)
	m.write(managed.Dir+"/"+staged, "half", 0o600)
	m.write(managed.Dir+"/"+previous, "old", 0o644)
	m.must(m.put(nil, first))
	if entries, _ := os.ReadDir(m.at(managed.Dir)); len(entries) != 1 {
		t.Fatalf("got %v", entries)
	}
}

func TestRefusalsChangeNothingAndSayWhy(t *testing.T) {
	chmod := func(name string, mode fs.FileMode) func(*machine) {
		return func(m *machine) { m.mkdir(managed.Dir); m.must(os.Chmod(m.at(name), mode)) }
	}
	link := func(name string) func(*machine) {
		return func(m *machine) {
			m.mkdir("/elsewhere")
			m.mkdir(filepath.Dir(name))
			m.must(os.Symlink(m.at("/elsewhere"), m.at(name)))
		}
	}
	theirs := func(m *machine) { m.write(managed.Path, foreign, 0o644) }
	content := func(data []byte) func(*machine) error { return func(m *machine) error { return m.put(nil, data) } }
	for _, c := range []struct {
		name, why string
		arrange   func(*machine)
		act       func(*machine) error
	}{
		{name: "linked file", why: "symbolic link", arrange: link(managed.Path)},
		{name: "linked directory", why: "symbolic link", arrange: link(managed.Dir)},
		{name: "directory for a file", why: "not a regular file", arrange: func(m *machine) { m.mkdir(managed.Path) }},
		{name: "loose directory", why: "writable by others", arrange: chmod(managed.Dir, 0o775)},
		{name: "sticky directory", why: "writable by others", arrange: chmod(managed.Dir, 0o777|fs.ModeSticky)},
		{name: "loose parent", why: "writable by others", arrange: chmod(filepath.Dir(managed.Dir), 0o757)},
		{name: "loose root", why: "writable by others", arrange: chmod("/", 0o777)},
		{name: "closed directory", why: "not readable by all", arrange: chmod(managed.Dir, 0o750)},
		{name: "loose hook", why: "agent-hook is not on a root-owned path", arrange: chmod(hook, 0o777)},
		{name: "hook that cannot run", why: "not a program", arrange: chmod(hook, 0o644)},
		{name: "loose helper", why: "agent-helper is not on a root-owned path", arrange: chmod(self, 0o775)},
		{name: "foreign file", why: "not the file that was shown", arrange: theirs},
		{name: "not root", why: "not root", arrange: func(m *machine) { m.tree.Owner++ }},
		{name: "other keys", why: "not agentctl's", act: content([]byte(foreign))},
		{name: "too large", why: "limited to", act: content(make([]byte, managed.MaxSize+1))},
		{name: "other content", why: "not what was approved", act: func(m *machine) error {
			return m.run(self, []string{"place", managed.None, managed.Digest(first)}, bytes.NewReader(second))
		}},
		{name: "removing a foreign file", why: "left alone", arrange: theirs, act: func(m *machine) error {
			return m.take(managed.Digest([]byte(foreign)))
		}},
		{name: "a second helper", why: "locked by another", arrange: func(m *machine) {
			m.mkdir(managed.Dir)
			dir, _, err := m.lock("")
			m.must(err)
			m.Cleanup(func() { dir.Close() })
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t)
			if c.arrange != nil {
				c.arrange(m)
			}
			if c.act == nil {
				c.act = content(first)
			}
			before := m.snapshot()
			if err := c.act(m); err == nil || !strings.Contains(err.Error(), c.why) {
				t.Fatalf("got %v, want %q", err, c.why)
			}
			m.unchanged(before)
		})
	}
}

func TestAnotherAccountsPathIsNotTrusted(t *testing.T) {
	m := newMachine(t)
	m.tree.Owner++
	if err := m.tree.CheckProgram(hook); err == nil || !strings.Contains(err.Error(), "not owned by root") {
		t.Fatalf("got %v", err)
	}
}

func TestNoArgumentNamesAPath(t *testing.T) {
	m := newMachine(t)
	for _, args := range [][]string{nil, {"place"}, {"place", "none", "none", "/etc/passwd"}, {"remove", ""}, {"remove", "none", "/etc"}} {
		if err := m.run(self, args, nil); !errors.Is(err, errUsage) {
			t.Errorf("%q: got %v", args, err)
		}
	}
}
