//go:build clients && linux

package clients

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentctl/broker/level"
	"agentctl/helper/managed"
	"agentctl/tests/support/ladder"
	"agentctl/tests/support/rig"
)

// steps are the system calls between which what is on disk differs.
var steps = []uint64{unix.SYS_MKDIRAT, unix.SYS_FCHMOD, unix.SYS_FSYNC, unix.SYS_LINKAT, unix.SYS_RENAMEAT, unix.SYS_UNLINKAT}

// killAt runs cmd, and kills it as it enters its nth step. It reports whether
// there was such a step. Programs that cmd starts are not traced.
func killAt(t *testing.T, cmd *exec.Cmd, n int) (killed bool) {
	t.Helper()
	runtime.LockOSThread() // the tracer is a thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr.Ptrace = true
	rig.Must(t, cmd.Start())
	defer func() { _ = cmd.Wait() }() // it has been reaped; this ends its streams
	for pid := cmd.Process.Pid; ; {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		rig.Must(t, err)
		if !status.Stopped() {
			if thread != pid {
				continue
			} else if !killed && status.ExitStatus() != 0 {
				t.Fatalf("%s ended with status %d", cmd, status.ExitStatus())
			}
			return killed
		}
		signal := 0
		switch status.StopSignal() {
		case unix.SIGTRAP | 0x80:
			if entersStep(thread) {
				if n--; n == 0 {
					killed = unix.Kill(pid, unix.SIGKILL) == nil
				}
			}
		case unix.SIGTRAP, unix.SIGSTOP: // the program or a thread has begun
			_ = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
		default:
			signal = int(status.StopSignal())
		}
		_ = unix.PtraceSyscall(thread, signal) // it may be dead by now
	}
}

func entersStep(thread int) bool {
	var info struct { // the start of struct ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
	}
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return info.op == unix.PTRACE_SYSCALL_INFO_ENTRY && slices.Contains(steps, info.number)
}

// killEachStep kills `integrations COMMAND` at one step after another. Each time
// the next command must find the state as it was, or as it was to be.
func (s *scene) killEachStep(l ladder.Tool, install []string) {
	t := s.T.(*testing.T)
	state := func() map[string]string { return snapshot(s.User, managed.Path) }
	do := map[string]func(){"install": func() { l.Do("install", install...) }, "remove": func() { l.Do("remove", "--yes") }}
	removed := state()
	do["install"]()
	installed := state()
	for _, command := range []string{"remove", "install"} {
		arguments, undo := []string{"--yes"}, do["install"]
		if command == "install" {
			arguments, undo = install, do["remove"]
		}
		n := 1
		for undo(); killAt(t, s.Command("agentctl", append([]string{"integrations", command, l.Name}, arguments...)...), n); n++ {
			switch status := l.Status(); {
			case status.Level == level.Detected:
				requireSame(t, state(), removed)
			case status.Level == level.Partial && status.State == "" && status.Has(level.ReadBack, "keys read back equal"):
				requireSame(t, state(), installed)
			default:
				t.Fatalf("%s, killed at step %d: %+v", command, n, status)
			}
			undo()
		}
		if t.Logf("%s: %d steps", command, n-1); n < 8 {
			t.Errorf("%s has too few steps to be true", command)
		}
	}
}

func TestAKilledInstallOrRemovalLeavesTheOldStateOrTheNew(t *testing.T) {
	eachTool(t, func(t *testing.T, tool tool) {
		s := newScene(t, nil)
		s.Write(filepath.Join(s.User, ".claude.json"), `{"mcpServers": {"files": {"command": "serve"}}}`)
		s.Write(filepath.Join(s.User, ".codex/config.toml"), "# mine\nmodel = 'm'\n")
		s.killEachStep(ladder.Tool{Home: s.Home, Name: tool.name}, []string{"--yes"})
	})
	t.Run("managed", func(t *testing.T) {
		password := privateSudo(t)
		s := newScene(t, nil)
		s.answerSudo(password)
		s.killEachStep(ladder.Tool{Home: s.Home, Name: claude.name}, []string{"--yes", withManaged})
	})
}

func TestAKilledHelperLeavesTheOldFileOrTheNew(t *testing.T) {
	privateSudo(t)
	home, hook := rig.New(t), rig.Program("agent-hook")
	ours, next := managed.Settings{Hook: hook}.Encode(), managed.Settings{Hook: hook, Deny: []string{"WebFetch"}}.Encode()
	helper := func(old, content []byte) *exec.Cmd {
		if content == nil {
			return home.Command("agent-helper", "remove")
		}
		cmd := home.Command("agent-helper", "place", managed.Digest(old), managed.Digest(content))
		cmd.Stdin = bytes.NewReader(content)
		return cmd
	}
	for _, earlier := range [][]byte{nil, []byte(`{"model": "the administrator's"}`)} {
		// The helper places our file, replaces it, and removes it.
		history := [][]byte{earlier, ours, next, nil}
		for change := 1; change < len(history); change++ {
			for n, killed := 1, true; killed; n++ {
				rig.Must(t, os.RemoveAll(managed.Dir))
				if earlier != nil {
					rig.Must(t, os.Mkdir(managed.Dir, 0o755))
					rig.Must(t, os.WriteFile(managed.Path, earlier, 0o644))
				}
				for i := 1; i < change; i++ {
					rig.Must(t, helper(history[i-1], history[i]).Run())
				}
				killed = killAt(t, helper(history[change-1], history[change]), n)
				outcome := history[change]
				if outcome == nil {
					outcome = earlier
				}
				now, err := managed.System.Read()
				if err != nil || !bytes.Equal(now, outcome) && (!killed || !bytes.Equal(now, history[change-1])) || n == 1 && !killed {
					t.Fatalf("change %d, killed at step %d: %v: %s", change, n, err, now)
				}
				// Whatever the kill left, removal ends with the earlier file and nothing else.
				rig.Must(t, helper(nil, nil).Run())
				left := snapshot(managed.Dir)
				maps.DeleteFunc(left, func(name, content string) bool {
					return name == managed.Dir || name == managed.Path && content == "-rw-r--r-- "+string(earlier)
				})
				if now, _ = managed.System.Read(); len(left) > 0 || !bytes.Equal(now, earlier) {
					t.Fatalf("change %d, killed at step %d, then removed: %q", change, n, left)
				}
			}
		}
	}
}
