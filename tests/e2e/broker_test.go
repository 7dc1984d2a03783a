package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/platform/peer"
	"agentctl/tests/support/rig"
)

const helloLine = `{"jsonrpc":"2.0","method":"hello","params":{"version":1}}` + "\n"

// With this variable set, the test binary is a run's owner that hands its
// connection over descriptor 3, and exits when its standard input ends.
const ownerVariable = "E2E_OWNER_SOCKET"

func init() {
	socket := os.Getenv(ownerVariable)
	if socket == "" {
		return
	}
	conn, _ := peer.Dial(socket)
	fmt.Fprint(conn, helloLine+`{"jsonrpc":"2.0","id":1,"method":"run.create","params":{"workspace":"/srv"}}`+"\n")
	reply, _ := bufio.NewReader(conn).ReadBytes('\n')
	file, _ := conn.File()
	test, _ := net.FileConn(os.NewFile(3, "test"))
	_ = peer.Send(test.(*net.UnixConn), reply, []*os.File{file})
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// capabilityWorks reports whether the gateway knows the run, without any request
// leaving it: the host is one that no rule allows.
func capabilityWorks(t *testing.T, info api.RunInfo) bool {
	t.Helper()
	proxy, err := url.Parse(info.Proxy)
	rig.Must(t, err)
	reply, err := (&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}).Get("http://unlisted.invalid/")
	rig.Must(t, err)
	reply.Body.Close()
	return reply.StatusCode != http.StatusProxyAuthRequired
}

func bashCall(run, command string) api.Call {
	input, _ := json.Marshal(map[string]string{"command": command})
	return api.Call{Run: run, Tool: "Bash", Input: input}
}

func TestStatusNeverStartsTheBrokerAndStopWaitsForIt(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	if out := h.OK("status", "--json"); !strings.Contains(out, `"running":false`) || h.BrokerPID() != 0 {
		t.Fatalf("status: %s", out)
	}
	h.StartBroker()
	if out := h.OK("status", "--json"); !strings.Contains(out, fmt.Sprintf(`{"running":true,"pid":%d}`, h.BrokerPID())) {
		t.Errorf("status: %s", out)
	}
	if h.OK("service", "stop"); h.BrokerPID() != 0 {
		t.Error("the broker is still there")
	}
}

func TestManyStartsAtOnceGiveOneBroker(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	var waits []func() rig.Result
	for range 8 {
		waits = append(waits, h.Start(h.Command("agentctl", "pending", "--approved")))
	}
	for _, wait := range waits {
		if result := wait(); result.Exit != 0 {
			t.Errorf("%+v", result)
		}
	}
	if second := h.Start(h.Command("agent-broker"))(); !strings.Contains(second.Stderr, "another broker") {
		t.Errorf("a second broker: %+v", second)
	}
}

func TestTheBrokerIsNotDumpableAndInheritsNoCredentials(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	h := rig.NewOrdinary(t)
	h.Env = append(h.Env, "SOME_TOKEN=inherited")
	h.StartBroker()
	environ := fmt.Sprintf("/proc/%d/environ", h.BrokerPID())
	if result := h.Start(h.Command("cat", environ))(); result.Exit == 0 {
		t.Error("the user can read the broker's memory")
	}
	if data, _ := os.ReadFile(environ); strings.Contains(string(data), "inherited") {
		t.Error("the broker has its starter's credentials")
	}
}

func TestABadConfigFileStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.Config("{\n  // a comment\n  \"rutes\": []\n}")
	if result := h.Run("pending", "--approved"); result.Exit != 2 || !strings.Contains(result.Stderr, `config.json: line 3: unknown key "rutes"`) {
		t.Errorf("%+v", result)
	}
}

func TestALongHomePathWorks(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("macOS refuses it")
	}
	h := rig.New(t)
	h.Env = append(h.Env, "AGENTCTL_HOME="+filepath.Join(h.Base, strings.Repeat("d", 150)))
	h.OK("pending", "--approved")
	if out := h.OK("status", "--json"); !strings.Contains(out, `"running":true`) {
		t.Errorf("status: %s", out)
	}
	h.OK("service", "stop")
}

func TestKnowingEveryPublicIDGivesNoAuthority(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	owner, info := h.NewRun(api.RunSpec{})
	other := h.Agent()
	_, finishErr := api.FinishRun.Call(t.Context(), other, api.Finish{ID: info.ID})
	_, decideErr := api.DecideCall.Call(t.Context(), other, bashCall(info.ID, "ls"))
	asToken, err := client.Dial(t.Context(), h.Dirs.AgentSocket(), info.ID)
	rig.Must(t, err)
	_, tokenErr := api.DecideCall.Call(t.Context(), asToken, bashCall("", "ls"))
	asker, err := client.Dial(t.Context(), h.Dirs.AgentSocket(), info.Token)
	rig.Must(t, err)
	_, askerErr := api.FinishRun.Call(t.Context(), asker, api.Finish{ID: info.ID})
	for i, err := range []error{finishErr, decideErr, tokenErr, askerErr} {
		if !api.Is(err, api.Denied) {
			t.Errorf("attempt %d: %v", i, err)
		}
	}
	if public := h.OK("ps", "--json") + string(h.Chain()); !strings.Contains(public, info.ID) || strings.Contains(public, info.Token) || strings.Contains(public, info.Capability) {
		t.Errorf("what is public: %s", public)
	}
	if !capabilityWorks(t, info) {
		t.Fatal("the run was ended")
	}

	owner.Close()
	rig.Eventually(t, "the capability ends", func() bool { return !capabilityWorks(t, info) })
	_, againErr := api.DecideCall.Call(t.Context(), h.Agent(), bashCall(info.ID, "ls"))
	_, askerErr = api.DecideCall.Call(t.Context(), asker, bashCall("", "ls"))
	if !api.Is(againErr, api.Denied) || !api.Is(askerErr, api.Denied) {
		t.Errorf("after the owner closed: %v, %v", againErr, askerErr)
	}
}

func TestAnInheritedDescriptorCarriesNoAuthority(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.StartBroker()
	ln, err := peer.Listen(filepath.Join(h.Base, "handover"))
	rig.Must(t, err)
	defer ln.Close()
	theirs, err := peer.Dial(filepath.Join(h.Base, "handover"))
	rig.Must(t, err)
	theirFile, err := theirs.File()
	rig.Must(t, err)
	ours, err := ln.AcceptUnix()
	rig.Must(t, err)

	self, err := os.Executable()
	rig.Must(t, err)
	cmd := h.Command(self)
	cmd.Env, cmd.ExtraFiles = append(cmd.Env, ownerVariable+"="+h.Dirs.AgentSocket()), []*os.File{theirFile}
	exit, err := cmd.StdinPipe()
	rig.Must(t, err)
	wait := h.Start(cmd)

	buf := make([]byte, 1<<16)
	got, err := peer.Receive(ours, buf)
	rig.Must(t, err)
	var reply struct {
		Result api.RunInfo `json:"result"`
	}
	rig.Must(t, json.Unmarshal(buf[:got.N], &reply))
	inherited, err := net.FileConn(got.Files[0])
	rig.Must(t, err)
	defer inherited.Close()

	if runtime.GOOS == "linux" {
		fmt.Fprintf(inherited, `{"jsonrpc":"2.0","id":2,"method":"run.finish","params":{"id":%q}}`+"\n", reply.Result.ID)
		if answer, _ := bufio.NewReader(inherited).ReadString('\n'); !strings.Contains(answer, `"code":8`) {
			t.Errorf("another process's message: %s", answer)
		}
	}
	if !capabilityWorks(t, reply.Result) {
		t.Fatal("the run ended while its owner lived")
	}
	exit.Close()
	wait()
	rig.Eventually(t, "the capability ends", func() bool { return !capabilityWorks(t, reply.Result) })
}

func TestABadMessageCostsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	_, info := h.NewRun(api.RunSpec{})
	const status = `{"jsonrpc":"2.0","id":1,"method":"status"}` + "\n"
	for send, want := range map[string]string{
		"\x00\xff{\n": `"code":-32700`,
		status:        `must be the first call`,
		strings.Replace(helloLine, "1", "99", 1) + status:                           `"code":4`,
		helloLine + strings.Replace(status, "status", "secret.get", 1):              `"code":-32601`,
		helloLine + strings.Replace(status, "status", "approve", 1):                 `not permitted on this socket`,
		helloLine + strings.Replace(status, `status"`, `run.create","params":7`, 1): `"code":-32602`,
	} {
		conn, err := peer.Dial(h.Dirs.AgentSocket())
		rig.Must(t, err)
		fmt.Fprint(conn, send)
		if reply, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(reply, want) {
			t.Errorf("%q: %s", send, reply)
		}
		conn.Close()
	}
	if !capabilityWorks(t, info) {
		t.Error("another connection's run was ended")
	}
}

func TestAnotherUserIsRefused(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs two users")
	}
	h := rig.NewOrdinary(t)
	h.StartBroker()
	conn, err := peer.Dial(h.Dirs.OperatorSocket())
	rig.Must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, helloLine+`{"jsonrpc":"2.0","id":1,"method":"status"}`+"\n")
	if reply, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(reply, "serves another user") {
		t.Errorf("reply: %s", reply)
	}
}

func TestANestedRunHasNoMoreThanItsParentAndEndsWithIt(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	_, parent := h.NewRun(api.RunSpec{Profile: "strict"})
	inside, err := client.Dial(t.Context(), h.Dirs.AgentSocket(), parent.Token)
	rig.Must(t, err)
	child, err := api.CreateRun.Call(t.Context(), inside, api.RunSpec{Profile: "observe-only", Workspace: "/"})
	rig.Must(t, err)
	runs, err := api.ListRuns.Call(t.Context(), h.Operator(), api.None{})
	rig.Must(t, err)
	if got := runs[1]; got.Parent != parent.ID || got.Profile != "strict" || got.Workspace != h.Workspace || got.Confined {
		t.Errorf("the child: %+v", got)
	}
	if h.OK("revoke", parent.ID); capabilityWorks(t, child) {
		t.Error("the child outlived its parent")
	}
	rig.Eventually(t, "both ends are recorded", func() bool {
		return len(slices.DeleteFunc(h.Records(), func(r audit.Record) bool { return r.Event != audit.EventRunEnd })) == 2
	})
}

func TestTheProtocolExampleRuns(t *testing.T) {
	t.Parallel()
	python, err := exec.LookPath("/usr/bin/python3")
	if err != nil {
		t.Skip("no python3")
	}
	page, err := os.ReadFile("../../docs/protocol.md")
	rig.Must(t, err)
	h := rig.New(t)
	h.StartBroker()
	example := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1]
	if result := h.Start(h.Command(python, "-c", string(example)))(); result.Stdout != "allow git status\ndeny sudo rm -rf /\n" {
		t.Errorf("%+v", result)
	}
}
