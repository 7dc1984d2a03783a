package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

func TestATasksChangesAreUndoneWithItsParents(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("this needs a Linux sandbox")
	}
	h := rig.NewOrdinary(t)
	h.NeedSandbox()
	tokenhost.Start(h).Store()
	notes := h.Write("notes", "own\n")
	wait := h.Start(h.Command("agentctl", "run", "--", "sh", "-ec",
		"echo run >>notes; agentctl run --secret TOKEN -- sh -c 'echo task >>notes; touch made'; echo run >>notes"))
	tokenhost.Operate(h, "", "approve", h.Pending().ID)
	if result := wait(); result.Exit != 0 || !strings.Contains(result.Stderr, "files: 1 created, 1 modified") {
		t.Fatalf("wanted the task's changes in the run's last line; got %+v", result)
	}
	said := h.OK("undo", "--yes")
	content, _ := os.ReadFile(notes)
	if _, err := os.Stat(h.Workspace + "/made"); err == nil || string(content) != "own\n" {
		t.Errorf("wanted both changes gone; got notes = %q, after:\n%s", content, said)
	}
}
