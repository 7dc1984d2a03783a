package taskrun

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentctl/broker/api"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == ExecCommand {
		fmt.Println(Exec(os.Args[2:]))
		os.Exit(126)
	}
	os.Exit(m.Run())
}

// A bench is a launcher whose jobs run with no sandbox.
type bench struct {
	*testing.T
	Launcher
	output string
	// late runs after the launcher's last look, just before the job starts.
	late func()
}

func newBench(t *testing.T) *bench {
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Cleanup(func() { // the copies are in read-only directories
		_ = filepath.WalkDir(base, func(path string, d fs.DirEntry, _ error) error {
			if d.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
	})
	b := &bench{T: t, late: func() {}}
	b.Workspace = filepath.Join(base, "work")
	b.Sandbox = func() (writable, flags []string) { return []string{b.Workspace}, nil }
	must(t, os.Mkdir(b.Workspace, 0o700))
	t.Setenv("HOME", base)
	t.Setenv("PATH", b.Workspace+"/bin:.:/usr/bin:/bin")
	self, _ := os.Executable()
	b.Launcher.Run = func(_ context.Context, job Job) (int, error) {
		b.late()
		cmd := exec.Command(self, job.Args...)
		cmd.Dir, cmd.Env = job.Dir, slices.Concat(job.Env, []string{"TMPDIR=" + base})
		out, _ := cmd.CombinedOutput()
		b.output = strings.TrimSpace(string(out))
		return cmd.ProcessState.ExitCode(), nil
	}
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.Workspace, name)
	must(b, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)))
	return path
}

func (b *bench) program(name, system string) {
	path, err := exec.LookPath(system)
	must(b, err)
	data, err := os.ReadFile(path)
	must(b, err)
	b.write(name, string(data))
}

func (b *bench) request(command ...string) (launch api.TaskLaunch, err error) {
	launch = api.TaskLaunch{Beside: true, Spec: api.TaskSpec{Command: command, Dir: b.Workspace}}
	launch.Pin, err = b.pin(&launch)
	return launch, err
}

func (b *bench) approved(command ...string) api.TaskLaunch {
	b.Helper()
	launch, err := b.request(command...)
	must(b, err)
	return launch
}

func (b *bench) ran(launch api.TaskLaunch) string {
	b.output = ""
	if _, err := b.start(b.Context(), launch, nil); err != nil {
		return err.Error()
	}
	return b.output
}

func TestScriptsRunAsTheyWouldUnpinned(t *testing.T) {
	b := newBench(t)
	b.write("lib/word", "neighbour")
	b.write("tools/a.sh", "#!/usr/bin/env sh\necho \"$0 $1 $(cat \"$(dirname \"$0\")/../lib/word\")\"")
	b.write("tools/b.sh", "#!/bin/sh -e\n# BASH_SOURCE\ncat \"$(dirname \"$0\")/../lib/word\"; false; echo unreached")
	b.write("bin/wrapper", "#!/bin/sh\nexec sh \"$@\"")
	for want, command := range map[string][]string{
		"tools/a.sh x y neighbour":   {"tools/a.sh", "x y"},
		"./tools/a.sh -c neighbour":  {"sh", "-eu", "./tools/a.sh", "-c"},
		"neighbour":                  {"./tools/b.sh"},
		"tools/a.sh third neighbour": {"wrapper", "tools/a.sh", "third"},
	} {
		if got := b.ran(b.approved(command...)); got != want {
			t.Errorf("%q printed %q, want %q", command, got, want)
		}
	}
}

func TestASwapAtAnyMomentIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		command []string
		swap    func(*bench)
	}{
		"script":              {[]string{"./run.sh"}, func(b *bench) { b.write("run.sh", "#!/bin/sh\necho swapped") }},
		"interpreter's input": {[]string{"sh", "run.sh"}, func(b *bench) { b.write("run.sh", "echo swapped") }},
		"executable":          {[]string{"tool", "swapped"}, func(b *bench) { b.program("bin/tool", "echo") }},
		"interpreter":         {[]string{"./own"}, func(b *bench) { b.program("bin/tool", "echo") }},
		"directory": {[]string{"/bin/sh", "-c", "echo swapped"}, func(b *bench) {
			must(b, errors.Join(os.Rename(b.Workspace, b.Workspace+"2"), os.Symlink(b.Workspace+"2", b.Workspace)))
		}},
	} {
		for _, late := range []bool{false, true} {
			b := newBench(t)
			b.write("run.sh", "#!/bin/sh\necho approved")
			b.write("own", "#!/usr/bin/env tool")
			b.program("bin/tool", "true")
			launch := b.approved(c.command...)
			if b.late = func() { c.swap(b) }; !late {
				b.late()
				b.late = func() {}
			}
			if got := b.ran(launch); !strings.Contains(got, "changed after the task was approved") {
				t.Errorf("%s, late %v: got %q", name, late, got)
			}
		}
	}
}

func TestASwapOnceStartedHasNoEffect(t *testing.T) {
	// A shell reads a long script as it goes, so it would see its own rewriting.
	head := "#!/bin/sh\ncat swapped > run.sh\n" + strings.Repeat("# BASH_SOURCE\n", 2000)
	b := newBench(t)
	b.write("run.sh", head+"echo approved\n")
	b.write("swapped", head+"echo swapped\n")
	if got := b.ran(b.approved("./run.sh")); got != "approved" {
		t.Errorf("got %q", got)
	}
}

func TestFilesThatACommandObeysArePinned(t *testing.T) {
	for changed, command := range map[string][]string{
		".git/config": {"sh", "-c", "git push"},
		"GNUmakefile": {"env", "make"}, // it did not exist
		"step.py":     {"sh", "-c", "true && python3 step.py"},
		"options":     {"true", "--config=options"},
	} {
		b := newBench(t)
		for _, name := range []string{".git/config", "Makefile", "step.py", "options"} {
			must(t, os.Chmod(b.write(name, "approved"), 0o600))
		}
		launch := b.approved(command...)
		b.write(changed, "swapped")
		if got := b.ran(launch); !strings.Contains(got, changed+" changed") {
			t.Errorf("%q, after %s changed: %q", command, changed, got)
		}
	}
}

func TestEnvironmentHoldsNothingOfTheAgents(t *testing.T) {
	b := newBench(t)
	b.write("bin/git", "#!/bin/sh")
	t.Setenv("STRAY", "1")
	env := strings.Split(b.ran(b.approved("env")), "\n")
	if !slices.Contains(env, "PATH=/usr/bin:/bin") || slices.Contains(env, "STRAY=1") {
		t.Errorf("the environment is %q", env)
	}
	for variable, allowed := range map[string]bool{"STAGE=x": true, "LD_PRELOAD=x.so": false, "PATH=.": false, "BASH_FUNC_git%%=()": false} {
		if _, err := b.pin(&api.TaskLaunch{Beside: true, Spec: api.TaskSpec{Command: []string{"env"}, Dir: b.Workspace, Env: []string{variable}}}); (err == nil) != allowed {
			t.Errorf("%s: %v", variable, err)
		}
	}
}

func TestWhatCannotBePinnedIsRefused(t *testing.T) {
	b := newBench(t)
	must(t, syscall.Mkfifo(filepath.Join(b.Workspace, "pipe"), 0o700))
	b.write("../.ssh/id_test", "hidden")
	b.write("loop", "#!./loop")
	for _, command := range [][]string{
		{"sh"}, {"sh", "-s", "x"}, {"sh", "-o", "errexit"}, {"sh", "/dev/stdin"}, {"sh", "later.sh"}, {"sh", "pipe"},
		{"sh", "../.ssh/id_test"}, {"./loop"}, {"no-such-command"},
	} {
		if _, err := b.request(command...); err == nil {
			t.Errorf("%q was pinned", command)
		}
	}
}

func TestInterpretersScriptIsFoundAmongItsOptions(t *testing.T) {
	for line, want := range map[string]int{
		"bash -euo pipefail x": 2, "bash -ec x": -1, "bash -- x": 1, "bash +x x": 1,
		"python3.12 -u -W ignore x": 3, "python3 -m x": -1, "python3 -Ic x": -1,
		"node -r y x": 2, "node --eval=x": -1, "perl -le x": -1, "perl -MFile x": 1, "perl -MMoose x": 1, "python3 -Xutf8 x": 1,
	} {
		words := strings.Fields(line)
		if got, _ := interpreterOf(words[0]).script(words[1:]); got != want {
			t.Errorf("%s: got %d, want %d", line, got, want)
		}
	}
}
