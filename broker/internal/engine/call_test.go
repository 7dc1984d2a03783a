package engine

import (
	"path/filepath"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
)

func TestCallsCannotTouchTheBrokersOwnFiles(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.own = []string{"/srv/state"}
	if out := b.shell(ViaHook, "", "echo {} > /srv/state/approvals.json"); out.Rule != "operator-command" {
		t.Errorf("a write: %+v", out)
	}
	if out := b.shell(ViaHook, "", "cat /srv/state/vault"); out.Allowed() {
		t.Errorf("a read: %+v", out)
	}
}

func TestCallsAreToldWhatTheGatewayKnowsOfAHost(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.Describe = func(_ *authority.Run, p *action.Part) {
		if p.Host == "mirror.example" {
			p.Marks = append(p.Marks, action.Routed)
		}
	}
	for host, want := range map[string]bool{"mirror.example": true, "other.example": false} {
		if out := b.shell(ViaHook, "", "curl https://"+host+"/"); out.Allowed() != want {
			t.Errorf("%s: %+v", host, out)
		}
	}
}

func TestOnlyTheOutermostRunSaysWhatElseIsWritable(t *testing.T) {
	b := newBed(t, action.Recommended)
	outer := b.run
	outer.Spec.Writable = []string{"/srv/shared"}
	b.run = b.newRun(action.Recommended)
	b.run.Parent, b.run.Spec.Writable = outer, []string{"/srv/claimed"}
	for dir, want := range map[string]bool{"/srv/shared": true, "/srv/claimed": false} {
		if out := b.shell(ViaHook, "", "touch "+filepath.Join(dir, "file")); out.Allowed() != want {
			t.Errorf("%s: %+v", dir, out)
		}
	}
}
