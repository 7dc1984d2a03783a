package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func init() {
	const bare = "no sandbox"
	rows = append(rows,
		row{order: 610, name: "files: check out 15,000", unit: "ms", baseline: bare, goal: 1.75, measure: job{
			tools: "git", files: 15000, size: 6000, srt: true, setup: commitTree,
			script: "git -C ../tree checkout-index -a --prefix=$PWD/",
		}.measure},
		row{order: 611, name: "files: unpack 20,000 small ones", unit: "ms", baseline: bare, goal: 3.5, measure: job{
			tools: "tar", files: 20000, size: 1500, setup: "tar cf tree.tar tree", script: "tar xf ../tree.tar",
		}.measure},
		row{order: 612, name: "files: remove 5,000", unit: "ms", baseline: bare, measure: job{
			tools: "cp", files: 5000, size: 1500, each: "cp -r ../tree .", script: "rm -r tree",
		}.measure},
		row{order: 613, name: "files: warm npm ci of 8,000", unit: "ms", baseline: bare, goal: 1.25, measure: job{
			tools: "npm node", files: 8000, size: 6000, setup: packTree, each: "cp ../project/package*.json .",
			script: "npm ci --offline --no-audit --cache ../cache",
		}.measure},
		row{order: 614, name: "files: build 40 in C", unit: "ms", baseline: bare, goal: 1.05, measure: job{
			tools: "cc", setup: writeSources, script: "for f in ../*.c; do cc -O2 -c $f; done; cc -shared *.o",
		}.measure},
		row{order: 620, name: "undo: what 15,000 files add to a launch", unit: "ms", goal: 2, measure: launchInTree},
		row{order: 621, name: "undo: what a step adds, in 15,000 files", unit: "ms", goal: 2, measure: stepTime},
		row{order: 622, name: "undo: diff --stat of 100 in 15,000 files", unit: "ms", baseline: "git status", goal: 1,
			measure: afterEdits("diff", "--stat")},
		row{order: 623, name: "undo: undo of 100 in 15,000 files", unit: "ms", baseline: "git status", goal: 1,
			measure: afterEdits("undo", "--yes")})
}

const (
	// beginStep makes tool call number $i, as a harness's hook would.
	beginStep = `echo "{\"tool_use_id\": \"toolu_$i\", \"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"ls $i\"}}" |
		agent-hook claude-code`
	commitTree = `cd tree; git init -q; git add .; git -c user.name=b -c user.email=b@example.test -c gc.auto=0 commit -qm all
		git repack -adq`
	packTree = `mkdir project; for p in tree/*/*; do
			echo "{\"name\": \"${p##*/}\", \"version\": \"1.0.0\"}" > $p/package.json; tar czf ${p##*/}.tgz -C ${p%/*} ${p##*/}
		done; cd project; echo {} > package.json; npm install --offline --no-audit --cache ../cache ../*.tgz`
	writeSources = `for i in $(seq 40); do { echo '#include <stdio.h>'; for j in $(seq 30); do
			echo "void f${i}_$j(int n) { for (int k = 0; k < n; k++) printf(\"%d\", k * $j % (n + $i)); }"
		done; } > $i.c; done`
)

// A job is a script that is timed in a confined run, launch and undo included, and without agentctl.
// Each sample has a new directory, since a file system is slower to reuse what has just been freed.
type job struct {
	tools string
	// The workspace gets a tree of so many files, of this mean size, before setup runs.
	files, size int
	// each prepares a sample's directory, and is not timed.
	setup, each, script string
	srt                 bool // it is also timed under srt
}

// workspace makes a home for the job.
func (j job) workspace(b *bench) (*home, string, error) {
	path := "/usr/bin:/bin"
	for tool := range strings.FieldsSeq(j.tools) {
		program, err := exec.LookPath(tool)
		if err != nil {
			return nil, "", fmt.Errorf("%w: %w", errSkipped, err)
		}
		path += ":" + filepath.Dir(program)
	}
	h, err := b.repository()
	if err != nil {
		return nil, "", err
	}
	if err := writeTree(h.work+"/tree", j.files, j.size); err != nil {
		return nil, "", err
	}
	prelude := "PATH=$PATH:" + path + "; "
	return h, prelude, h.shell(prelude + j.setup)
}

func (h *home) shell(script string) error {
	if out, err := h.command("/bin/sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, out)
	}
	return nil
}

// writeTree makes files of made-up words, 25 to a directory.
func writeTree(root string, files, size int) error {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range files {
		var text []byte
		for want := r.IntN(2 * size); len(text) < want; {
			text = fmt.Appendf(text, "\tname%d = call%d(value%d)\n", r.IntN(50), r.IntN(300), r.IntN(1000))
		}
		dir := fmt.Sprintf("%s/part%d/package%d", root, i/500, i/25)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(fmt.Sprint(dir, "/", i, ".js"), text, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func (j job) measure(b *bench) (figures, error) {
	h, prelude, err := j.workspace(b)
	if err != nil {
		return figures{}, err
	}
	n := 0
	side := func(command func(script string) *exec.Cmd) sampler {
		return func() (float64, error) {
			n++
			enter := fmt.Sprintf("%smkdir -p %d; cd %[2]d; ", prelude, n)
			if err := h.shell(enter + j.each); err != nil {
				return 0, err
			}
			return wallTime(func() *exec.Cmd { return command(enter + j.script) })()
		}
	}
	other := peer{name: "srt"}
	if j.srt {
		if srt := h.srt(); srt != nil {
			other.sample = side(srt)
		}
	}
	return b.compareWith(other,
		side(func(script string) *exec.Cmd { return h.command("agentctl", "run", "--", "/bin/sh", "-ec", script) }),
		side(func(script string) *exec.Cmd { return h.command("/bin/sh", "-ec", script) }))
}

// largeRepository is a home whose workspace is a repository of 15,000 files. Rows share it.
func (b *bench) largeRepository() (*home, error) {
	if b.large != nil {
		return b.large, nil
	}
	h, _, err := job{tools: "git", files: 15000, size: 200, setup: commitTree}.workspace(b)
	if err == nil {
		h.work += "/tree"
		b.large = h
	}
	return h, err
}

func launchInTree(b *bench) (figures, error) {
	large, largeErr := b.largeRepository()
	empty, err := b.repository()
	if err := errors.Join(largeErr, err); err != nil {
		return figures{}, err
	}
	launch := func(h *home) sampler {
		return wallTime(func() *exec.Cmd { return h.command("agentctl", "run", "--", "true") })
	}
	f, err := b.compare(launch(large), launch(empty))
	return figures{Value: f.Value - f.Baseline}, err
}

// stepTime compares tool calls that each edit a file, in a run that saves them and in one that does not.
func stepTime(b *bench) (figures, error) {
	const steps = 200
	h, err := b.largeRepository()
	if err != nil {
		return figures{}, err
	}
	script := fmt.Sprintf(`for i in $(seq %d); do %s; echo $i >> part0/package0/0.js; done`, steps, beginStep)
	side := func(flag string) sampler {
		return wallTime(func() *exec.Cmd { return h.command("agentctl", "run", flag, "--", "/bin/sh", "-ec", script) })
	}
	f, err := b.compare(side("--no-sandbox=false"), side("--no-sandbox"))
	jj, jjErr := snapshotTime(h)
	return figures{Value: (f.Value - f.Baseline) / steps, Peer: jj, PeerName: "jj"}, errors.Join(err, jjErr)
}

// snapshotTime is how long Jujutsu takes to save one edit, or 0 if it is not installed.
func snapshotTime(h *home) (float64, error) {
	jj := h.onPath("jj")
	if jj == nil {
		return 0, nil
	}
	defer os.RemoveAll(h.work + "/.jj")
	if out, err := jj("git", "init", "--colocate").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("jj git init: %w: %s", err, out)
	}
	ms, err := h.bench.medians(func() (float64, error) {
		if err := h.shell("echo edit >> part0/package0/0.js"); err != nil {
			return 0, err
		}
		return wallTime(func() *exec.Cmd { return jj("status") })()
	})
	return append(ms, 0)[0], err
}

// afterEdits times one of agentctl's commands after a run has changed 100 files.
func afterEdits(args ...string) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		h, err := b.largeRepository()
		if err != nil {
			return figures{}, err
		}
		git, _ := exec.LookPath("git")
		return b.compare(func() (float64, error) {
			if err := h.shell(`agentctl run -- sh -ec 'for f in part0/package[0-3]/*; do echo edit >> $f; done'`); err != nil {
				return 0, err
			}
			return wallTime(func() *exec.Cmd { return h.command("agentctl", args...) })()
		}, wallTime(func() *exec.Cmd { return h.command(git, "status") }))
	}
}
