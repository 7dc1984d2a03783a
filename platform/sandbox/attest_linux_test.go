package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/platform/dirs"
)

func started(t *testing.T, policy *Policy) *Process {
	p, err := Start(Options{Policy: policy, Describe: func() error { return nil }, Socket: "/run/test/run.sock"})
	if err == nil {
		t.Cleanup(p.Close)
		err = p.Ready()
	}
	if _, ok := errors.AsType[*UnavailableError](err); ok {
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
	sound, open := started(t, &Policy{Private: []string{"/run"}, Hidden: []string{state}}), started(t, &Policy{Private: []string{"/run"}})
	evidence := func(p *Process) Evidence {
		return Evidence{PID: p.PID(), Owner: os.Getpid(), Gateway: p.Gateway, Agent: p.Agent, Hidden: []string{state}}
	}
	if err := Attest(evidence(sound)); err != nil {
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
		if err := Attest(e); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

const mounts = `1 0 8:1 / / ro - ext4 /dev/a rw
2 1 0:2 / /home/a\040b/state ro - tmpfs agentctl rw
3 1 0:3 / /srv/state ro - tmpfs agentctl rw
4 1 8:1 /srv /srv rw - ext4 /dev/a rw
`

func TestACoveredMountHidesNothing(t *testing.T) {
	for path, want := range map[string]string{"/home/a b/state/key": "2", "/home/a b/stated": "1", "/srv/state": "4"} {
		if got := parseMounts(mounts).holding(path).id; got != want {
			t.Errorf("%s is on mount %s, not %s", path, want, got)
		}
	}
}

func FuzzMounts(f *testing.F) {
	f.Add(mounts, "/srv/state")
	f.Fuzz(func(t *testing.T, text, path string) {
		if m := parseMounts(text).holding("/" + path); m.path != "" && !dirs.Within(m.path, "/"+path) {
			t.Errorf("%q does not hold it", m.path)
		}
	})
}
