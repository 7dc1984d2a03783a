package desktop

import (
	"context"
	"os/exec"
)

// notify passes the text as arguments, never as part of the script.
func notify(ctx context.Context, title, text string) error {
	return exec.CommandContext(ctx, "/usr/bin/osascript", "-e", "on run argv",
		"-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", "--", title, text).Run()
}
