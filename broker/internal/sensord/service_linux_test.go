package sensord

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/ebpf"
	"agentctl/platform/peer"
	"agentctl/tests/support/fakekernel"
	"agentctl/tests/support/rig"
)

// The test's user is enrolled, and served by the account brokerAccount.
var (
	me                      = os.Getuid()
	brokerAccount, stranger = me + 1, me + 2
)

type lab struct {
	*testing.T
	service *Service
	kernel  *fakekernel.Kernel
}

func newLab(t *testing.T) *lab {
	l := &lab{T: t, kernel: fakekernel.New(t.Context().Done())}
	l.service = &Service{Kernel: l.kernel, BrokerOf: func(user int) (int, error) {
		if user != me {
			return -1, errors.New("not enrolled")
		}
		return brokerAccount, nil
	}}
	l.service.init()
	go l.service.read() //nolint:errcheck // it ends with the test
	return l
}

type broker struct {
	*lab
	conn *rpc.Conn
	// reading is held to make the broker stop reading.
	reading sync.Mutex
	seen    []api.Sighting
}

// connect is a connection that the kernel says is account's.
func (l *lab) connect(account int) *broker {
	ours, theirs := net.Pipe()
	b := &broker{lab: l, conn: rpc.New(l.Context(), ours, rpc.Options{})}
	api.Report.Serve(b.conn, func(_ context.Context, s api.Sighting, _ []*os.File) (api.None, error) {
		b.reading.Lock()
		defer b.reading.Unlock()
		b.seen = append(b.seen, s)
		return api.None{}, nil
	})
	go b.conn.Serve()
	go l.service.serve(rpc.New(l.Context(), theirs, rpc.Options{}), peer.Cred{UID: account, PID: os.Getpid()})
	return b
}

func (b *broker) subscribe(user int) error {
	_, err := api.Subscribe.Call(b.Context(), b.conn, api.Subscription{Version: api.Version, User: user})
	return err
}

func (l *lab) broker(account, user int) *broker {
	b := l.connect(account)
	rig.Must(l, b.subscribe(user))
	return b
}

func (b *broker) watch(run string, owner, keeper int) error {
	_, err := api.WatchRun.Call(b.Context(), b.conn, api.Watched{Run: run, Owner: owner, Keeper: keeper})
	return err
}

// unwatch returns what has been reported since it was last called, as RUN:TARGET.
func (b *broker) unwatch(run string) string {
	_, err := api.UnwatchRun.Call(b.Context(), b.conn, api.Target{ID: run})
	rig.Must(b, err)
	b.reading.Lock()
	defer b.reading.Unlock()
	var all []string
	for _, s := range b.seen {
		all = append(all, s.Run+":"+s.Observation.Target)
	}
	b.seen = nil
	return strings.Join(all, " ")
}

// process starts a child that lives until the test ends.
func (l *lab) process() int {
	cmd := exec.Command("cat")
	stdin, _ := cmd.StdinPipe()
	rig.Must(l, cmd.Start())
	l.Cleanup(func() { stdin.Close(); _ = cmd.Wait() })
	return cmd.Process.Pid
}

func (l *lab) write(pid int, file string) {
	l.kernel.Do(pid, ebpf.Event{Kind: ebpf.Write, Target: file})
}

func (l *lab) equal(got, want string) {
	l.Helper()
	if got != want {
		l.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAUsersOwnBrokerCanSubscribe(t *testing.T) {
	l := newLab(t)
	l.broker(me, me)
	l.broker(brokerAccount, me)
	for account, user := range map[int]int{stranger: me, brokerAccount: stranger} {
		b := l.connect(account)
		if err := b.subscribe(user); !api.Is(err, api.Denied) {
			t.Errorf("account %d as user %d: %v", account, user, err)
		}
		if err := b.watch("r", l.process(), 0); !api.Is(err, rpc.MethodNotFound) {
			t.Errorf("it could watch afterwards: %v", err)
		}
	}
}

func TestAnotherUsersProcessCannotBeWatched(t *testing.T) {
	l := newLab(t)
	if err := l.broker(stranger, stranger).watch("r", l.process(), 0); err == nil || l.kernel.Watches() != 0 {
		t.Errorf("got %v, and %d watches", err, l.kernel.Watches())
	}
}

func TestAnAgentCannotTakeItsProcessFromTheSystemBroker(t *testing.T) {
	l := newLab(t)
	system, agent, pid := l.broker(brokerAccount, me), l.broker(me, me), l.process()
	rig.Must(t, agent.watch("early", pid, 0))
	rig.Must(t, system.watch("r", pid, 0))
	if err := agent.watch("late", pid, 0); !api.Is(err, api.Denied) {
		t.Errorf("got %v", err)
	}
	rig.Must(t, agent.watch("above", os.Getpid(), 0))
	l.write(pid, "/x")
	l.equal(system.unwatch("r"), "r:/x")
	l.equal(agent.unwatch("above"), "")
}

func TestTheSystemBrokerGetsProcessesThatAnAgentClaimedFirst(t *testing.T) {
	l := newLab(t)
	system, agent, pid := l.broker(brokerAccount, me), l.broker(me, me), l.process()
	rig.Must(t, errors.Join(agent.watch("early", pid, 0), system.watch("r", os.Getpid(), 0)))
	l.write(pid, "/x")
	l.equal(system.unwatch("r"), "r:/x")
}

func TestANestedRunsProcessesFallBackToTheOuterRun(t *testing.T) {
	l := newLab(t)
	b, keeper := l.broker(me, me), l.process()
	rig.Must(t, b.watch("outer", os.Getpid(), 0))
	l.write(keeper, "/before")
	rig.Must(t, b.watch("inner", os.Getpid(), keeper))
	l.write(keeper, "/during") // to be named a keeper does not silence it
	l.equal(b.unwatch("inner"), "outer:/before inner:/during")
	l.write(keeper, "/after")
	l.equal(b.unwatch("outer"), "outer:/after")
	if l.kernel.Watches() != 0 {
		t.Error("a watch outlived its runs")
	}
}

func TestAKeepersOwnWorkAndItsLaunchersAreLeftOut(t *testing.T) {
	l := newLab(t)
	b, keeper := l.broker(me, me), l.process()
	rig.Must(t, b.watch("r", os.Getpid(), keeper))
	l.write(keeper, "/keeper")
	l.write(os.Getpid(), "/launcher")
	l.equal(b.unwatch("r"), "")
	if err := b.watch("r", keeper, os.Getpid()); !api.Is(err, api.Usage) {
		t.Errorf("a keeper that is not the owner's child: %v", err)
	}
}

func TestWatchesEndWithTheirConnection(t *testing.T) {
	l := newLab(t)
	b := l.broker(me, me)
	rig.Must(t, b.watch("r", l.process(), 0))
	b.conn.Close()
	rig.Eventually(t, "nothing is watched", func() bool { return l.kernel.Watches() == 0 })
}

func TestABrokerThatStopsReadingLosesCountedEventsAndHoldsUpNoOther(t *testing.T) {
	l := newLab(t)
	slow, other, pid, otherPID := l.broker(me, me), l.broker(me, me), l.process(), l.process()
	rig.Must(t, errors.Join(slow.watch("slow", pid, 0), other.watch("other", otherPID, 0)))
	const sent, dropped = Burst, 7
	slow.reading.Lock()
	for range sent {
		l.kernel.Do(pid, ebpf.Event{Kind: ebpf.Exec, Args: []string{strings.Repeat("x", 16<<10)}})
	}
	l.kernel.Lose(pid, dropped)
	l.write(otherPID, "/x")
	l.equal(other.unwatch("other"), "other:/x")
	slow.reading.Unlock()

	_, err := api.UnwatchRun.Call(t.Context(), slow.conn, api.Target{ID: "slow"})
	rig.Must(t, err)
	status, _ := api.GetSensor.Call(t.Context(), slow.conn, api.None{})
	received, last := uint64(len(slow.seen)-1), slow.seen[len(slow.seen)-1].Observation
	if last.Kind != action.SawLoss || received == sent || received+last.Count != sent+dropped || status.Lost != last.Count {
		t.Errorf("%d were received, then %+v, with the status %+v", received, last, status)
	}
}

func TestAnUnmanagedLaunchWaitsForItsUsersBroker(t *testing.T) {
	l := newLab(t)
	launch := func(program, target string, args ...string) {
		l.kernel.Do(1, ebpf.Event{Kind: ebpf.Harness, User: me, Program: program, Target: target, Args: args})
	}
	launch("gemini", "/asked-its-version", "node", "gemini", "--version")
	launch("codex", "/node", "node", "codex", "a private prompt")
	launch("codex", "/the-same-launch", "codex")
	l.service.flush()

	l.equal(l.broker(stranger, stranger).unwatch(""), "")
	l.equal(l.broker(me, me).unwatch(""), ":/node")
	l.equal(l.broker(me, me).unwatch(""), "")
	system := l.broker(brokerAccount, me) // the user's own connection has not used it up
	_, err := api.UnwatchRun.Call(t.Context(), system.conn, api.Target{})
	if err != nil || len(system.seen) != 1 || system.seen[0].Args != nil {
		t.Errorf("got %+v, %v", system.seen, err)
	}
}

func TestAnAccountsConnectionsAndWatchesAreLimited(t *testing.T) {
	l := newLab(t)
	b, pid := l.broker(me, me), l.process()
	for range MaxConnections - 1 {
		l.broker(me, me)
	}
	if err := l.connect(me).subscribe(me); err == nil {
		t.Error("one connection too many was served")
	}
	for i := range MaxWatches {
		rig.Must(t, b.watch(strconv.Itoa(i), pid, 0))
	}
	if err := b.watch("more", pid, 0); !api.Is(err, api.Denied) {
		t.Errorf("one watch too many: %v", err)
	}
	rig.Must(t, l.broker(brokerAccount, me).watch("r", pid, 0))
}
