//go:build clients

package scan

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// fixture matches the paths of tests and their data, which hold secrets on purpose.
var fixture = regexp.MustCompile(`/(testdata|tests?|__tests__|fixtures|site-packages)/|_test\.go$|\.(test|spec)\.[cm]?[jt]s$`)

func toolOutput(name string, args ...string) string {
	out, _ := exec.Command(name, args...).Output()
	return strings.TrimSpace(string(out))
}

// Every finding counts as a false alarm here, although some are real keys.
// AGENTCTL_SCAN_TREES adds directories, as a list like PATH.
func TestAtMostTwoFalseAlarmsPerTenMegabytes(t *testing.T) {
	cache, _ := os.UserCacheDir()
	trees := append([]string{
		filepath.Join(toolOutput("go", "env", "GOROOT"), "src"),
		toolOutput("python3", "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"),
		filepath.Join(cache, "agentctl-clients", "node_modules"),
	}, filepath.SplitList(os.Getenv("AGENTCTL_SCAN_TREES"))...)
	for _, tree := range trees {
		t.Run(filepath.Base(tree), func(t *testing.T) {
			size, alarms := scanTree(t, tree)
			if size == 0 {
				t.Skipf("no text under %q", tree)
			}
			t.Logf("%d alarms in %.1f MB", alarms, float64(size)/1e6)
			if alarms*5e6 > size {
				t.Error("more than 2 false alarms per 10 MB")
			}
		})
	}
}

func scanTree(t *testing.T, root string) (size, alarms int) {
	f := newScanner(t, Options{}).newFinder()
	defer f.release()
	_ = filepath.WalkDir(root+"/", func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || fixture.MatchString(path[len(root):]) {
			return nil
		}
		if info, err := d.Info(); err != nil || info.Size() > 32<<20 {
			return nil
		}
		text, _ := os.ReadFile(path)
		if bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text) {
			return nil
		}
		size += len(text)
		for _, h := range f.findAll(text) {
			alarms++
			t.Logf("%s %s: %q in %q", path[len(root):], h.kind, text[h.start:min(h.end, h.start+50)], text[max(0, h.start-40):min(len(text), h.start+20)])
		}
		return nil
	})
	return size, alarms
}
