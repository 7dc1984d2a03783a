package gateway

import (
	"testing"

	"agentctl/broker/api"
)

func TestAHarnesssOwnTelemetryIsDeniedWithoutAQuestion(t *testing.T) {
	l := newLab(t, api.RunSpec{Harness: "gemini"})
	l.stopped(l.post("https://play.googleapis.com/log?format=json", newSecret()), "harness-background")
	if pending, refused := l.broker.Approvals.Pending(), l.run.Tally.Summary().Refused; len(pending)+len(refused) > 0 {
		t.Errorf("the user is shown %+v and %q", pending, refused)
	}
	l.stopped(l.get("https://play.googleapis.com/login"), "unlisted-host")
	l.rules(`{"id": "telemetry", "match": {"host": ["play.googleapis.com"]}, "decision": "allow"}`)
	l.passed(l.post("https://play.googleapis.com/log", "{}"))
}
