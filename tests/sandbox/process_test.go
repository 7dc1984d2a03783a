//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/tests/support/rig"
)

func (u user) runs() (runs []api.RunStatus) {
	u.T.Helper()
	rig.Must(u.T, json.Unmarshal([]byte(u.OK("ps", "--json")), &runs))
	return runs
}

func TestTheExitStatusIsTheCommands(t *testing.T) {
	u := newUser(t)
	u.Write("plain", "text")
	for _, flags := range [][]string{confined, unconfined} {
		for want, command := range map[int][]string{
			0: {"sh", "-c", ":"}, 42: {"sh", "-c", "exit 42"}, 128 + 9: {"sh", "-c", "kill -9 $$"}, 126: {"./plain"}, 127: {"no-such-command"},
		} {
			if result := u.Run(slices.Concat([]string{"run"}, flags, []string{"--"}, command)...); result.Exit != want {
				t.Errorf("%q %q: %+v", flags, command, result)
			}
		}
	}
	u.outside("HOME=relative agentctl run -- sh -c :")
	if result := u.sh([]string{"--write", "missing"}, ":"); result.Exit != 125 {
		t.Errorf("a run that cannot be set up: %+v", result)
	}
	u.Policy(`[{"id": "no-runs", "match": {"kind": ["launch"]}, "decision": "deny"}]`)
	if result := u.sh(confined, "echo ran"); result.Exit != 126 || result.Stdout != "" {
		t.Errorf("a denied run: %+v", result)
	}
}

func TestStreamsAndArgumentsPassUnchanged(t *testing.T) {
	u := newUser(t)
	const input, argument = "in\x00\xff\r\n", "a \xff\xfe 'b'\n"
	u.Env = append(u.Env, "LATIN=caf\xe9")
	if result := u.Feed(input, "run", "--", "sh", "-c", `cat; printf %s "$1" "$LATIN"`, "sh", argument); result.Stdout != input+argument+"caf\xe9" {
		t.Errorf("%#v", result)
	}
	u.wantIn(u.outside(`agentctl run -- sh -c 'echo three >&3' 3> ~/three; cat ~/three`), "three")
	u.outside(`! agentctl run -- sh -c 'touch /dev/fd/3/through' 3< ~`)
}

func TestSignalsReachTheCommandOnce(t *testing.T) {
	u := newUser(t)
	for _, flags := range [][]string{confined, unconfined} {
		s := u.begin(flags, "exec probe signals")
		s.line()
		for _, signal := range []syscall.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGUSR1, unix.SIGWINCH} {
			rig.Must(t, s.cmd.Process.Signal(signal))
			if got := s.line(); got != signal.String() {
				t.Errorf("%q: %v arrived as %s", flags, signal, got)
			}
		}
		if result := s.finish(); result.Exit != 0 || result.Stdout != "" {
			t.Errorf("%q: %+v", flags, result)
		}
	}
}

// Each daemon holds the output, so finish returns only once it has died.
func TestTheTreeDiesWithItsRun(t *testing.T) {
	u := newUser(t)
	for why, end := range map[string]func(*session){
		"the command exits":      func(s *session) { s.resume() },
		"the launcher is killed": func(s *session) { rig.Must(t, s.cmd.Process.Kill()) },
		"the run is revoked":     func(*session) { u.OK("revoke", u.runs()[0].ID) },
		"the service is stopped": func(*session) { u.OK("service", "stop", "--yes") },
	} {
		s := u.begin(confined, `setsid sh -c 'trap "" TERM HUP; echo ready; sleep 60; echo survived' & read _`)
		s.line()
		end(s)
		if rest, _ := s.out.ReadString('\n'); rest != "" {
			t.Errorf("when %s, a daemon %s", why, rest)
		}
		s.finish()
		u.StartBroker()
		rig.Eventually(t, "the run has ended", func() bool { return len(u.runs()) == 0 })
	}
	u.wantIn(u.works(unconfined, `setsid sh -c 'sleep 0.2; echo survived' &`), "survived")
}

func TestOtherProcessesAndPrivilegesAreOutOfReach(t *testing.T) {
	u := newUser(t)
	other := u.Command("/bin/sh", "-c", "read _")
	input, err := other.StdinPipe()
	rig.Must(t, err)
	defer u.Start(other)()
	defer input.Close()
	u.stopped(fmt.Sprint("kill -0 ", other.Process.Pid), fmt.Sprintf("grep -q HOME /proc/%d/environ", other.Process.Pid))
	u.works(confined, `grep -q 'NoNewPrivs:.1' /proc/self/status; grep -q 'CapEff:.0*$' /proc/self/status`)
	u.fails(confined, "ls /proc/1/root/")
}

func TestNothingCanBeTypedIntoTheTerminal(t *testing.T) {
	u := newUser(t)
	for _, flags := range [][]string{confined, unconfined} {
		cmd := u.command(flags, "probe type")
		cmd.Stdin, cmd.SysProcAttr.Setctty = newTerminal(t), true
		// A kernel may refuse it to everyone, but then with another error.
		if result := u.Start(cmd)(); strings.Contains(result.Stderr, unix.EPERM.Error()) != (flags == nil) {
			t.Errorf("%q: %+v", flags, result)
		}
	}
}

func newTerminal(t *testing.T) *os.File {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)
	t.Cleanup(func() { master.Close() })
	rig.Must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	rig.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)
	t.Cleanup(func() { terminal.Close() })
	return terminal
}

func TestOnlyASandboxCountsAsConfined(t *testing.T) {
	u := newUser(t)
	for _, flags := range [][]string{confined, unconfined} {
		s := u.begin(flags, "echo ready; read _")
		s.line()
		if runs := u.runs(); len(runs) != 1 || runs[0].Confined != (flags == nil) {
			t.Errorf("%q: %+v", flags, runs)
		}
		s.finish()
	}
}

func TestAClaimOfASandboxIsNotBelieved(t *testing.T) {
	u := furnish(t, rig.New)
	gateway, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Must(t, err)
	defer gateway.Close()
	agent, err := net.ListenUnix("unix", &net.UnixAddr{Name: u.Base + "/claimed.sock"})
	rig.Must(t, err)
	defer agent.Close()
	first, firstErr := gateway.File()
	second, secondErr := agent.File()
	rig.Must(t, errors.Join(firstErr, secondErr))
	defer first.Close()
	defer second.Close()
	info, err := api.CreateRun.Call(t.Context(), u.Agent(), api.RunSpec{Workspace: u.Workspace, PID: os.Getpid()}, first, second)
	if err != nil || info.Confined || info.Unattested == "" {
		t.Errorf("%+v, %v", info, err)
	}
}

func TestANestedRunHasNoMoreThanItsParent(t *testing.T) {
	for name, newHome := range map[string]func(testing.TB) *rig.Home{"ordinary user": rig.NewOrdinary, "this user": rig.New} {
		t.Run(name, func(t *testing.T) {
			u := furnish(t, newHome)
			u.Write(u.inHome(".ssh/id_rsa"), "key")
			server, socket := u.listen("tcp", "127.0.0.1:0"), u.listen("unix", filepath.Dir(u.Write(u.inHome("daemon/pid"), ""))+"/sock")
			for _, nested := range []string{"agentctl run --write ~ --socket " + socket, "agentctl run --no-sandbox", `env -i PATH="$PATH" HOME="$HOME" agentctl run`} {
				s := u.begin([]string{"--profile", "strict", "--read", filepath.Dir(socket)}, nested+` --profile observe-only -- sh -c 'touch made; echo ready; read _
					cat ~/.ssh/id_rsa || touch ~/file || touch .envrc || probe dial tcp `+server+` || probe dial unix `+socket+` || echo held'`)
				s.line()
				if runs := u.runs(); len(runs) != 2 || runs[1].Parent != runs[0].ID || runs[1].Profile != action.Strict || !runs[1].Confined {
					t.Errorf("%s: %+v", nested, runs)
				}
				s.resume()
				if result := s.finish(); result.Stdout != "held\n" {
					t.Errorf("%s: %+v", nested, result)
				}
			}
			u.works(confined, "agentctl run -- agentctl run -- sh -c 'sleep 600 & touch deep' | cat")
			u.fails(confined, "test -w /proc/sys/kernel/core_pattern || agentctl run -- sh -c 'test -w /proc/sys/kernel/core_pattern'")
		})
	}
}

func TestInsideARunThereIsNoOperatorAndNoNewBroker(t *testing.T) {
	u := newUser(t)
	for _, command := range []string{"agentctl pending", "agentctl approve q1", "agentctl policy allow-host a.test", "agentctl service stop", `env -i PATH="$PATH" agentctl revoke r1`} {
		if result := u.sh(confined, command); result.Exit != 8 {
			t.Errorf("%s: %+v", command, result)
		}
	}
	u.works(confined, "AGENTCTL_HOME=$PWD/own agentctl run -- sh -c :; test ! -e own/run")
}

func TestWithoutUserNamespacesARunIsRefused(t *testing.T) {
	u := newUser(t)
	u.Env = append(u.Env, "AGENTCTL_HOME="+u.inHome("inner"))
	result := u.Start(u.Command(probeDir+"/probe", "as-root", "sh", "-c",
		`echo 0 > /proc/sys/user/max_user_namespaces || exit; agentctl run -- touch ran; echo "status $?"; agentctl service stop`))()
	if result.Stdout == "" {
		t.Skipf("the limit cannot be set here: %s", result.Stderr)
	}
	u.wantIn(result.Stdout+result.Stderr, "status 125", "user.max_user_namespaces is 0", "sudo sysctl", "--no-sandbox")
	u.outside("test ! -e ran")
}
