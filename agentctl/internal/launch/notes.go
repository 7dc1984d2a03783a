package launch

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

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

	mu      sync.Mutex
	seen    []string
	holding bool
	held    []string
}

func (n *notes) say(text string) {
	end := "\n"
	if term.IsTerminal(int(n.out.Fd())) {
		end = "\r\n" // the command may have the terminal in raw mode
	}
	fmt.Fprint(n.out, "agentctl: ", view.Text(text), end)
}

// hold keeps notices back while a harness draws on the terminal.
func (n *notes) hold(drawing bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.holding = drawing && term.IsTerminal(int(n.out.Fd()))
}

func (n *notes) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, text := range n.held {
		n.say(text)
	}
	n.holding, n.held = false, nil
}

// notice prints a question at once, since the run is waiting for its answer.
func (n *notes) notice(notice api.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case notice.Approval != "":
		n.say(notice.Text)
		return
	case len(n.seen) == maxNotes || slices.Contains(n.seen, notice.Text):
		return
	case n.holding:
		n.held = append(n.held, notice.Text)
	default:
		n.say(notice.Text)
	}
	n.seen = append(n.seen, notice.Text)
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

func (n *notes) summarise(profile action.Profile, s api.Summary) {
	if n.quiet {
		return
	}
	secrets, suffix := "redacted", ""
	if profile == action.Observe {
		secrets, suffix = "found", "; not enforcing"
	}
	hosts := count(len(s.Refused), "host") + " refused"
	if len(s.Refused) > 0 {
		named := slices.Clone(s.Refused[:min(len(s.Refused), maxHostsNamed)])
		if len(named) < len(s.Refused) {
			named = append(named, "...")
		}
		hosts += " (" + strings.Join(named, ", ") + ")"
	}
	n.say(fmt.Sprintf("%s allowed, %d asked, %d denied; %s %s; %s%s",
		count(s.Allowed, "call"), s.Asked, s.Denied, count(s.Redacted, "secret"), secrets, hosts, suffix))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
