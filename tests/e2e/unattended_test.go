package e2e

import (
	"regexp"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
)

func TestAQuestionFromARunThatHasEndedCanBeAnsweredAlways(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	propose := func(line string) string {
		call := `{"tool_name": "Bash", "tool_input": {"command": "` + line + `"}}`
		return h.Feed(call, "run", "--no-sandbox", "--", "agent-hook", "claude-code").Stdout
	}
	id := regexp.MustCompile(`approve (q\w+)`).FindStringSubmatch(propose("git push"))[1]
	if open, left := h.OK("pending", "--json"), h.OK("pending", "--ended"); strings.Contains(open, id) || !strings.Contains(left, id) {
		t.Errorf("got %s open and %s left; want %s only among those left", open, left, id)
	}
	if once := h.Run("approve", id); once.Exit != 2 || !strings.Contains(once.Stderr, id+" --always") {
		t.Errorf("approving it once: got %+v, want exit 2 and the way forward", once)
	}
	h.OK("approve", id, "--always")
	if same, other := propose("git push"), propose("git push --force"); same != "" || other == "" {
		t.Errorf("the next runs got %q and %q; want only the same command allowed", same, other)
	}
	if again := h.Run("approve", id, "--always"); again.Exit != 2 {
		t.Errorf("approving it again: got %+v, want exit 2", again)
	}
}
