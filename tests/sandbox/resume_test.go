//go:build linux

package sandbox

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"agentctl/tests/support/rig"
)

// withService routes a host to a server that counts its requests, and puts curl in reach.
func (u user) withService() (requests *atomic.Int32) {
	curl, err := exec.LookPath("curl")
	if err != nil {
		rig.Lacks(u.T, "curl", err.Error())
	}
	rig.Must(u.T, os.Symlink(curl, filepath.Join(u.Base, "tools", "curl")))
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "served", requests.Add(1))
	}))
	u.T.Cleanup(server.Close)
	u.Config(fmt.Sprintf(`{"routes": [{"host": "service.test:80", "address": %q}]}`, server.Listener.Addr()))
	return requests
}

func TestARunOutlivesItsBrokerWithNoApprovalCarriedOver(t *testing.T) {
	u := newUser(t)
	u.withService()
	u.Policy(`[{"id": "mine", "match": {"host": "service.test", "method": "POST"}, "decision": "ask"}]`)
	s := u.begin(confined, `echo before >one; while read method; do curl -sS -X $method http://service.test/ | head -n 1; done; echo after >two; test ! -e ~/lib/file`)
	try := func(method string) string {
		fmt.Fprintln(s.in, method)
		return s.line()
	}
	try("POST")
	u.OK("approve", u.Pending().ID, "--for", "1h")
	u.wantIn(try("POST"), "served 1")
	first, lib := u.runs()[0].ID, filepath.Dir(u.Write(u.inHome("lib/file"), "shared\n"))
	u.OK("share", "--read", lib)

	u.KillBroker()
	u.wantIn(try("GET"), "served 2")
	if got := try("POST"); strings.Contains(got, "served") {
		t.Errorf("got %q, want the question asked again", got)
	}
	runs := u.runs()
	if len(runs) != 1 || runs[0].ID == first || !runs[0].Confined {
		t.Fatalf("got %+v, want one new run that is confined", runs)
	}
	s.in.Close()
	result := s.finish()
	if result.Exit != 0 {
		t.Errorf("got %+v, want status 0", result)
	}
	u.wantIn(result.Stderr, "run "+first+" goes on as")
	u.wantIn(u.OK("diff", "--stat"), "one", "two")
	u.wantIn(u.OK("diff", runs[0].ID, "--stat"), "one", "two")
	u.wantIn(u.OK("audit", "log"), "continues run "+first)
	u.OK("audit", "verify")
}

func TestANestedRunOutlivesTheBrokerToo(t *testing.T) {
	u := newUser(t)
	u.withService()
	s := u.begin(confined, `agentctl run -- sh -c 'echo ready; read _; until curl -fsS http://service.test/; do sleep 0.1; done'`)
	s.line()
	u.KillBroker()
	s.resume()
	u.wantIn(s.line(), "served 1")
	s.finish()
}

func TestAWrappedServerOutlivesTheBrokerToo(t *testing.T) {
	u := newUser(t)
	u.Policy(`[{"id": "all", "match": {"kind": "mcp_call"}, "decision": "allow"}]`)
	s := u.begin(confined, `agentctl mcp wrap -- cat`)
	for id := range 2 {
		fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"forwarded"}}`+"\n", id)
		u.wantIn(s.line(), `"name":"forwarded"`)
		if id == 0 {
			u.KillBroker()
		}
	}
	s.in.Close()
	s.finish()
}

func TestNothingGetsOutOfARunThatNoNewBrokerTakes(t *testing.T) {
	u := newUser(t)
	requests := u.withService()
	s := u.begin(confined, `trap 'curl -sS -m 5 http://service.test/ || echo refused; exit' TERM; echo ready; sleep 60 & wait`)
	s.line()
	u.Policy(`[{"id": "none", "match": {"kind": "launch"}, "decision": "deny"}]`)
	u.KillBroker()
	u.wantIn(s.line(), "refused")
	u.wantIn(s.finish().Stderr, "no other took the run", "rule none")
	if n := requests.Load(); n != 0 {
		t.Errorf("got %d requests, want none", n)
	}
}

func TestStoppingTheServiceAsksAndLeavesTimeToSave(t *testing.T) {
	u := newUser(t)
	s := u.begin(confined, `trap 'sleep 2; echo saved; exit' TERM; echo ready; sleep 60 & wait`)
	s.line()
	if got := u.Run("service", "stop"); got.Exit != 9 || len(u.runs()) != 1 {
		t.Fatalf("unasked: got %+v, want status 9 and the run alive", got)
	}
	u.OK("service", "stop", "--yes")
	u.wantIn(s.line(), "saved")
	u.wantIn(s.finish().Stderr, "the broker stopped")
	if pid := u.BrokerPID(); pid != 0 {
		t.Errorf("got a new broker, %d, want none", pid)
	}
}

func TestAnIdleBrokerMakesWayForItsUpgrade(t *testing.T) {
	u := newUser(t)
	bin := filepath.Join(u.Base, "bin")
	u.outside(fmt.Sprintf("mkdir %s; cp %s %s %[1]s; %[1]s/agentctl service start", bin, rig.Program("agentctl"), rig.Program("agent-broker")))
	u.outside(fmt.Sprintf("cp %[1]s/agent-broker %[1]s/new; mv %[1]s/new %[1]s/agent-broker", bin))
	rig.Eventually(t, "the old broker has gone", func() bool { return strings.Contains(string(u.Chain()), "made way") })
	u.works(confined, ":")
}

func TestTheGatewayCommandKeepsItsAddress(t *testing.T) {
	u := newUser(t)
	u.withService()
	open := func(flags ...string) (variables string, closeIt func()) {
		cmd := u.Command("agentctl", append([]string{"gateway"}, flags...)...)
		out, in, err := os.Pipe()
		rig.Must(t, err)
		cmd.Stdout, cmd.Stderr = in, in
		rig.Must(t, cmd.Start())
		in.Close()
		for lines := bufio.NewScanner(out); lines.Scan() && !strings.Contains(lines.Text(), "is open"); {
			if strings.HasPrefix(lines.Text(), "export ") {
				variables += lines.Text() + "\n"
			}
		}
		return variables, func() {
			rig.Must(t, cmd.Process.Signal(syscall.SIGINT))
			rig.Must(t, cmd.Wait())
			out.Close()
		}
	}
	first, closeIt := open()
	fetch := first + `test -s "$SSL_CERT_FILE"; curl -sS http://service.test/ || :`
	u.wantIn(u.outside(fetch), "served 1")
	if runs := u.runs(); len(runs) != 1 || runs[0].Confined {
		t.Errorf("got %+v, want one run that is unconfined", runs)
	}
	u.KillBroker()
	u.wantIn(u.outside(fetch), "served 2")
	closeIt()

	second, closeIt := open()
	if second != first {
		t.Errorf("got\n%s\nwant the same variables as before:\n%s", second, first)
	}
	closeIt()
	_, closeIt = open("--renew")
	defer closeIt()
	u.wantIn(u.outside(fetch), "needs the capability")
}
