package harness

import (
	"slices"
	"testing"

	"agentctl/broker/api"
)

func TestTheSensorKnowsEveryHarness(t *testing.T) {
	for _, h := range All() {
		if !slices.Contains(api.HarnessCommands, h.Command) {
			t.Errorf("add %q to api.HarnessCommands", h.Command)
		}
	}
}
