package engine

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	_ "agentctl/tests/support/seeded"
)

// A modelCall is a call that an agent can make. Any two differ in their effects.
type modelCall struct {
	tool, input string
	asks        bool
}

// A modelEntry is an allowed call as the invariant describes it.
type modelEntry struct {
	call    modelCall
	id      string
	passed  int
	outcome Outcome
}

// sight shows a call to one entry, and withdraws it if it is held.
func (b *bed) sight(c modelCall, id, via string) Outcome {
	ctx, withdraw := context.WithCancel(b.t.Context())
	defer withdraw()
	call := Call{ID: id, Tool: c.tool, Input: []byte(c.input), Via: via, Held: func(string) { withdraw() }}
	if c.tool == "query" {
		call.MCP = &MCPTool{Facts: classify.MCPCall{Server: "db", Tool: c.tool}, Dirs: []string{b.run.Spec.Dir}}
	}
	return b.DecideCall(ctx, b.run, call).Outcome
}

func TestTheLedgerKeepsItsInvariant(t *testing.T) {
	calls := []modelCall{
		{"Bash", `{"command": "cat a"}`, false}, {"Bash", `{"command": "git push"}`, true},
		{"Bash", `{"command": "git push --force"}`, true}, {"query", `{"n": 1}`, true}, {"query", `{"n": 2}`, true},
	}
	vias := []string{ViaGateway, ViaHook, ViaMCP}
	b := newBed(t, action.Recommended)
	rapid.Check(t, func(t *rapid.T) {
		b.run = b.newRun(action.Recommended)
		defer b.run.End(nil)
		var running []*modelEntry
		var newest uint64
		approved, sightings := map[modelCall]bool{}, 0
		see := func(t *rapid.T) {
			c, stage := rapid.SampledFrom(calls).Draw(t, "call"), rapid.IntRange(0, len(vias)-1).Draw(t, "stage")
			sightings++
			id := fmt.Sprint("c", sightings)
			got := b.sight(c, id, vias[stage])
			if i := slices.IndexFunc(running, func(n *modelEntry) bool { return n.call == c && n.passed < stage }); i >= 0 {
				if !got.Allowed() || got.Seq != running[i].outcome.Seq {
					t.Fatalf("got %+v, want the call of record %d again", got, running[i].outcome.Seq)
				}
				running[i].passed = stage
				return
			}
			if want := !c.asks || approved[c]; got.Allowed() != want || got.Seq <= newest {
				t.Fatalf("got %+v, want a record after %d, with allowed = %v", got, newest, want)
			}
			newest, approved[c] = got.Seq, false
			if got.Allowed() {
				running = append(running, &modelEntry{c, id, stage, got})
			} else if rapid.Bool().Draw(t, "approve") {
				b.approve(got.Approval)
				approved[c] = true
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"see": see, "see another": see, "see a third": see,
			"end": func(t *rapid.T) {
				if len(running) == 0 {
					return
				}
				i := rapid.IntRange(0, len(running)-1).Draw(t, "which")
				if n := running[i]; n.call.asks && rapid.Bool().Draw(t, "revoke") {
					b.Revoke(b.run, n.outcome.Approval)
				} else if err := b.Result(b.run, n.id, n.call.tool, false); err != nil {
					t.Fatal(err)
				}
				running = slices.Delete(running, i, i+1)
			},
		})
	})
}
