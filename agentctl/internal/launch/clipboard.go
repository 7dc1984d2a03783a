package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/action"
)

// pasteScript is a confined run's xclip and wl-paste. Each reading of the pipe gives the clipboard's image, or nothing.
const pasteScript = `#!/bin/sh
case " $* " in
*" TARGETS "* | *" -l "* | *" --list-types "*) test "$(wc -c <%[1]s)" -gt 0 && echo image/png ;;
*image/png*) image=$(base64 <%[1]s) && test -n "$image" && printf '%%s\n' "$image" | base64 -d ;;
*) echo 'agentctl: a run can only paste an image; paste text with the terminal' >&2; exit 1 ;;
esac
`

// pasteCommands print the clipboard's image, each on the desktop that a variable names.
var pasteCommands = []struct {
	variable, tool string
	args           []string
}{
	{"WAYLAND_DISPLAY", "wl-paste", []string{"--type", "image/png"}},
	{"DISPLAY", "xclip", []string{"-selection", "clipboard", "-t", "image/png", "-o"}},
}

// offerClipboard lets a confined harness paste an image, though it can reach no desktop.
func (l *launch) offerClipboard() error {
	hasDesktop := l.vars["WAYLAND_DISPLAY"] != "" || l.vars["DISPLAY"] != ""
	if !l.hasNetwork() || !hasDesktop || (!l.wired && !l.sharesClipboard()) {
		return nil
	}
	pipe := filepath.Join(l.scratch.Given(), "clipboard")
	err := unix.Mkfifo(pipe, 0o600)
	for _, paste := range pasteCommands {
		script := fmt.Appendf(nil, pasteScript, toolenv.Quote(pipe))
		err = errors.Join(err, os.WriteFile(filepath.Join(l.scratch.Given(), paste.tool), script, 0o700))
	}
	l.vars["PATH"] = l.scratch.Given() + ":" + l.vars["PATH"]
	go l.serveClipboard(pipe)
	return err
}

func (l *launch) sharesClipboard() bool {
	return slices.Contains(l.shares(), action.Shared{Mode: action.ShareClipboard})
}

func (l *launch) serveClipboard(pipe string) {
	for {
		reader, err := os.OpenFile(pipe, os.O_WRONLY, 0) // which waits for one
		if err != nil {
			return
		}
		// The next reader gets a new pipe, so that this one sees an end.
		err = errors.Join(unix.Mkfifo(pipe+".next", 0o600), os.Rename(pipe+".next", pipe))
		if image := l.clipboardImage(); l.sharesClipboard() {
			_, _ = reader.Write(image)
		} else if image != nil {
			l.refuse(action.Refusal{
				What: "paste", Target: "the clipboard's image", Why: "to allow it: agentctl share --always --clipboard",
			})
		}
		reader.Close()
		if err != nil {
			return
		}
	}
}

// clipboardImage returns a PNG file or nil. Some programs give their text whatever type is asked for.
func (l *launch) clipboardImage() []byte {
	ctx, cancel := context.WithTimeout(l.ctx, 10*time.Second)
	defer cancel()
	for _, paste := range pasteCommands {
		if tool := l.tools.Find(paste.tool); tool != "" && toolenv.Parse(l.Environ)[paste.variable] != "" {
			if image, err := l.tools.Command(ctx, tool, paste.args...).Output(); err == nil &&
				bytes.HasPrefix(image, []byte("\x89PNG\r\n\x1a\n")) {
				return image
			}
		}
	}
	return nil
}
