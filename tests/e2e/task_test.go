package e2e

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"agentctl/broker/api"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

func TestTasksThroughTheCommand(t *testing.T) {
	t.Parallel()
	h := rig.NewOrdinary(t)
	if runtime.GOOS != "linux" {
		t.Skip("this needs a Linux sandbox")
	}
	h.NeedSandbox()
	server := tokenhost.Start(h)
	server.Store()
	start := func(args ...string) (wait func() rig.Result) {
		return h.Start(h.Command("agentctl", append([]string{"run"}, args...)...))
	}
	agent := func(script string) (wait func() rig.Result) { return start("--", "sh", "-c", script) }
	approve := func(flags ...string) api.Pending {
		question := h.Pending()
		tokenhost.Operate(h, "", append([]string{"approve", question.ID}, flags...)...)
		return question
	}
	want := func(t *testing.T, result rig.Result, exit int, output string) {
		t.Helper()
		if result.Exit != exit || !strings.Contains(result.Stdout+result.Stderr, output) {
			t.Errorf("got %+v, want status %d and %q", result, exit, output)
		}
	}
	appears := func(t *testing.T, name string) {
		rig.Eventually(t, name+" appears", func() bool { return os.Remove(h.Workspace+"/"+name) == nil })
	}

	t.Run("failures have their own statuses", func(t *testing.T) {
		want(t, start("--secret", "NONE", "--", "true")(), 125, "no secret named")
		want(t, start("--secret", "TOKEN", "--", "no-such-command")(), 127, "not found")
		want(t, h.Feed("wrong\n", "run", "--passphrase-fd", "0", "--secret", "TOKEN", "--", "true"), 126, "wrong passphrase")
		wait := start("--secret", "TOKEN", "--", "true")
		h.OK("deny", h.Pending().ID)
		want(t, wait(), 126, "denied")
	})

	t.Run("a person approves at their terminal", func(t *testing.T) {
		cmd := h.Command("agentctl", "run", "--secret", "TOKEN", "--direct", "--", "sh", "-c", `test -t 0 && echo "got $TOKEN"`)
		terminal, err := pty.StartWithAttrs(cmd, nil, &syscall.SysProcAttr{Credential: cmd.SysProcAttr.Credential, Setsid: true, Setctty: true})
		rig.Must(t, err)
		defer terminal.Close()
		var shown []byte
		for buf := make([]byte, 4096); !strings.Contains(string(shown), "assphrase"); {
			n, err := terminal.Read(buf)
			rig.Must(t, err)
			shown = append(shown, buf[:n]...)
		}
		fmt.Fprint(terminal, tokenhost.Passphrase+"\r")
		rest, _ := io.ReadAll(terminal)
		if cmd.Wait() != nil || !strings.Contains(string(rest), "got "+server.Value) ||
			!strings.Contains(string(shown), "DIRECT") || !strings.Contains(string(shown), "libraries, subprocesses") {
			t.Errorf("the terminal showed:\n%s%s", shown, rest)
		}
	})

	t.Run("an agent's task runs out of its reach", func(t *testing.T) {
		h.Write("task.sh", "#!/bin/sh\ncat; env; echo $TOKEN >&2; touch started; while ! rm looked 2>/dev/null; do sleep 0.01; done; exit 7")
		wait := agent(`export STRAY=1 PATH=$PWD:$PATH
			echo input | agentctl run --secret TOKEN --direct -- ./task.sh &
			while ! rm started 2>/dev/null; do sleep 0.01; done
			cat /proc/[0-9]*/environ 2>/dev/null | grep -ac '\bTOKEN=value' > seen; touch looked; wait $!`)
		question := approve()
		result := wait()
		want(t, result, 7, "TOKEN=[REDACTED:")
		seen, _ := os.ReadFile(h.Workspace + "/seen")
		if !strings.Contains(result.Stdout, "input\n") || strings.Contains(result.Stdout, "STRAY") || string(seen) != "0\n" {
			t.Errorf("got %+v, and the agent found the value in %q processes", result, seen)
		}
		if !strings.Contains(question.Action.Text, "/task.sh (an agent can write here)") {
			t.Errorf("the question was:\n%s", question.Action.Text)
		}
		server.WantNowhere(result.Stdout, result.Stderr)
	})

	t.Run("an agent can neither approve its task nor widen its sandbox", func(t *testing.T) {
		want(t, agent(`agentctl run --secret TOKEN --write / -- true`)(), 125, "--write")
		wait := agent(`echo '` + tokenhost.Passphrase + `' | agentctl run --passphrase-fd 0 --secret TOKEN -- true`)
		h.OK("deny", h.Pending().ID)
		want(t, wait(), 126, "denied")
	})

	t.Run("always keeps the pin, and a swap is refused", func(t *testing.T) {
		const request = "agentctl run --secret TOKEN -- ./kept.sh"
		h.Write("kept.sh", "#!/bin/sh\necho approved")
		wait := agent(request)
		approve("--always")
		want(t, wait(), 0, "approved")
		want(t, agent(request)(), 0, "approved")

		h.Write("kept.sh", "#!/bin/sh\necho second")
		wait = agent(request)
		h.Pending()
		h.Write("kept.sh", "#!/bin/sh\necho swapped")
		approve()
		want(t, wait(), 126, "kept.sh changed after the task was approved")
	})

	t.Run("the requester's signals and death reach the task", func(t *testing.T) {
		h.Write("long.sh", "#!/bin/sh\ntrap 'exit 3' TERM; touch started; while :; do touch beat; sleep 0.01; done")
		const request = "agentctl run --secret TOKEN -- ./long.sh & while ! rm started 2>/dev/null; do sleep 0.01; done; "
		wait := agent(request + "kill -TERM $!; wait $!")
		approve("--always")
		want(t, wait(), 3, "")
		want(t, agent(request+`kill -KILL $!; while rm beat 2>/dev/null; do sleep 0.2; done; echo stopped`)(), 0, "stopped")
	})

	t.Run("a capability copied out of a task is useless", func(t *testing.T) {
		wait := start("--secret", "TOKEN", "--", "sh", "-c", `echo "$HTTPS_PROXY $TOKEN" > copied; touch started; sleep 60`)
		question := approve()
		appears(t, "started")
		copied, _ := os.ReadFile(h.Workspace + "/copied")
		proxy, standIn, _ := strings.Cut(strings.TrimSpace(string(copied)), " ")
		capability := proxy[:strings.LastIndexByte(proxy, '@')]
		self, _ := os.Executable()
		probe, _ := os.ReadFile(self)
		rig.Must(t, os.WriteFile(h.Workspace+"/probe", probe, 0o755))
		for _, flags := range [][]string{nil, {"--no-sandbox"}} {
			for script, status := range map[string]string{
				`HTTPS_PROXY=` + capability + `@${HTTPS_PROXY##*@} `: "Proxy Authentication Required",
				``: "Content-Type:", // the stand-in alone gets a reply, which may be a refusal, and no value
			} {
				want(t, start(slices.Concat(flags, []string{"--", "sh", "-c", script + taskProbeVariable + "=" + standIn + " ./probe"})...)(), 0, status)
			}
		}
		if got := server.Got(); len(got) > 0 {
			t.Errorf("the value went with %q", got)
		}
		h.OK("revoke", question.ID)
		want(t, wait(), 126, "revoked")
	})
}

const taskProbeVariable = "AGENTCTL_TEST_BEARER"

// With that variable set, the test binary is a client that needs only Go.
func init() {
	if bearer := os.Getenv(taskProbeVariable); bearer != "" {
		ca, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
		fmt.Println(taskGet(api.RunInfo{Proxy: os.Getenv("HTTPS_PROXY"), CA: string(ca), Env: map[string]string{"TOKEN": bearer}}, "/v1/x"))
		os.Exit(0)
	}
}
