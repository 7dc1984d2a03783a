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

var platform = "linux-" + strings.Replace(runtime.GOARCH, "amd", "x", 1)

// pinned lists the harnesses under test, by the directory that each is installed in. program is relative to node_modules.
var pinned = []struct{ dir, command, name, version, program string }{
	// The package's own entry point needs an install script, which is not run.
	{"", "claude", "@anthropic-ai/claude-code", "2.1.358", "@anthropic-ai/claude-code-" + platform + "/claude"},
	{"", "codex", "@openai/codex", "0.177.4", ".bin/codex"},
	{"", "gemini", "@google/gemini-cli", "0.72.0", ".bin/gemini"},
	{"opencode", "opencode", "opencode-" + platform, "1.19.5", "opencode-" + platform + "/bin/opencode"},
	{"copilot", "copilot", "@github/copilot", "1.0.102", ".bin/copilot"},
	{"pi", "pi", "@earendil-works/pi-coding-agent", "1.12.0", ".bin/pi"},
	{"qwen", "qwen", "@qwen-code/qwen-code", "0.35.1", ".bin/qwen"},
}

const node22 = "/node22/bin"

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
		manifest, _ := os.ReadFile(filepath.Join(prefix, p.dir, "node_modules", p.name, "package.json"))
		if !strings.Contains(string(manifest), `"version": "`+p.version+`"`) {
			npm := exec.Command("npm", "install", "--ignore-scripts", "--save-exact", "--prefix", filepath.Join(prefix, p.dir), p.name+"@"+p.version)
			if output, err := npm.CombinedOutput(); err != nil {
				return "", fmt.Errorf("installing %s: %s\n%s", p.name, err.Error(), output)
			}
		}
		if err := os.Symlink(filepath.Join("..", p.dir, "node_modules", p.program), filepath.Join(bin, p.command)); err != nil && !os.IsExist(err) {
			return "", err
		}
	}
	if _, err := os.Stat(prefix + node22); err != nil { // pi and Qwen Code need it
		create := exec.Command("micromamba", "create", "-q", "-y", "-p", prefix+"/node22", "-c", "conda-forge", "nodejs=22")
		if output, err := create.CombinedOutput(); err != nil && create.Err == nil {
			return "", fmt.Errorf("installing Node 22: %s\n%s", err.Error(), output)
		}
	}
	return prefix, nil
}

func TestHarnessesAreThePinnedVersions(t *testing.T) {
	t.Setenv("PATH", os.Getenv("HOME")+"/harnesses"+node22+":"+os.Getenv("PATH"))
	for _, p := range pinned {
		output, err := exec.Command(p.command, "--version").CombinedOutput()
		if err != nil || !strings.Contains(string(output), p.version) {
			t.Errorf("%s --version: %v: %s; want %s", p.command, err, output, p.version)
		}
	}
}
