package sensorlink

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/sensord"
	"agentctl/broker/scan/scantest"
	"agentctl/platform/dirs"
	"agentctl/platform/ebpf"
	"agentctl/platform/peer"
	"agentctl/tests/support/fakekernel"
	"agentctl/tests/support/rig"
)

// A lab is a broker and its link. Its runs are this process.
type lab struct {
	*testing.T
	broker *core.Broker
	link   *Link
	kernel *fakekernel.Kernel
	home   rig.Home
}

func newLab(t *testing.T, account int) *lab {
	t.Parallel()
	layout := dirs.Under(t.TempDir())
	rig.Must(t, os.Mkdir(layout.Run, 0o700))
	b, err := core.Open(context.Background(), layout, filepath.Join(layout.State, "no-admin-policy"))
	rig.Must(t, err)
	link := NewLink(b, filepath.Join(layout.Run, "sensor.sock"), func() (int, error) { return account, nil })
	t.Cleanup(func() { b.Close(); link.Close() })
	return &lab{T: t, broker: b, link: link, home: rig.Home{T: t, Dirs: layout}}
}

func (l *lab) startSensor(absent *ebpf.AbsentError) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	l.Cleanup(stop)
	ln, err := peer.Listen(l.link.socket)
	rig.Must(l, err)
	l.kernel = fakekernel.New(ctx.Done())
	go (&sensord.Service{Kernel: l.kernel, Absent: absent}).Serve(ctx, ln) //nolint:errcheck // it ends with the test
	return stop
}

func (l *lab) startRun(spec api.RunSpec) *authority.Run {
	spec.Workspace = l.TempDir()
	run, err := l.broker.NewRun(core.Origin{Context: l.broker.Context, OwnerPID: os.Getpid()}, spec)
	rig.Must(l, err)
	rig.Must(l, l.link.RunStarted(run, nil))
	return run
}

func (l *lab) do(e ebpf.Event) { l.kernel.Do(os.Getpid(), e) }

// finish ends a run, and returns the chain's notes.
func (l *lab) finish(run *authority.Run) (notes []string) {
	run.End(authority.ErrFinished)
	run.Wait()
	for _, r := range l.home.Records() {
		notes = append(notes, r.Note)
	}
	return notes
}

func TestEventsAreObservedInTheirRunBeforeItsEnd(t *testing.T) {
	l := newLab(t, os.Getuid())
	l.startSensor(nil)
	run := l.startRun(api.RunSpec{})
	l.do(ebpf.Event{Kind: ebpf.Exec, Target: "/usr/bin/rm", Args: []string{"rm", "it's here", "\xff"}})
	l.do(ebpf.Event{Kind: ebpf.TLSWrite, Program: "curl", Size: 9})
	l.kernel.Lose(os.Getpid(), 3)
	l.finish(run)

	records := l.home.Records()
	if len(records) != 4 || records[3].Event != audit.EventRunEnd {
		t.Fatalf("got %+v", records)
	}
	for i, kind := range []action.Observed{action.SawExec, action.SawTLSWrite, action.SawLoss} {
		if r := records[i]; r.Event != audit.EventSensor || r.Claim != audit.Observed || r.Run != run.ID || r.Decision != "" ||
			r.Sensor.Kind != kind || r.Unmeasured != (kind == action.SawLoss) {
			t.Errorf("record %d: %+v", i, r)
		}
	}
	if got := records[0].Sensor.Command; got != `rm 'it'\''s here' `+"\uFFFD" {
		t.Errorf("the command is %q", got)
	}
	if status := l.link.Status(); !status.Present || status.Lost != 3 {
		t.Errorf("the status is %+v", status)
	}
}

func TestNoSecretReachesTheChain(t *testing.T) {
	l := newLab(t, os.Getuid())
	l.startSensor(nil)
	token, given, key, password, stored := scantest.Secret("GitHubToken"), rand.Text(), rand.Text(), "x9"+rand.Text(), rand.Text()+"'"+rand.Text()
	l.broker.Values.Set("STORED", stored)
	run := l.startRun(api.RunSpec{Given: []string{given}, Keys: []api.ProviderKey{{Value: key}}})
	for _, args := range [][]string{
		{"git", token}, {"echo", given, key, stored}, {"login", "--password", password},
		{"curl", "http://127.0.0.1:1/" + run.Capability + "/anthropic", run.Token},
		{"echo", strings.Repeat("a ", MaxText/2-20) + token}, // across the limit
	} {
		l.do(ebpf.Event{Kind: ebpf.Exec, Target: "/bin/" + args[0], Args: args})
	}
	l.do(ebpf.Event{Kind: ebpf.Rename, Target: "/tmp/" + token, To: "/tmp/" + key})
	l.do(ebpf.Event{Kind: ebpf.Read, Target: "/usr/" + token + "/summarised"})
	l.kernel.Do(1, ebpf.Event{Kind: ebpf.Harness, User: os.Getuid(), Program: "claude", Target: "/opt/" + token})
	if notes := l.finish(run); len(notes) != 9 {
		t.Errorf("got %q", notes)
	}
	for name, secret := range map[string]string{
		"a token": token, "--env": given, "a key": key, "a password": password, "the vault": stored, "the capability": run.Capability, "the run's token": run.Token,
	} {
		if strings.Contains(string(l.home.Chain()), secret[:20]) {
			t.Errorf("%s is in the chain", name)
		}
	}
}

func TestNothingIsTakenFromAnotherAccount(t *testing.T) {
	l := newLab(t, os.Getuid()+1)
	l.startSensor(nil)
	l.kernel.Do(1, ebpf.Event{Kind: ebpf.Harness, User: os.Getuid(), Program: "claude"})
	run := l.startRun(api.RunSpec{})
	l.do(ebpf.Event{Kind: ebpf.Exec})
	if status, notes := l.link.Status(), l.finish(run); status.Present || !strings.Contains(status.Reason, api.SensorAccount) || len(notes) != 1 {
		t.Errorf("got %+v and %q", status, notes)
	}
}

func TestAnAbsentSensorSaysWhyAndRunsGoOn(t *testing.T) {
	l := newLab(t, os.Getuid())
	if got := l.link.Status().String(); got != "Absent: agent-sensor is not running" {
		t.Errorf("got %q", got)
	}
	l.startSensor(&ebpf.AbsentError{Cause: "the kernel has no BTF", Fix: "get one"})
	if got := l.link.Status(); got != (api.SensorStatus{Reason: "the kernel has no BTF", Hint: "get one"}) {
		t.Errorf("got %+v", got)
	}
	if notes := l.finish(l.startRun(api.RunSpec{})); len(notes) != 1 {
		t.Errorf("got %q", notes)
	}
}

func TestARestartLeavesAMarkedGap(t *testing.T) {
	l := newLab(t, os.Getuid())
	stop := l.startSensor(nil)
	run := l.startRun(api.RunSpec{})
	stop()
	rig.Eventually(t, "the gap is recorded", func() bool { return len(l.home.Records()) == 1 })
	l.startSensor(nil)
	l.link.connect()
	l.do(ebpf.Event{Kind: ebpf.Delete, Target: "/x"})
	notes := l.finish(run)
	if !slices.EqualFunc(notes, []string{"the sensor has stopped watching", "the sensor is watching from here", "delete /x", "finished"}, strings.HasPrefix) {
		t.Errorf("got %q", notes)
	}
}
