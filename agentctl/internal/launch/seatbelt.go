package launch

import (
	"runtime"

	"agentctl/platform/sandbox"
)

// fixedBriefing takes Briefing's place where nothing can be shared while a run lives.
const fixedBriefing = "You are in an agentctl sandbox, which shows only the workspace, the system and toolchains; " +
	"use $TMPDIR for temporary files. If something fails with \"Operation not permitted\", tell the user, who can " +
	"start you again with --read, --write, --port or --publish, rather than working around it."

// underSeatbelt reports whether the command will be in a sandbox inside which no other can be made.
func (l *launch) underSeatbelt() bool {
	return runtime.GOOS == "darwin" && (!l.NoSandbox || l.inSandbox)
}

// shareParentsSandbox is for a nested run that cannot have its own. The broker knows the parent's by the socket on
// which the run arrives, and judges it as confined.
func (l *launch) shareParentsSandbox() {
	if l.inSandbox && l.underSeatbelt() && !l.NoSandbox {
		l.NoSandbox = true
		if !l.notes.quiet {
			l.notes.say("this run has its parent's sandbox, since macOS cannot make one inside another")
		}
	}
}

// sayUnsupervised names the user's rules that bind less than they would on Linux.
func (l *launch) sayUnsupervised() error {
	if sandbox.Supervised || l.NoSandbox || l.notes.quiet {
		return nil
	}
	if l.limits.HasPrograms() {
		l.notes.say("on this system, rules on programs bind tool calls, and not the scripts that those start")
	}
	if l.limits.HasPaths() {
		l.notes.say("on this system, rules on paths bind a script only for the files that exist now")
	}
	return nil
}
