package desktop

import (
	"context"
	"os/exec"
)

const opener = "/usr/bin/open"

// notify passes the text as arguments, never as part of the script. A script's
// notification has no buttons.
func notify(ctx context.Context, n Notification) error {
	return exec.CommandContext(ctx, "/usr/bin/osascript", "-e", "on run argv",
		"-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
		"--", n.Title, n.Text).Run()
}
