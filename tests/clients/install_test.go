//go:build clients && linux

package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// pinned lists the harnesses under test. program is relative to node_modules.
var pinned = []struct{ command, name, version, program string }{
	// The package's own entry point needs an install script, which is not run.
	{"claude", "@anthropic-ai/claude-code", "2.1.358", "@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd", "x", 1) + "/claude"},
	{"codex", "@openai/codex", "0.177.4", ".bin/codex"},
	{"gemini", "@google/gemini-cli", "0.72.0", ".bin/gemini"},
}

// installHarnesses downloads the pinned harnesses unless they are cached, and
// returns a directory with their commands in bin. It runs none of their code.
func installHarnesses() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "agentctl-clients")
	bin := filepath.Join(prefix, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return "", err
	}
	for _, p := range pinned {
		manifest, _ := os.ReadFile(filepath.Join(prefix, "node_modules", p.name, "package.json"))
		if !strings.Contains(string(manifest), `"version": "`+p.version+`"`) {
			npm := exec.Command("npm", "install", "--ignore-scripts", "--save-exact", "--prefix", prefix, p.name+"@"+p.version)
			if output, err := npm.CombinedOutput(); err != nil {
				return "", fmt.Errorf("installing %s: %s\n%s", p.name, err.Error(), output)
			}
		}
		if err := os.Symlink("../node_modules/"+p.program, filepath.Join(bin, p.command)); err != nil && !os.IsExist(err) {
			return "", err
		}
	}
	return prefix, nil
}

func TestHarnessesAreThePinnedVersions(t *testing.T) {
	for _, p := range pinned {
		output, err := exec.Command(p.command, "--version").CombinedOutput()
		if err != nil || !strings.Contains(string(output), p.version) {
			t.Errorf("%s --version: %v: %s; want %s", p.command, err, output, p.version)
		}
	}
}
