package attest

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"agentctl/platform/sandbox"
)

func init() { runtime.LockOSThread() } // see sandbox.Keep

func TestMain(m *testing.M) {
	if sandbox.IsKeeper() {
		os.Exit(sandbox.Keep())
	}
	m.Run()
}

func started(t *testing.T, policy *sandbox.Policy) *sandbox.Process {
	p, err := sandbox.Start(sandbox.Options{Policy: policy, Describe: func() error { return nil }, Socket: "/run/test/run.sock"})
	if err == nil {
		t.Cleanup(p.Close)
		err = p.Ready()
	}
	if _, ok := errors.AsType[*sandbox.UnavailableError](err); ok && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAttestationNeedsEveryPieceOfEvidence(t *testing.T) {
	state, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sound := started(t, &sandbox.Policy{Private: []string{"/run"}, Readable: []string{filepath.Dir(state)}, Hidden: []string{state}})
	open := started(t, &sandbox.Policy{Private: []string{"/run"}, Readable: []string{filepath.Dir(state)}})
	evidence := func(p *sandbox.Process) Evidence {
		return Evidence{PID: p.PID(), Owner: os.Getpid(), Gateway: p.Gateway, Agent: p.Agent, Hidden: []string{state}}
	}
	if err := Confirm(evidence(sound)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		want  string
		spoil func(*Evidence)
	}{
		{"no listeners", func(e *Evidence) { e.Agent = nil }},
		{"not the launcher's child", func(e *Evidence) { e.Owner = os.Getppid() }},
		{"not the first of a PID namespace", func(e *Evidence) { e.PID = started(t, nil).PID() }},
		{"not in the process's network", func(e *Evidence) { e.Gateway = open.Gateway }},
		{"not in the process's network", func(e *Evidence) { e.Gateway, e.Agent = open.Gateway, open.Agent }},
		{"is not hidden", func(e *Evidence) { *e = evidence(open) }},
	} {
		e := evidence(sound)
		c.spoil(&e)
		if err := Confirm(e); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
