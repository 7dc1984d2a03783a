package watch

import (
	"slices"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/audit"
)

func TestTheFeedShowsANewSecretOnceAndNoRoutineTraffic(t *testing.T) {
	request := func(keys int) *audit.Record {
		r := &audit.Record{Event: audit.EventDecision, Decision: action.Allow, Rule: "model-host", Host: "model.test"}
		if keys > 0 {
			r.Findings = []action.Finding{{Kind: "StripeKey", Count: keys}}
		}
		return r
	}
	call := &audit.Record{Event: audit.EventDecision, Decision: action.Allow, Action: &action.Action{Tool: "Bash", Text: "ls"}}
	var feed []Event
	for _, r := range []*audit.Record{request(0), call, request(1), call, request(1), call, request(2)} {
		feed = addEvent(feed, r)
	}
	want := []Event{
		{Word: "allow", Text: "Bash: ls", Repeats: 1},
		{Word: "redact", Text: "1 StripeKey in a request to model.test", Repeats: 1},
		{Word: "allow", Text: "Bash: ls", Repeats: 2},
		{Word: "redact", Text: "2 StripeKey in a request to model.test", Repeats: 1},
	}
	if !slices.Equal(feed, want) {
		t.Errorf("got %+v", feed)
	}
}
