package trail

import (
	"bytes"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
)

func decided(run string, verdict action.Verdict, kind action.Kind, text string, marks ...action.Mark) audit.Record {
	return audit.Record{
		Event: audit.EventDecision, Run: run, Decision: verdict,
		Action: &action.Action{Kind: kind, Text: text, Parts: []action.Part{{Marks: marks}}, Profile: action.Strict, Confined: true},
	}
}

func TestAStoryPutsEachEffectUnderItsCall(t *testing.T) {
	start, task, fetch := decided("ra", action.Allow, action.Launch, "claude"), decided("rt", action.Allow, action.Launch, "psql"),
		decided("ra", action.Allow, action.Request, "GET https://docs.example/", action.Fetches)
	start.Event, task.Event, task.Note, fetch.Host = audit.EventRunStart, audit.EventRunStart, "inside run ra", "docs.example"
	denied := decided("ra", action.Deny, action.Request, "POST https://paste.example/")
	records := []audit.Record{
		decided("ra", action.Allow, action.Share, "read /srv/lib"), start,
		decided("ra", action.Allow, action.ToolCall, "make"), fetch, denied, denied,
		decided("rb", action.Allow, action.ToolCall, "another run's"), decided("ra", action.Allow, action.ToolCall, "ls"),
		{Event: audit.EventActivity, Run: "ra", Ref: 3, Activity: &action.Activity{
			Programs: []string{"cc a.c"}, Changes: []action.Change{{Path: "a.out", Change: "created"}}, MoreChanges: 2,
			Refused: []action.Refusal{{What: "write", Target: chain.Hostile}},
		}},
		{Event: audit.EventUsage, Run: "ra", Usage: &action.Usage{Input: 10, Output: 2, Model: "m", Dollars: 0.42}}, task,
	}
	layout := dirs.Under(t.TempDir())
	if _, err := chain.Write(layout, len(records), 4, func(i int) audit.Record { return records[i] }); err != nil {
		t.Fatal(err)
	}
	c, err := audit.Open(audit.Dir{Layout: layout})
	var stories Stories
	if err != nil || stories.Tell(c, Filter{Run: "ra"}, nil) != nil || len(stories.Runs) != 2 {
		t.Fatalf("got %d stories, %v; want the run's and its task's", len(stories.Runs), err)
	}
	told := stories.Runs[0].String()
	rest := strings.Join(strings.Fields(told), " ")
	for _, want := range []string{
		"claude", "Shares read /srv/lib", "docs.example (1)", "$0.42", "2 calls, 1 program started, 3 files changed, 1 refusal",
		"allow make reached docs.example started cc a.c created a.out changed and 2 more refused write", "(2 times)", "allow ls",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("want %q next in:\n%s", want, told)
		}
	}
	report, page := NewReport(), new(bytes.Buffer)
	for i := range records {
		report.Add(&records[i])
	}
	if err := report.Write(page, audit.Result{}, "", ""); err != nil || !strings.Contains(page.String(), "<dt>started<dd>cc a.c") {
		t.Errorf("got %v, want the story in the page", err)
	}
	if strings.ContainsAny(told, "\x1b\a\r") || strings.Contains(page.String(), "<img") {
		t.Error("an agent's text did not stay text")
	}
}

func TestASecretThatIsSentAgainCountsOnce(t *testing.T) {
	for recorded, want := range map[int]int{1: 1, 3: 3, 0: 2} { // a released chain has no count of its own
		report := NewReport()
		for range 5 {
			r := decided("ra", action.Allow, action.Request, "", action.ModelHost)
			r.Findings, r.Secrets = []action.Finding{{Kind: "JWT", Count: 2}}, recorded
			report.Add(&r)
		}
		if got := report.Kinds.Sum()[green]; got != want {
			t.Errorf("the run counted %d: got %d, want %d", recorded, got, want)
		}
	}
}
