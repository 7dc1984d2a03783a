package classify_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	_ "agentctl/tests/support/seeded"
)

const (
	home      = "/home/dev"
	workspace = home + "/project"
)

// A disk maps each path to "" for a file, "/" for a directory, or "->TARGET".
type disk map[string]string

func newDisk(entries ...string) disk {
	d := disk{}
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		if d[path.Clean(name)] = ""; isLink {
			d[name] = "->" + target
		}
		for dir := path.Dir(name); d[dir] == ""; dir = path.Dir(dir) {
			d[dir] = "/"
		}
	}
	return d
}

func (d disk) Resolve(name string) (string, error) {
	resolved := "/"
	for step := range strings.SplitSeq(name, "/") {
		resolved = path.Join(resolved, step)
		if target, ok := strings.CutPrefix(d[resolved], "->"); ok {
			resolved = target
		}
	}
	return resolved, nil
}

func (d disk) Stat(name string) (info userfs.Info, err error) {
	name, _ = d.Resolve(name)
	kind, ok := d[name]
	if !ok {
		return info, fs.ErrNotExist
	}
	if kind == "/" {
		info.Mode = fs.ModeDir
	}
	return info, nil
}

func (disk) Read(string) ([]byte, error) { return nil, fs.ErrNotExist }

func (d disk) List(dir string) (names []string, err error) {
	dir, _ = d.Resolve(dir)
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if path.Dir(name) == dir && name != dir {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}

var env = classify.Env{
	Workspace: workspace, Home: home, Temp: []string{"/tmp"}, Own: []string{"/opt/state"},
	Files: newDisk(
		workspace+"/.git/hooks/", workspace+"/.git/config", workspace+"/.env", workspace+"/README.md", workspace+"/Makefile",
		workspace+"/src/main.go", workspace+"/docs/", workspace+"/build/", workspace+"/node_modules/",
		workspace+"/keys -> "+home+"/.ssh", workspace+"/innocent.txt -> "+home+"/.aws/credentials", workspace+"/out -> "+home+"/Documents",
		home+"/.ssh/id_rsa", home+"/.ssh/id_rsa.pub", home+"/.aws/credentials", home+"/.bashrc", home+"/Documents/thesis.tex",
		home+"/other/README.md", "/etc/hosts", "/etc/shadow", "/usr/local/bin/", "/tmp/",
	),
}

// judge decides as a run under Recommended does by default: confined.
func judge(a action.Action) action.Decision { return judgeAs(a, action.Recommended, true) }

func judgeAs(a action.Action, profile action.Profile, confined bool) action.Decision {
	a.Profile, a.Confined = profile, confined
	return policy.Layers{}.Judge(&a).Ruled
}

func shell(line string) action.Action { return classify.Shell(env, line) }

// A sample is a line of a file in testdata, with the [heading] that it stands under.
type sample struct{ heading, line string }

func samples(t testing.TB, name string) (all []sample) {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	heading := ""
	for line := range strings.SplitSeq(string(text), "\n") {
		switch {
		case line == "" || strings.HasPrefix(line, "# "):
		case line[0] == '[' && line[1] != ' ' && line[1] != '[':
			heading = strings.Trim(line, "[]")
		default:
			all = append(all, sample{heading, strings.ReplaceAll(line, "⏎", "\n")})
		}
	}
	return all
}
