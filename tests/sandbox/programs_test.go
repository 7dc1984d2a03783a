//go:build linux

package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/broker/audit"
	"agentctl/tests/support/rig"
)

// withTool puts a script in the workspace that leaves a file named after its first argument.
func (u user) withTool() user {
	u.Write("bin/deploy", "#!/usr/bin/env sh\ntouch \"$1.done\"\n")
	u.outside("chmod +x bin/deploy; ln -s deploy bin/alias")
	return u
}

func TestARuleAboutACommandBindsAScriptThatStartsIt(t *testing.T) {
	u := newUser(t).withTool()
	u.Policy(`[{"id": "no-apply", "decision": "deny", "reason": "ask the team", "match": {"command": "deploy apply*"}}]`)
	u.Write("indirect.sh", "PATH=$PWD/bin:$PATH; \"$@\"\n")
	for _, start := range []string{"deploy", "./bin/deploy", "bin/alias", "env deploy", "sh -e bin/deploy", "probe as-root deploy"} {
		u.wantIn(u.fails(confined, "sh indirect.sh "+start+" apply"), "no-apply", "ask the team")
		u.works(confined, "sh indirect.sh "+start+" plan; rm plan.done")
	}
	u.outside("test ! -e apply.done")
}

func TestAScriptsCommandThatARuleAsksAboutWaitsForTheAnswer(t *testing.T) {
	u := newUser(t).withTool()
	u.Policy(`[{"id": "careful", "decision": "ask", "match": {"command": "deploy *"}}]`)
	u.Write("indirect.sh", "bin/deploy apply\n")
	u.wantIn(u.fails(confined, "sh indirect.sh"), "careful")
	u.outside("test ! -e apply.done")
	s := u.begin(confined, "until sh indirect.sh; do sleep 0.1; done")
	u.OK("approve", u.Pending().ID)
	if result := s.finish(); result.Exit != 0 {
		t.Errorf("got %+v, want the approved script to succeed", result)
	}
}

func TestProgramsThatNoRuleNamesDoNotWaitForTheBroker(t *testing.T) {
	u := newUser(t).withTool()
	u.Policy(`[{"id": "no-apply", "decision": "deny", "match": {"command": "terraform apply*"}}]`)
	s := u.begin(confined, "echo ready; read _; bin/deploy plan; echo started")
	s.line()
	broker := u.BrokerPID()
	rig.Must(t, unix.Kill(broker, unix.SIGSTOP))
	s.resume()
	got := s.line()
	rig.Must(t, unix.Kill(broker, unix.SIGCONT))
	if result := s.finish(); got != "started" || result.Exit != 0 {
		t.Errorf("got %q and %+v, want the script to finish", got, result)
	}
}

func TestTheChainListsTheProgramsThatARunStarted(t *testing.T) {
	u := newUser(t).withTool()
	u.Write("many.sh", `bin/deploy "two words"; bin/deploy "two words"; sh -c 'touch contents'; touch "first
		second"; i=0; while [ $i -lt 120 ]; do touch $((i+=1)); done; uname -s`)
	u.works(confined, "sh many.sh")
	var got []string
	more := 0
	for _, r := range u.Records() {
		if r.Event == audit.EventActivity {
			more += r.Activity.MorePrograms
			for _, line := range r.Activity.Programs {
				program, _, _ := strings.Cut(line, " ")
				got = append(got, filepath.Base(program)+line[len(program):])
			}
		}
	}
	got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, "sh bin/deploy") })
	want := []string{"deploy 'two words'", "touch 'two words.done'", "touch contents", "touch ...", "touch 1"}
	if len(got) < 7 || !slices.Equal(got[1:6], want) || got[len(got)-1] != "uname -s" || more == 0 {
		t.Errorf("got %q and %d more, want the shell, %q, some more, and uname last", got, more, want)
	}
}
