package launch

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
)

const (
	// maxNotes bounds the different notices that one run prints.
	maxNotes = 100
	// maxHostsNamed bounds the refused hosts in a run's last line.
	maxHostsNamed = 5
)

// notes are the launcher's own lines on standard error. Each is printed once.
type notes struct {
	out *os.File
	// quiet leaves out the last line, for a run that is part of another command.
	quiet bool
	// refused counts what the sandbox refused, once the command has ended.
	refused int

	mu   sync.Mutex
	seen []string
	held []string
	// since says, in the last line, that its counts leave out what an earlier broker saw.
	since string
}

func (n *notes) say(text string) {
	end := "\n"
	if term.IsTerminal(int(n.out.Fd())) {
		end = "\r\n" // the command may have the terminal in raw mode
	}
	fmt.Fprint(n.out, "agentctl: ", view.Text(text), end)
}

// drawing reports whether the command has taken the terminal out of line mode,
// so that a line of ours would land in the middle of its screen.
func (n *notes) drawing() bool {
	mode, err := unix.IoctlGetTermios(int(n.out.Fd()), getTermios)
	return err == nil && mode.Lflag&unix.ICANON == 0
}

// release prints the notices that were held back while the command drew.
func (n *notes) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, text := range n.held {
		n.say(text)
	}
	n.held = nil
}

// banner writes over the screen's first row, and puts the cursor back.
const banner = "\x1b7\x1b[H\x1b[2K\x1b[?7l\x1b[7m agentctl %s \x1b[27m %s\x1b[?7h\x1b8"

// notice shows a question at once, since the run is waiting for its answer.
func (n *notes) notice(notice api.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	question, drawing := notice.Approval != "", n.drawing()
	gist := strings.TrimSuffix(notice.Text, notice.Approval)
	fresh := len(n.seen) < maxNotes && !slices.Contains(n.seen, gist)
	if fresh {
		n.seen = append(n.seen, gist)
	}
	if drawing && fresh {
		n.held = append(n.held, notice.Text)
	}
	if drawing && question {
		fmt.Fprintf(n.out, banner, "approve "+view.Text(notice.Approval), view.Text(notice.Text))
	}
	if !drawing && (question || fresh) {
		n.say(notice.Text)
	}
}

// alarm shows at once what the user may want to answer with a command of agentctl's. It reports whether the
// command has the screen, and so may soon draw over it.
func (n *notes) alarm(command, text string) (drawing bool) {
	n.notice(api.Notice{Text: text})
	drawing = n.drawing()
	if drawing {
		fmt.Fprintf(n.out, banner, command, view.Text(text))
	}
	return drawing
}

// begin says whatever makes this run less than its user may assume.
func (n *notes) begin(info *api.RunInfo) {
	if info.Unattested != "" {
		n.say("the broker could not confirm the sandbox, and judges the run as unconfined: " + info.Unattested)
	}
	if info.Profile == action.Observe && !n.quiet {
		n.say("Observe: monitoring only, not enforcing")
	}
	for _, warning := range info.Warnings {
		n.say(warning)
	}
}

func (n *notes) summarise(profile action.Profile, s api.Summary, changed string) {
	if n.quiet {
		return
	}
	secrets, suffix := "redacted", ""
	if profile == action.Observe {
		secrets, suffix = "found", "; not enforcing"
	}
	if cost := s.Usage.Cost(); cost != "" {
		suffix = "; " + cost + suffix
	}
	hosts := view.Count(len(s.Refused), "host") + " refused"
	if len(s.Refused) > 0 {
		named := slices.Clone(s.Refused[:min(len(s.Refused), maxHostsNamed)])
		if len(named) < len(s.Refused) {
			named = append(named, "...")
		}
		hosts += " (" + strings.Join(named, ", ") + ")"
	}
	if n.refused > 0 {
		hosts += "; " + view.Count(n.refused, "refusal") + " by the sandbox (agentctl why)"
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.say(n.since + fmt.Sprintf("%s allowed, %d asked, %d denied; %s %s; %s%s",
		view.Count(s.Allowed, "call"), s.Asked, s.Denied, view.Count(s.Redacted, "secret"), secrets, hosts, suffix) + changed)
}
