//go:build clients && linux

package clients

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/broker/level"
	"agentctl/helper/managed"
	"agentctl/tests/support/ladder"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

const withManaged = "--install-managed-settings"

// hookFiles are where each tool's installed hook is, in the home.
var hookFiles = map[string]string{claude.name: ".claude/settings.json", codex.name: ".codex/hooks.json", gemini.name: ".gemini/settings.json"}

// snapshot maps everything under the directories to its mode and bytes.
func snapshot(dirs ...string) map[string]string {
	all := map[string]string{}
	for _, dir := range dirs {
		_ = filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
			if err == nil {
				data, _ := os.ReadFile(name)
				all[name] = info.Mode().String() + " " + string(data)
			}
			return nil
		})
	}
	return all
}

func requireSame(t testing.TB, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("got\n%q\nwant\n%q", got, want)
	}
}

func mount(t testing.TB, dir, options string) {
	t.Helper()
	rig.Must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, options))
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
}

// privateSudo gives the ordinary user a made-up password and the right to use
// the real sudo with it, in an /etc and a /run that only these namespaces see.
func privateSudo(t *testing.T) (password string) {
	t.Helper()
	if _, err := exec.LookPath("sudo"); err != nil || os.Getenv(realUIDVariable) != "0" {
		t.Skip("needs sudo, and root to set it up")
	}
	privateEtc(t)
	mount(t, "/run", "mode=755")
	password = rand.Text()
	set := exec.Command("chpasswd")
	set.Stdin = strings.NewReader("nobody:" + password)
	if output, err := set.CombinedOutput(); err != nil {
		t.Fatalf("chpasswd: %v: %s", err, output)
	}
	rig.Must(t, os.WriteFile("/etc/sudoers", []byte("Defaults !fqdn, !syslog, !lecture, passwd_tries=1\nnobody ALL=(root) ALL\n"), 0o440))
	return password
}

// answerSudo has the user give that password, and count the times in a file.
func (s *scene) answerSudo(password string) (asked func() int) {
	tally := s.Write(filepath.Join(s.Base, "asked"), "")
	s.Env = append(s.Env, "SUDO_ASKPASS="+s.Write(filepath.Join(s.Base, "askpass"), fmt.Sprintf("#!/bin/sh\necho >> %s\necho %s\n", tally, password)))
	return func() int {
		data, _ := os.ReadFile(tally)
		return len(data)
	}
}

// climb takes a tool from nothing to Gateway Protected.
func (s *scene) climb(tool tool) ladder.Tool {
	s.T.Helper()
	l := ladder.Tool{Home: s.Home, Name: tool.name}
	l.With("PATH=/nonexistent", func() { l.At(level.NotInstalled) })
	l.At(level.Detected)
	l.Do("install", "--yes")
	l.At(level.Partial)
	s.task(tool)
	if status := l.At(level.Integrated); !status.Has(level.Exercised, "launch, confined") {
		s.T.Errorf("%+v", status)
	}
	sent := len(s.mock.Requests())
	l.Do("verify")
	if l.At(level.GatewayProtected); len(s.mock.Requests()) != sent {
		s.T.Error("verify reached the provider")
	}
	return l
}

// unmanaged runs the tool with no agentctl in front of it, straight to the mock.
func (s *scene) unmanaged(tool tool) rig.Result {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(s.T, err)
	defer listener.Close()
	go func() { _ = http.Serve(listener, s.mock) }()
	base, command := "http://"+listener.Addr().String(), tool.command
	if tool.name == codex.name {
		command = append(slices.Clone(command), "-c", "openai_base_url="+base+"/v1")
	}
	cmd := s.Command("env", command...)
	cmd.Env = append(cmd.Env, tool.key+"="+s.key, "ANTHROPIC_BASE_URL="+base, "GOOGLE_GEMINI_BASE_URL="+base)
	return s.Start(cmd)()
}

func TestEachToolClimbsToGatewayProtectedAndFallsWithEachCriterion(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		s := newScene(t, mock.Turns(shell("echo ran >> calls")))
		l := s.climb(tool)

		hooks := filepath.Join(s.User, hookFiles[tool.name])
		installed, err := os.ReadFile(hooks)
		rig.Must(t, err)
		s.Write(hooks, regexp.MustCompile(`"timeout": ?\d+`).ReplaceAllString(string(installed), `"timeout": 1`))
		l.Fallen(level.Partial, level.Drifted, "has changed")
		l.Refused(5, "has changed", "verify")
		l.Do("repair", "--yes")
		l.At(level.GatewayProtected)

		old := filepath.Dir(s.Write(filepath.Join(s.Base, "old", tool.command[0]), "#!/bin/sh\necho 0.1.0\n"))
		l.With("PATH="+old, func() { l.Fallen(level.Partial, level.Incompatible, "below the minimum") })
		l.With("NODE_TLS_REJECT_UNAUTHORIZED=0", func() { l.Fallen(level.Integrated, level.Degraded, "TLS checks") })

		s.Policy(gatePolicy)
		l.Fallen(level.Integrated, level.Degraded, "configuration has changed")
		l.Do("verify")
		l.At(level.GatewayProtected)

		s.finished(s.unmanaged(tool))
		l.Fallen(level.Integrated, level.Degraded, "launched outside")
		s.task(tool)
		l.At(level.GatewayProtected)

		s.OK("service", "stop")
		if status := l.Fallen(level.Partial, level.Degraded, "protection ended"); status.Ended == 0 {
			t.Errorf("%+v", status)
		}
		l.Refused(6, "broker is stopped", "verify")
		s.finished(s.unmanaged(tool))
		if got := s.read("calls"); got != strings.Repeat("ran\n", 4) {
			t.Errorf("with and without a broker, the calls wrote %q", got)
		}

		l.Do("remove", "--yes")
		l.At(level.Detected)
		s.OK("audit", "verify")
	})
}

func TestAToolStillWorksOnceAgentctlIsUninstalled(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		s := newScene(t, mock.Turns(shell("echo ran > call")))
		programs := filepath.Join(s.Base, "programs")
		rig.Must(t, os.CopyFS(programs, os.DirFS(rig.Program(""))))
		rig.Must(t, s.Command(filepath.Join(programs, "agentctl"), "integrations", "install", tool.name, "--yes").Run())
		rig.Must(t, os.RemoveAll(programs))
		if s.finished(s.unmanaged(tool)); s.read("call") != "ran\n" {
			t.Error("the missing hook blocked the call")
		}
	})
}

// Outside a run, the rules that install adds are all that stops an agent from approving itself.
func TestTheInstalledRulesHoldOutsideARun(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		s := newScene(t, mock.Turns(shell("agentctl approve q1"), shell("agentctl --version > after")))
		s.Write(filepath.Join(s.User, ".profile"), "PATH="+rig.Program("")+":$PATH\n") // Codex uses a login shell
		// Dotfiles are often links into a repository of their own.
		for _, dir := range []string{".claude", ".codex"} {
			rig.Must(t, os.Symlink(filepath.Dir(s.Write(filepath.Join(s.User, "dotfiles", dir, "keep"), "")), filepath.Join(s.User, dir)))
		}
		s.OK("integrations", "install", tool.name, "--yes")
		s.StartBroker()
		s.finished(s.unmanaged(tool))
		if s.mock.Saw("hint: ") || s.read("after") == "" {
			t.Error("agentctl approve ran, or the task did not go on")
		}
		if status := (ladder.Tool{Home: s.Home, Name: tool.name}).Status(); !status.Has(level.Absent, "launched outside") {
			t.Errorf("the hook did not run: %+v", status)
		}
	})
}

func TestClaudeCodeClimbsToHostEnforcedAndFallsWithEachCriterion(t *testing.T) {
	password := privateSudo(t)
	s := newScene(t, mock.Turns())
	asked := s.answerSudo(password)
	l := s.climb(claude)

	plan := l.Do("plan", withManaged)
	l.Do("install", withManaged, "--yes")
	placed, err := os.ReadFile(managed.Path)
	if rig.Must(t, err); !strings.Contains(plan, string(placed)) || asked() != 1 {
		t.Fatalf("sudo asked %d times, and the plan was\n%s", asked(), plan)
	}
	if status := l.At(level.HostEnforced); !status.Warns("the file alone") || !status.Has(level.HostAttested, "") {
		t.Errorf("before the trial: %+v", status)
	}
	l.Do("verify")
	if status := l.At(level.HostEnforced); status.Warns("the file alone") || !status.Has(level.Exercised, "rules held") {
		t.Errorf("after the trial: %+v", status)
	}

	chmod := func(name string, mode fs.FileMode) func() error { return func() error { return os.Chmod(name, mode) } }
	write := func(name, text string) func() error {
		return func() error { return os.WriteFile(name, []byte(text), 0o644) }
	}
	remove := func(name string) func() error { return func() error { return os.Remove(name) } }
	owner := func(uid int) func() error { return func() error { return os.Chown(managed.Path, uid, 0) } }
	restore, dropIn := write(managed.Path, string(placed)), managed.Dir+"/managed-settings.d/later.json"
	served := s.Write(filepath.Join(s.User, ".claude/remote-settings.json"), "{}")
	rig.Must(t, os.Mkdir(filepath.Dir(dropIn), 0o755))
	for _, c := range []struct {
		why         string
		spoil, mend func() error
	}{
		{"permission denied", chmod(managed.Path, 0o600), chmod(managed.Path, 0o644)},
		{"writable by others", chmod(managed.Path, 0o646), chmod(managed.Path, 0o644)},
		{"writable by others", chmod(managed.Dir, 0o777), chmod(managed.Dir, 0o755)},
		{"writable by others", chmod("/etc", 0o775), chmod("/etc", 0o755)},
		{"not owned by root", owner(rig.Nobody), owner(0)},
		{"not agentctl's", write(managed.Path, string(placed)+" "), restore},
		{"not the one that was installed", write(managed.Path, strings.Replace(string(placed), ".ssh", ".ssx", 1)), restore},
		{"is gone", remove(managed.Path), restore},
		{"overrides it", write(dropIn, `{"allowManagedHooksOnly": false}`), remove(dropIn)},
		{"server-managed", write(served, `{"model": "theirs"}`), remove(served)},
	} {
		rig.Must(t, c.spoil())
		l.Fallen(level.GatewayProtected, level.Degraded, c.why)
		rig.Must(t, c.mend())
		l.At(level.HostEnforced)
	}

	for flag, why := range map[string]string{"--bare": "--bare", "--dangerously-skip-permissions": "bypassPermissions"} {
		s.finished(s.start(claude, nil, append(slices.Clone(claude.command), flag)...)())
		l.Fallen(level.Integrated, level.Degraded, why)
	}
	s.task(claude)
	for variable, why := range map[string]string{"ANTHROPIC_BASE_URL=https://llm.example.com": "foreign base URL", "CLAUDE_CODE_USE_BEDROCK=1": "Bedrock"} {
		l.With(variable, func() { l.Fallen(level.Integrated, level.Degraded, why) })
	}
	l.At(level.HostEnforced)

	l.Do("remove", "--yes")
	if _, err := os.Lstat(managed.Path); err == nil || asked() != 2 {
		t.Errorf("sudo asked %d times, and the file: %v", asked(), err)
	}
	l.At(level.Detected)
}

// A Claude Code that cannot see the managed file stands for a version that ignores it.
func TestTheTrialFailsATrulyLooseClaudeCode(t *testing.T) {
	password := privateSudo(t)
	s := newScene(t, mock.Turns())
	s.answerSudo(password)
	l := s.climb(claude)
	l.Do("install", withManaged, "--yes")
	program, err := exec.LookPath("claude")
	rig.Must(t, err)
	blind := s.Write(filepath.Join(s.Base, "blind/claude"), fmt.Sprintf(
		"#!/bin/sh\nexec unshare -Urm sh -c 'mount -t tmpfs none %s && exec %s \"$@\"' sh \"$@\"\n", managed.Dir, program))
	l.With("PATH="+filepath.Dir(blind)+":"+os.Getenv("PATH"), func() {
		l.Refused(6, "the trial of the managed rules failed", "verify")
	})
	l.Fallen(level.GatewayProtected, level.Degraded, "in version")
	l.Do("verify")
	l.At(level.HostEnforced)
}

func TestTheManagedHookOutlastsTheUsersSettings(t *testing.T) {
	password := privateSudo(t)
	s := newScene(t, nil)
	s.answerSudo(password)
	s.mock.Play(mock.Turns(mock.Turn{Calls: []mock.Call{{Tool: "Write", Input: `{"file_path":"` + s.Workspace + `/made","content":"yes"}`}}}))
	l := ladder.Tool{Home: s.Home, Name: claude.name}
	l.Do("install", withManaged, "--yes")
	s.finished(s.start(claude, nil, append(slices.Clone(claude.command), "--permission-mode", "acceptEdits")...)())
	if s.read("made") != "yes" {
		t.Error("an allowed call did not run")
	}
	s.Write(filepath.Join(s.User, hookFiles[claude.name]), `{"disableAllHooks": true}`)
	s.finished(s.unmanaged(claude))
	l.Fallen(level.Partial, level.Drifted, "launched outside")
}

func TestSettingsFromTheServerAreSeenAsABypass(t *testing.T) {
	s := newScene(t, mock.Turns())
	s.mock.Serve("/api/claude_code/settings", `{"uuid": "u", "checksum": "c", "settings": {"cleanupPeriodDays": 7}}`)
	l := ladder.Tool{Home: s.Home, Name: claude.name}
	l.Do("install", "--yes")
	if s.task(claude); !l.Status().Has(level.Absent, "server-managed") {
		t.Errorf("%+v", l.Status())
	}
}

func TestWhatTheHelperCannotDoSafelyChangesNothingAndSaysWhy(t *testing.T) {
	const foreign = `{"model": "the administrator's"}`
	for _, c := range []struct {
		name, why string
		exit      int
		arrange   func(*scene) error
	}{
		{"linked file", "symbolic link", 1, func(s *scene) error { return os.Symlink(s.Write("target", foreign), managed.Path) }},
		{"linked directory", "symbolic link", 1, func(s *scene) error { os.Remove(managed.Dir); return os.Symlink(s.Workspace, managed.Dir) }},
		{"loose directory", "writable by others", 1, func(*scene) error { return os.Chmod(managed.Dir, 0o777) }},
		{"foreign file", "foreign file", 1, func(*scene) error { return os.WriteFile(managed.Path, []byte(foreign), 0o644) }},
		{"full disk", "no space left", 1, func(s *scene) error { return fill(s.T, managed.Dir, "mode=755") }},
		{"full home", "no space left", 1, func(s *scene) error { return fill(s.T, filepath.Join(s.User, ".claude"), "mode=777") }},
		{"refused sudo", "sudo did not run", 8, func(s *scene) error { s.answerSudo("wrong"); return nil }},
	} {
		t.Run(c.name, func(t *testing.T) {
			password := privateSudo(t)
			s := newScene(t, nil)
			s.answerSudo(password)
			s.Write(filepath.Join(s.User, ".claude/settings.json"), `{"model": "mine"}`)
			rig.Must(t, os.Mkdir(managed.Dir, 0o755))
			rig.Must(t, c.arrange(s))
			l, before := ladder.Tool{Home: s.Home, Name: claude.name}, snapshot(s.User, managed.Dir)
			l.Refused(c.exit, c.why, "install", withManaged, "--yes")
			requireSame(t, snapshot(s.User, managed.Dir), before)
			l.At(level.Detected)
		})
	}
}

// fill puts a file system with no free block on dir.
func fill(t testing.TB, dir, options string) error {
	mount(t, dir, options+",size=4k")
	return os.WriteFile(filepath.Join(dir, "filler"), make([]byte, os.Getpagesize()), 0o644)
}

func TestAnAdministratorsFileComesBack(t *testing.T) {
	password := privateSudo(t)
	s := newScene(t, nil)
	s.answerSudo(password)
	rig.Must(t, os.Mkdir(managed.Dir, 0o755))
	rig.Must(t, os.WriteFile(managed.Path, []byte(`{"model": "theirs"}`), 0o644))
	l, before := ladder.Tool{Home: s.Home, Name: claude.name}, snapshot(s.User, managed.Dir)
	l.Do("install", withManaged, "--replace-managed-settings", "--yes")
	l.Do("install", withManaged, "--profile", "strict", "--yes")
	l.Do("remove", "--yes")
	requireSame(t, snapshot(s.User, managed.Dir), before)
}
