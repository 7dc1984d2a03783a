//go:build linux

package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

func TestATaskIsSteeredOnlyByWhatWasApproved(t *testing.T) {
	t.Parallel()
	h := rig.NewOrdinary(t)
	h.NeedSandbox()
	tokenhost.Start(h).Store()
	key := "made-up-" + rand.Text()
	tools := filepath.Dir(h.Write(h.User+"/tools/claude", "#!/bin/sh\necho \"key=$ANTHROPIC_API_KEY\"\n"))
	h.Write(h.User+"/share/wrapper", "#!/bin/sh\necho \"started as ${0##*/}\"\n")
	h.Write(h.User+"/private/file", "")
	h.Env = append(h.Env, "PATH="+rig.Program("")+":"+tools+":/usr/bin:/bin", "ANTHROPIC_API_KEY="+key)
	h.Start(h.Command("sh", "-c", "git init -q; ln -s ../share/wrapper ~/tools/psql; cp ~/share/wrapper .; ln -s wrapper own"))()
	approved := func(args ...string) string {
		t.Helper()
		wait := h.Start(h.Command("agentctl", append([]string{"run"}, args...)...))
		tokenhost.Operate(h, "", "approve", h.Pending().ID)
		result := wait()
		if result.Exit != 0 {
			t.Errorf("%q: wanted success; got %+v", args, result)
		}
		return result.Stdout
	}

	trace := h.User + "/trace"
	approved("--", "sh", "-ec", `touch ~/.planted; agentctl run --secret TOKEN --env GIT_TRACE2=`+trace+` --env GOCACHE=$HOME/private \
		-- sh -ec 'test -n "$GIT_TRACE2"; test ! -e "$GOCACHE/file"; test ! -e ~/.planted'`)
	if _, err := os.Stat(trace); err == nil {
		t.Error("wanted the launcher's git to ignore the task's variables; it wrote their trace")
	}
	for _, program := range []string{"psql", "./own"} {
		if got, want := approved("--secret", "TOKEN", "--", program), "started as "+filepath.Base(program)+"\n"; got != want {
			t.Errorf("wanted %q; got %q", want, got)
		}
	}
	if got := approved("--secret", "TOKEN", "--", "claude"); got == "key=\n" || strings.Contains(got, key) {
		t.Errorf("wanted a stand-in for the provider's key; got %q", got)
	}
}
