package vmhost

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
	"agentctl/tests/support/rig"
)

func bash(command string) api.Call {
	return api.Call{Tool: "Bash", Input: must(rpc.Marshal(map[string]string{"command": command}))}
}

func TestAMachinesRunIsDecidedAndReachesTheGateway(t *testing.T) {
	l := newLab(t)
	_, info := l.run(l.enroll(api.Machine{Name: "vm"}), api.RunSpec{})
	hook := must(client.Dial(t.Context(), info.Env[dirs.SocketVariable], info.Token))
	for command, want := range map[string]action.Verdict{"ls": action.Allow, "sudo rm -rf /": action.Deny} {
		if got := must(api.DecideCall.Call(t.Context(), hook, bash(command))); got.Verdict != want {
			t.Errorf("%s: got %+v", command, got)
		}
	}
	if allowed, other := get(info.Proxy, "http://allowed.example/"), get(info.Proxy, "http://other.example/"); allowed != http.StatusOK || other != http.StatusForbidden {
		t.Errorf("got %d and %d", allowed, other)
	}
	if status := get(info.Proxy, "http://"+info.Gateway+"/"); status != http.StatusNotFound {
		t.Errorf("the gateway did not know its address in the machine: %d", status)
	}
	if runs := must(api.ListRuns.Call(t.Context(), l.operator, api.None{})); len(runs) != 1 || runs[0].Machine != "vm" || runs[0].Confined {
		t.Errorf("got %+v", runs)
	}
	if shared := strings.Replace(info.Proxy, info.Gateway, must(l.gateway.Address()), 1); get(shared, "http://allowed.example/") != http.StatusProxyAuthRequired {
		t.Error("the capability works on the host's loopback")
	}
}

func TestAMachinesQuestionIsAnsweredOnTheHost(t *testing.T) {
	l := newLab(t)
	conn, info := l.run(l.enroll(api.Machine{Name: "vm"}), api.RunSpec{})
	notices := make(chan api.Notice, 1)
	api.Noticed.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		notices <- n
		return api.None{}, nil
	})
	before, notice := get(info.Proxy, "http://other.example/"), <-notices
	question := must(api.GetPending.Call(t.Context(), l.operator, api.Target{ID: notice.Approval}))
	must(api.Approve.Call(t.Context(), l.operator, api.Answer{ID: question.ID, Digest: question.Digest}))
	if after := get(info.Proxy, "http://other.example/"); before != http.StatusForbidden || after != http.StatusOK || !strings.Contains(notice.Text, "on the host") {
		t.Errorf("got %d, %q and %d", before, notice.Text, after)
	}
}

func TestTheBrokerListensOnlyWhileAMachineIsEnrolled(t *testing.T) {
	l := newLab(t)
	port := FirstPort + uint32(os.Geteuid())
	listens := func() bool {
		conn, err := peer.Dial(l.socket(port))
		return err == nil && conn.Close() == nil
	}
	if list := must(api.ListMachines.Call(t.Context(), l.operator, api.None{})); list.Listening || listens() {
		t.Fatal("it listens by default")
	}
	link := l.enroll(api.Machine{Name: "vm"})
	l.broker.Close()
	l.start()
	must(api.ListMachines.Call(t.Context(), l.operator, api.None{}))
	l.run(link, api.RunSpec{})
	must(api.RemoveMachine.Call(t.Context(), l.operator, api.Target{ID: "vm"}))
	rig.Eventually(t, "it has stopped listening", func() bool { return !listens() })
}

func TestOnlyAnEnrolledKeyIsAdmitted(t *testing.T) {
	l := newLab(t)
	_, err := l.enroll(api.Machine{Name: "pinned", Context: 3}).Agent(t.Context())
	l.denied("another context ID", err)
	unknown := l.enroll(api.Machine{Name: "vm"})
	unknown.Key = newKey()
	for range 3 * recordedRefusals {
		_, err = unknown.Agent(t.Context())
		l.denied("an unknown key", err)
	}
	rig.Eventually(t, "refusals are recorded", func() bool { return strings.Count(l.chain(), "was refused") >= recordedRefusals })
	if n := strings.Count(l.chain(), "was refused"); n != recordedRefusals {
		t.Errorf("%d refusals were recorded", n)
	}
}

func TestAMachineNeverReachesTheOperatorChannel(t *testing.T) {
	l := newLab(t)
	link := l.enroll(api.Machine{Name: "vm"})
	_, err := l.open(link, vmlink.Request{Channel: "operator"})
	l.denied("the operator channel", err)
	conn := l.greeted(link)
	for _, method := range []string{"approve", "auth", "watch", "run.list", "revoke", "stop", "machine.enroll", "machine.list"} {
		_, err := conn.Call(t.Context(), method, nil, nil)
		l.denied(method, err)
	}
}

func TestAuthorityEndsWithTheConnectionOrTheEnrolment(t *testing.T) {
	l := newLab(t)
	link := l.enroll(api.Machine{Name: "vm"})
	_, kept := l.run(l.enroll(api.Machine{Name: "other"}), api.RunSpec{})
	for _, end := range []func(*rpc.Conn){
		func(conn *rpc.Conn) { conn.Close() },
		func(*rpc.Conn) { must(api.RemoveMachine.Call(t.Context(), l.operator, api.Target{ID: "vm"})) },
	} {
		conn, info := l.run(link, api.RunSpec{})
		run, _ := l.broker.Runs.ByID(info.ID)
		end(conn)
		rig.Eventually(t, "the run has ended, and its owner knows", func() bool { return !run.Alive() && conn.Context().Err() != nil })
		_, err := l.open(link, vmlink.Request{Channel: vmlink.GatewayChannel, Run: info.ID, Capability: info.Capability})
		l.denied("an ended run's capability", err)
	}
	if get(kept.Proxy, "http://allowed.example/") != http.StatusOK {
		t.Error("another machine's run ended too")
	}
}

func TestAMachineCannotJoinARunThatIsNotItsOwn(t *testing.T) {
	l := newLab(t)
	link, other := l.enroll(api.Machine{Name: "vm"}), l.enroll(api.Machine{Name: "other"})
	_, own := l.run(link, api.RunSpec{})
	_, theirs := l.run(other, api.RunSpec{})
	local := must(api.CreateRun.Call(t.Context(), must(client.Dial(t.Context(), l.dirs.AgentSocket(), "")), api.RunSpec{Workspace: t.TempDir()}))
	for what, request := range map[string]vmlink.Request{
		"the gateway without a run": {Channel: vmlink.GatewayChannel},
		"an ID alone":               {Channel: vmlink.AgentChannel, Run: own.ID},
		"another machine's run":     {Channel: vmlink.AgentChannel, Run: theirs.ID, Capability: theirs.Capability},
		"the host's run":            {Channel: vmlink.GatewayChannel, Capability: local.Capability},
	} {
		_, err := l.open(link, request)
		l.denied(what, err)
	}
	_, err := api.Hello.Call(t.Context(), must(l.open(link, vmlink.Request{Channel: vmlink.AgentChannel})), api.Greeting{Version: api.Version, Token: local.Token})
	l.denied("the token of the host's run", err)
}

func TestTheBrokerDerivesANestedRunsLineage(t *testing.T) {
	l := newLab(t)
	owner, outer := l.run(l.enroll(api.Machine{Name: "vm"}), api.RunSpec{Profile: action.Strict})
	inside := must(client.Dial(t.Context(), outer.Env[dirs.SocketVariable], "")) // it presents no token
	gateway, socket := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})), filepath.Join(l.dirs.Run, "inner")
	agent := must(peer.Listen(socket))
	defer gateway.Close()
	defer agent.Close()

	spec := api.RunSpec{Workspace: "/", Profile: action.Observe}
	shared := must(api.CreateRun.Call(t.Context(), inside, spec))
	sandboxed := must(api.CreateRun.Call(t.Context(), inside, spec, must(gateway.File()), must(agent.File())))
	for want, inner := range map[string]api.RunInfo{outer.Gateway: shared, gateway.Addr().String(): sandboxed} {
		if inner.Parent != outer.ID || inner.Profile != action.Strict || inner.Gateway != want || get(inner.Proxy, "http://allowed.example/") != http.StatusOK {
			t.Errorf("got %+v", inner)
		}
	}
	if third := must(api.CreateRun.Call(t.Context(), must(client.Dial(t.Context(), socket, "")), spec)); third.Parent != sandboxed.ID {
		t.Errorf("got %+v", third)
	}
	owner.Close()
	rig.Eventually(t, "every run has ended", func() bool { return len(l.broker.Runs.List()) == 0 })
}

func TestAMachinesClaimsWidenNothing(t *testing.T) {
	l := newLab(t)
	link := l.enroll(api.Machine{Name: "vm", Registries: []string{"http://packages.example"}})
	_, info := l.run(link, api.RunSpec{
		Profile: action.Observe, Remotes: []string{"http://remote.example"}, Registries: []string{"http://registry.example"},
		Proxy: api.ParentProxy{HTTP: "http://" + l.upstream},
	})
	if run, _ := l.broker.Runs.ByID(info.ID); info.Profile != action.Recommended || run.Spec.Proxy != (api.ParentProxy{}) {
		t.Errorf("got %+v", run.Spec)
	}
	for host, want := range map[string]int{"remote": http.StatusForbidden, "registry": http.StatusForbidden, "packages": http.StatusOK} {
		if got := get(info.Proxy, "http://"+host+".example/a"); got != want {
			t.Errorf("%s: got %d", host, got)
		}
	}
	conn := l.greeted(link)
	client.ServeFiles(conn)
	for _, spec := range []api.MachineRunSpec{
		{RunSpec: api.RunSpec{Workspace: "/"}}, {RunSpec: api.RunSpec{Workspace: "/"}, Gateway: "example.com:80"},
		{RunSpec: api.RunSpec{Workspace: "/", Task: "t"}, Gateway: "127.0.0.1:1"}, {RunSpec: api.RunSpec{Workspace: "/", Exercise: "e"}, Gateway: "127.0.0.1:1"},
	} {
		if _, err := api.CreateMachineRun.Call(t.Context(), conn, spec); err == nil {
			t.Errorf("%+v was accepted", spec)
		}
	}
}

func TestAMachinesPathsAreNeverTheHosts(t *testing.T) {
	l := newLab(t)
	conn := must(l.enroll(api.Machine{Name: "vm"}).Agent(t.Context()))
	client.ServeFiles(conn)
	api.ResolveFile.Serve(conn, func(_ context.Context, p api.Path, _ []*os.File) (api.Path, error) {
		return api.Path{Path: "/in-the-machine" + p.Path}, nil
	})
	run, _ := l.broker.Runs.ByID(must(api.CreateRun.Call(t.Context(), conn, api.RunSpec{Workspace: "/work"})).ID)
	if run.Spec.Workspace != "/in-the-machine/work" {
		t.Errorf("got %q", run.Spec.Workspace)
	}
}

func TestABadEnrolmentNamesItsFault(t *testing.T) {
	l := newLab(t)
	taken, free := vmlink.DID(l.enroll(api.Machine{Name: "vm"}).Key), vmlink.DID(newKey())
	for want, e := range map[string]api.Enrolment{
		"not a machine's name": {Machine: api.Machine{Name: "a\x1b[2J", DID: free}},
		"not an Ed25519":       {Machine: api.Machine{Name: "b", DID: "ssh-ed25519 AAAA"}},
		"not a profile":        {Machine: api.Machine{Name: "b", DID: free, Profile: "lax"}},
		"enrolled as vm":       {Machine: api.Machine{Name: "b", DID: taken}},
		"use port":             {Machine: api.Machine{Name: "b", DID: free}, Port: 9},
	} {
		if _, err := api.EnrollMachine.Call(t.Context(), l.operator, e); !api.Is(err, api.Usage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestOneMachineCannotTakeEveryHandshake(t *testing.T) {
	var d doors
	for range MaxHandshakes {
		d.enter(3)
	}
	_, flooder := d.enter(3)
	if _, other := d.enter(4); flooder || !other {
		t.Errorf("got %v and %v", flooder, other)
	}
}
