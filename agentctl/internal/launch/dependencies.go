package launch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// offerDependencies asks about what the workspace says it is built with, and cannot see.
// Without a terminal it only says how to share each.
func (l *launch) offerDependencies() error {
	if l.NoSandbox || l.inRun || l.Task != "" || l.Exercise != "" {
		return nil
	}
	for _, d := range l.plan.Dependencies() {
		declined := filepath.Join(l.dirs.UserState, "declined-shares", rundir.Digest(l.Workspace+"\x00"+d.Share.Path))
		if dirs.Exists(declined) {
			continue
		}
		need := d.From + " names " + d.Share.Path + ", which this run cannot see"
		inFront, _ := foreground()
		if l.Offer == nil || !inFront || !sandbox.Changeable || !term.IsTerminal(int(os.Stdin.Fd())) {
			l.notes.say(need + "; to allow it: " + strings.Replace(shareCommand(d.Share), " --", " --always --", 1))
			continue
		}
		never, err := l.Offer(need, api.ShareChange{Run: l.info().ID, Share: d.Share})
		if never {
			err = errors.Join(os.MkdirAll(filepath.Dir(declined), 0o700), os.WriteFile(declined, nil, 0o600))
		}
		if api.Is(err, api.Aborted) {
			return err
		} else if err != nil {
			l.notes.say(d.Share.Path + " is not shared: " + err.Error())
		}
	}
	return nil
}
