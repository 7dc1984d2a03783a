package filewatch

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestEveryWayToChangeAFileIsSeenAtOnce(t *testing.T) {
	const tree = "mkdir -p real/dir && echo a >real/dir/target && ln real/dir/target hard && " +
		"ln -s dir/target real/file && ln -s real top"
	for change, want := range map[string]bool{
		"echo b >top/file": true, "echo b >>hard": true, "chmod 0 hard": true, "rm real/dir/target": true,
		"echo b >new && mv new real/dir/target": true, "ln -sfn dir top": true, "mv real/dir other": true,
		"ln -sf ../hard real/file": true, "mkdir -p absent/dir": true,
		"echo b >real/dir/unrelated && mkdir other && cat top/file": false,
	} {
		dir := t.TempDir()
		shell := func(line string) {
			if out, err := exec.Command("sh", "-c", "cd \"$0\" && "+line, dir).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v: %s", line, err, out)
			}
		}
		shell(tree)
		var w Watch
		if !w.Add(filepath.Join(dir, "top/file")) || !w.Add(filepath.Join(dir, "absent/dir/file")) {
			t.Skip("this file system cannot be watched")
		}
		before := w.Changes()
		shell(change)
		if got := w.Changes() != before; got != want {
			t.Errorf("%s: got changed = %v, want %v", change, got, want)
		}
		w.Close()
	}
}
