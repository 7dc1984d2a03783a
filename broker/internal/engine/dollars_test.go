package engine

import (
	"strings"
	"testing"

	"agentctl/broker/action"
)

func TestABudgetInDollarsNeverTakesAnUnknownModelForFree(t *testing.T) {
	b := newBed(t, action.Recommended)
	const budgets = `{"budgets": {"dollars_per_run": 10, "dollars_per_day": 12}`
	b.write(b.dirs.ConfigFile(), budgets+`}`)
	wantReason := func(want string) {
		t.Helper()
		if out := b.request(modelRequest); !strings.Contains(out.Reason, want) {
			t.Errorf("got %q, want %q", out.Reason, want)
		}
	}
	b.Spend(b.run, 0, action.Usage{Model: "claude-sonnet-4-5", Input: 1e6})()
	wantReason("the host is a model API")
	b.Spend(b.run, 0, action.Usage{Model: "house", Output: 1e6})()
	wantReason(`"house" has no price`)
	if got := b.run.Tally.Summary().Usage.Cost(); got != "$3.00 and 1000000 unpriced tokens" {
		t.Errorf("got %q, want the unknown model's tokens apart", got)
	}

	b.write(b.dirs.ConfigFile(), budgets+`, "prices": {"house": {"input": 1, "output": 6}}}`)
	wantReason("the host is a model API")
	b.Spend(b.run, 0, action.Usage{Model: "house", Input: 3e6})()
	wantReason("this run's budget of $10.00 is used")
	b.restart(b.journal)
	b.run = b.newRun(action.Recommended)
	wantReason("today's budget of $12.00 is used")
}
