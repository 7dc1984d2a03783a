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
	var feed []event
	for _, r := range []*audit.Record{request(0), call, request(1), call, request(1), call, request(2)} {
		feed = addEvent(feed, r)
	}
	want := []event{
		{word: "allow", text: "Bash: ls", repeats: 1},
		{word: "redact", text: "1 StripeKey in a request to model.test", repeats: 1},
		{word: "allow", text: "Bash: ls", repeats: 2},
		{word: "redact", text: "2 StripeKey in a request to model.test", repeats: 1},
	}
	if !slices.Equal(feed, want) {
		t.Errorf("got %+v", feed)
	}
}
