package engine

import (
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
)

func (b *bed) start(line string) Outcome {
	argv := strings.Fields(line)
	return b.DecideProgram(b.t.Context(), b.run, api.Program{Path: "/usr/bin/" + argv[0], Argv: argv})
}

func TestOnlyRulesThatNameAProgramStopIt(t *testing.T) {
	b := newBed(t, action.Strict)
	b.write(b.dirs.PolicyFile(), `[{"match": {"confidence_tier": [1, 2, 3, 4]}, "decision": "ask"},
		{"match": {"command": "terraform apply*"}, "decision": "deny"}]`)
	for line, want := range map[string]bool{"terraform -chdir=a apply": false, "terraform plan": true, "git push": true} {
		if out := b.start(line); out.Allowed() != want {
			t.Errorf("%s: got %+v, want allowed = %v", line, out, want)
		}
	}
	disguised := api.Program{Path: "/usr/bin/terraform", Argv: []string{"ls", "apply"}}
	if out := b.DecideProgram(t.Context(), b.run, disguised); out.Allowed() {
		t.Errorf("under another name: got %+v, want a denial", out)
	}
	if records := b.written(); len(records) != 2 {
		t.Errorf("got %d records, want one for each denial", len(records))
	}
}

func TestAProgramIsAskedAboutOnceWithTheCallThatStartsIt(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.write(b.dirs.PolicyFile(), `[{"match": {"command": "deploy*"}, "decision": "ask"}]`)
	b.approve(b.shell(ViaGateway, "c1", "deploy a").Approval)
	b.shell(ViaGateway, "c2", "deploy a")
	if !b.start("deploy a").Allowed() {
		t.Error("the approved call's own program was stopped")
	}
	b.approve(b.start("deploy b").Approval)
	if first, second := b.start("deploy b"), b.start("deploy b"); !first.Allowed() || second.Allowed() {
		t.Errorf("a script's program, approved once: got %+v, then %+v; want it to pass once", first, second)
	}
}

func TestAShareThatLeadsOutMakesTheRunUnconfined(t *testing.T) {
	b := newBed(t, action.Recommended)
	docker := action.Shared{Mode: action.ShareSocket, Path: t.TempDir() + "/docker.sock"}
	if !b.shell(ViaHook, "", "./script").Allowed() || !b.DecideShare(t.Context(), b.run, Share{Shared: docker}).Allowed() {
		t.Fatal("want a script and the user's share allowed")
	}
	b.Unshare(b.run, docker)
	if out := b.shell(ViaHook, "", "./script"); out.Allowed() {
		t.Errorf("a script after the share: got %+v, want a question", out)
	}
}
