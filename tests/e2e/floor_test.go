package e2e

import (
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/tests/support/rig"
)

func TestPolicyShowPointsOutARuleThatLiftsLessThanItMatches(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	for match, want := range map[string]string{
		`"path": "~"`: "credential_access runs_later", `"command": "sudo apt*"`: "privileged", `"command": "git push*"`: "",
		`"path": "~/.kube", "mark": "credential_access"`: "", `"kind": "tool_call"`: "credential_access privileged runs_later",
	} {
		h.Policy(`[{"match": {` + match + `}, "decision": "allow"}]`)
		var got []string
		for _, note := range strings.Split(h.OK("policy", "show"), "Note: it matches ")[1:] {
			matched, _, _ := strings.Cut(note, ",")
			got = append(got, matched)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("{%s}: got notes on %q, want %q", match, got, want)
		}
	}
}

func TestAProfileThatAUserOrAProjectSetsIsTheRunsOwn(t *testing.T) {
	t.Parallel()
	for _, inProject := range []bool{false, true} {
		h := rig.New(t)
		file := h.Dirs.PolicyFile()
		if inProject {
			file = ".agentctl/policy.json"
		}
		h.Write(file, `{"profile": "strict"}`)
		if _, run := h.NewRun(api.RunSpec{Profile: action.Observe}); run.Profile != action.Strict {
			t.Errorf("%s: the run has %s, want strict", file, run.Profile)
		}
	}
}
