package later

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/harness"
	"agentctl/broker/store"
	"agentctl/platform/dirs"
)

// A memory is what a workspace's earlier runs mean for the next.
type memory struct {
	// Made are commits that runs made or fetched, and Accepted the digests of content that the user accepted.
	Made     []string `json:"made,omitzero"`
	Accepted []string `json:"accepted,omitzero"`
	// Allowances are the lists in which a harness noted what not to ask again, by its name and then by their key.
	Allowances map[string]map[string][]string `json:"allowances,omitzero"`
}

type memoryFile struct{ store.File[memory] }

func memoryOf(layout dirs.Layout, workspace string) memoryFile {
	path := filepath.Join(stateDir(layout, workspace), "memory.json")
	return memoryFile{store.File[memory]{Path: path, Version: 1, Remedy: "delete the file"}}
}

func (w *Watch) memory() memoryFile { return memoryOf(w.Dirs, w.Workspace) }

func (f memoryFile) update(change func(*memory)) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	lock, err := os.Open(filepath.Dir(f.Path))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	m, err := f.Read()
	if err != nil {
		return err
	}
	change(&m)
	return f.Write(m)
}

// latest adds to a list what it lacks, and drops the oldest past a bound.
func latest(list, more []string) []string {
	list = append(slices.DeleteFunc(list, func(item string) bool { return slices.Contains(more, item) }), more...)
	return list[max(len(list)-2*maxCommits, 0):]
}

// allowances returns the keys in a project's file that say what the user need not be asked again.
func allowances(path string) []string {
	return harness.Collect(func(h *harness.Harness) []string {
		if strings.HasSuffix(path, "/"+h.Files.Allowances.Name) {
			return h.Files.Allowances.Plain
		}
		return nil
	})
}

// keepAllowances notes those in a file that is about to be held.
func (w *Watch) keepAllowances(path string) error {
	i := slices.IndexFunc(harness.All(), func(h *harness.Harness) bool {
		name := h.Files.Allowances.Name
		return path == filepath.Join(w.Workspace, name) || path == filepath.Join(w.Dir, name)
	})
	doc, err := settings.Parse(path, Read(path).Content)
	if i < 0 || err != nil {
		return nil //nolint:nilerr // nor can the harness read it
	}
	h := harness.All()[i]
	return w.memory().update(func(m *memory) {
		lists := map[string][]string{}
		for _, key := range h.Files.Allowances.Plain {
			lists[key] = latest(m.Allowances[h.Name][key], settings.As[[]string](doc, strings.Split(key, ".")))
		}
		if m.Allowances == nil {
			m.Allowances = map[string]map[string][]string{}
		}
		m.Allowances[h.Name] = lists
	})
}

// Allowances returns what a harness was told not to ask again in a workspace's earlier runs, by its dotted key.
func Allowances(layout dirs.Layout, workspace string, h *harness.Harness) (map[string][]string, error) {
	m, err := memoryOf(layout, workspace).Read()
	return m.Allowances[h.Name], err
}
