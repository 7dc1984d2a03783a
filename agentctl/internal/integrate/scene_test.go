package integrate

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/helper/managed"
	"agentctl/platform/dirs"
)

// A scene is a scratch root with a user's home, a tool and our programs. The
// test's own account stands for root, and a function for sudo and the helper.
type scene struct {
	*testing.T
	*Integration
	root string
	// refuse makes sudo fail; asked counts the times that it was run.
	refuse bool
	asked  int
}

func newScene(t *testing.T, tool string) *scene {
	root, err := filepath.EvalSymlinks(t.TempDir())
	s := &scene{T: t, root: root}
	s.must(err, os.Chmod(root, 0o755))
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", root+"/home")
	t.Setenv("PATH", root+"/bin")
	s.Integration, err = Open(dirs.Under(root+"/state"), tool, root+"/home/project")
	s.must(err, os.MkdirAll(s.workspace, 0o755))
	s.programs, s.tree, s.helper = root+"/bin", managed.Tree{Root: root, Owner: uint32(os.Geteuid())}, s.sudo
	s.setVersion("99.0.0")
	// The managed tree is rooted here too, so it looks for the programs one level down.
	for _, dir := range []string{s.programs, root + s.programs} {
		s.write(dir+"/agent-hook", "#!")
		s.write(dir+"/agent-helper", "#!")
	}
	return s
}

func (s *scene) sudo(_ context.Context, stdin []byte, args ...string) error {
	if s.asked++; s.refuse {
		return api.Errorf(api.Denied, "sudo did not run agent-helper")
	}
	if args[0] == "remove" {
		return os.Remove(s.root + managed.Path)
	}
	s.write(s.root+managed.Path, string(stdin))
	return nil
}

func (s *scene) setVersion(version string) {
	s.write(s.root+"/bin/"+s.Command, "#!/bin/sh\necho '"+version+" (tool)'\n")
}

func (s *scene) must(errs ...error) {
	s.Helper()
	for _, err := range errs {
		if err != nil {
			s.Fatal(err)
		}
	}
}

// at takes a relative path to be in the home directory.
func (s *scene) at(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.home, path)
}

func (s *scene) write(path, content string) {
	s.Helper()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	made := missing(filepath.Dir(s.at(path)))
	s.must(os.MkdirAll(filepath.Dir(s.at(path)), 0o755), os.WriteFile(s.at(path), []byte(content), mode), os.Chmod(s.at(path), mode))
	for _, dir := range made {
		s.must(os.Chmod(dir, 0o755))
	}
}

func (s *scene) read(path string) string {
	s.Helper()
	data, err := os.ReadFile(s.at(path))
	s.must(err)
	return string(data)
}

func (s *scene) replace(path, old, with string) {
	s.Helper()
	if !strings.Contains(s.read(path), old) {
		s.Fatalf("%s lacks %q:\n%s", path, old, s.read(path))
	}
	s.write(path, strings.Replace(s.read(path), old, with, 1))
}

// snapshot maps everything in the home directory to its mode and bytes.
func (s *scene) snapshot() map[string]string {
	all := map[string]string{}
	s.must(filepath.Walk(s.home, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			data, _ := os.ReadFile(name)
			all[name] = info.Mode().String() + string(data)
		}
		return err
	}))
	return all
}

func (s *scene) matches(want map[string]string) {
	s.Helper()
	if got := s.snapshot(); !maps.Equal(got, want) {
		s.Fatalf("got\n%q\nwant\n%q", got, want)
	}
}

func (s *scene) apply(p *Plan, err error) *Plan {
	s.Helper()
	s.must(err)
	s.must(p.Apply(s.Context()))
	return p
}

func (s *scene) install(o Options) *Plan {
	s.Helper()
	return s.apply(s.Install(s.Context(), o))
}

func (s *scene) repair() *Plan {
	s.Helper()
	return s.apply(s.Repair(s.Context(), Anywhere, Servers{}))
}

func (s *scene) remove() *Plan {
	s.Helper()
	return s.apply(s.Remove(Anywhere))
}

func (s *scene) drift() string {
	s.Helper()
	back := s.readBack()
	if back == nil || back.Invalid != "" {
		s.Fatalf("the receipt is %+v", back)
	}
	return strings.Join(back.Drift, "\n")
}

// refused requires that planning or applying an install fails, and changes nothing.
func (s *scene) refused(o Options, code rpc.Code, why string) {
	s.Helper()
	before := s.snapshot()
	p, err := s.Install(s.Context(), o)
	if err == nil {
		err = p.Apply(s.Context())
	}
	if !api.Is(err, code) || !strings.Contains(err.Error(), why) {
		s.Fatalf("got %v, want code %d and %q", err, code, why)
	}
	if s.matches(before); s.readBack() != nil {
		s.Fatal("a receipt or an intent was left")
	}
}

// theirs gives each tool settings of the user's own, by path.
var theirs = map[string]map[string]string{
	"claude-code": {
		".claude/settings.json": `{
    // mine
    "unknown": {"key": 1.50},
    "permissions": {"defaultMode": "acceptEdits", "deny": ["Read(~/.netrc)"]},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}]},
}
`,
		".claude.json": `{"mcpServers":{"files":{"command":"npx","args":["-y","files"]},"web":{"type":"http","url":"https://example.com"}},` +
			`"projects":{"/p":{"mcpServers":{"db":{"command":"db"}}}}}`,
	},
	"codex": {
		".codex/config.toml": "\ufeff# mine\r\napproval_policy = 'never'\r\n\r\n[mcp_servers.files]\r\ncommand = 'npx' # runner\r\nargs = [\r\n  '-y',\r\n]\r\n",
		".codex/hooks.json":  `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "lint"}]}]}}`,
	},
	"gemini": {".gemini/settings.json": "/* mine */\r\n{\r\n\t\"mcpServers\": {\"files\": {\"command\": \"npx\", \"args\": []}}\r\n}"},
}

// eachTool runs a test for each tool, in a home that holds the user's own settings.
func eachTool(t *testing.T, test func(*scene)) {
	for tool, files := range theirs {
		t.Run(tool, func(t *testing.T) {
			s := newScene(t, tool)
			for path, content := range files {
				s.write(path, content)
			}
			test(s)
		})
	}
}
