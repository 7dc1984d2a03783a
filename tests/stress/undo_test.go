//go:build stress && linux

package stress

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/tests/support/rig"
)

// fingerprint describes the workspace: names, types, modes, link targets and contents.
const fingerprint = `find . -printf '%p %y %m %l\n' | sort; find . -type f -exec md5sum {} + | sort`

func shell(h *rig.Home, script string) string {
	h.T.Helper()
	result := h.Start(h.Command("sh", "-ec", script))()
	if result.Exit != 0 {
		h.T.Fatalf("wanted this to work: %s\ngot %+v", script, result)
	}
	return result.Stdout
}

func wantRestored(h *rig.Home, when, want string) {
	h.T.Helper()
	result := h.Run("undo", "--yes")
	got := shell(h, fingerprint)
	if result.Exit == 0 && got == want {
		return
	}
	for line := range strings.Lines(got + want) {
		if strings.Contains(got, line) != strings.Contains(want, line) {
			h.T.Errorf("wanted=%v: %s", strings.Contains(want, line), line)
		}
	}
	h.T.Fatalf("%s: wanted the workspace as it was; undo said %.2000s", when, fmt.Sprintf("%+v", result))
}

// killAfter starts a command, and kills it or its keeper after a pause. It returns when both have gone, and reports
// whether the kill came in time.
func killAfter(h *rig.Home, cmd *exec.Cmd, pause time.Duration, keeper bool) bool {
	wait := h.Start(cmd)
	time.Sleep(pause)
	victim := cmd.Process.Pid
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", victim))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/cmdline"); keeper && strings.HasPrefix(string(name), "agentctl-keeper") {
				victim, _ = strconv.Atoi(child)
			}
		}
	}
	_ = syscall.Kill(victim, syscall.SIGKILL)
	return wait().Exit != 0
}

func TestNoKillLosesASavedFile(t *testing.T) {
	h := rig.New(t)
	h.NeedSandbox()
	shell(h, `for d in 1 2 3 4 5 6; do mkdir -p $d/sub; ln -s a $d/link; for f in a b c d e sub/f sub/g; do
		head -c 3000 /dev/urandom >$d/$f; done; done; head -c 9M /dev/urandom >1/b`)
	want := shell(h, fingerprint)
	const wreck = `for d in 1 2 3 4 5 6; do echo x >$d/a; rm $d/b $d/link; echo x >>$d/c; mv $d/d $d/e; chmod 600 $d/e
		mv $d/sub $d/moved; echo x >$d/moved/f; echo x >$d/new; done; rm -r 2 4`
	timed := func(args ...string) time.Duration {
		began := time.Now()
		h.OK(args...)
		return time.Since(began)
	}
	runTime, undoTime := timed("run", "--", "sh", "-ec", wreck), timed("undo", "--yes")
	random := rand.New(rand.NewPCG(1, 2))
	for kills := 0; kills < scaled(200); {
		victim := []string{"launcher", "keeper", "undo"}[kills%3]
		cmd, longest := h.Command("agentctl", "run", "--", "sh", "-ec", wreck), runTime
		if victim == "undo" {
			h.OK("run", "--", "sh", "-ec", wreck)
			cmd, longest = h.Command("agentctl", "undo", "--yes"), undoTime
		}
		pause := time.Duration(random.Int64N(int64(longest)))
		if killAfter(h, cmd, pause, victim == "keeper") {
			kills++
		}
		wantRestored(h, fmt.Sprintf("with the %s killed after %v", victim, pause), want)
	}
}

func TestUndoOnAHugeTree(t *testing.T) {
	h := rig.New(t)
	h.NeedSandbox()
	files := scaled(200_000)
	shell(h, fmt.Sprintf(`for d in $(seq %d); do mkdir -p tree/$d; seq 1000 | split -l 1 -a 3 - tree/$d/; done`, files/1000))
	want := shell(h, fingerprint)
	for _, script := range []string{"rm tree/1/aa?", "rm -r tree", "mv tree moved"} {
		began := time.Now()
		h.OK("run", "--", "sh", "-c", script)
		ran := time.Now()
		if summary := h.OK("diff", "--stat"); strings.Count(summary, "\n") > 5 {
			t.Errorf("%s: wanted a few lines; got:\n%.1000s", script, summary)
		}
		shown := time.Now()
		h.OK("undo", "--yes")
		t.Logf("%d files, %s: run %v, diff %v, undo %v", files, script, ran.Sub(began), shown.Sub(ran), time.Since(shown))
		wantRestored(h, script, want)
	}
}

// storeOn puts the store for undo on a file system of its own.
func storeOn(h *rig.Home, size string) {
	store := filepath.Join(h.Dirs.UserState, "undo")
	rig.Must(h.T, os.MkdirAll(store, 0o700))
	rig.Must(h.T, unix.Mount("tmpfs", store, "tmpfs", 0, "mode=700,size="+size))
	h.T.Cleanup(func() { _ = unix.Unmount(store, unix.MNT_DETACH) })
}

func TestADeletedFileOfTenGigabytesComesBack(t *testing.T) {
	for _, where := range []string{"the same file system", "another file system"} {
		t.Run(where, func(t *testing.T) {
			h := rig.New(t)
			if where == "another file system" {
				storeOn(h, "16m")
			}
			h.NeedSandbox()
			const look = "head -c 5 big; tail -c 4 big; stat -c ' %s %a' big; test $(stat -c %b big) -lt 1000; cat dir/small"
			shell(h, "echo start >big; truncate -s 10G big; echo end >>big; chmod 640 big; mkdir dir; echo small >dir/small")
			want := shell(h, look)
			for _, script := range []string{"rm -r big dir", "mv big dir/moved", "echo x >big"} {
				h.OK("run", "--", "sh", "-c", script)
				h.OK("diff")
				h.OK("undo", "--yes")
				if got := shell(h, look); got != want {
					t.Errorf("%s: wanted %q; got %q", script, want, got)
				}
			}
		})
	}
}

func TestAFullDiskRefusesTheChangeAndLosesNothing(t *testing.T) {
	h := rig.New(t)
	storeOn(h, "256k")
	h.NeedSandbox()
	shell(h, "for f in $(seq 20); do head -c 40000 /dev/urandom >$f; done")
	want := shell(h, fingerprint)
	result := h.Run("run", "--", "sh", "-c", "for f in $(seq 10); do echo x >$f; done; rm *; for f in $(seq 300); do mkdir d$f; done")
	if result.Exit == 0 || !strings.Contains(result.Stderr, "could not be saved for undo") ||
		!strings.Contains(result.Stderr, "No space left") {
		t.Errorf("wanted changes refused, and the cause named; got %.1000s", fmt.Sprintf("%+v", result))
	}
	rig.Must(t, unix.Mount("", filepath.Join(h.Dirs.UserState, "undo"), "", unix.MS_REMOUNT, "size=4m"))
	wantRestored(h, "with room again", want)
}
