package watch

import (
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
)

const (
	mostRuns = 5
	// fixedLines are three headings, the status line and the keys.
	fixedLines = 5
)

// Colour only repeats what the words say.
func styled(word string) lipgloss.Style {
	switch word {
	case "allow":
		return lipgloss.NewStyle().Foreground(lipgloss.Green)
	case "deny", "refused":
		return lipgloss.NewStyle().Foreground(lipgloss.Red)
	case "ask", "warning", "observe":
		return lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	case "redact", "share":
		return lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	}
	return lipgloss.NewStyle()
}

// layOut wraps the selected question, and notes when its end has been shown.
func (m *model) layOut() {
	i := m.index()
	if i < 0 {
		return
	}
	if m.lines == nil {
		const margin = "  | "
		m.held = m.Pending[i].Held
		for line := range strings.Lines(view.Question(m.Pending[i])) {
			// A wrapped line of the agent's keeps its margin, so it cannot pass for ours.
			indent, text := "    ", strings.TrimSuffix(line, "\n")
			if strings.HasPrefix(text, margin) {
				indent = margin
			}
			first := ansi.Truncate(text, m.width, "")
			m.lines = append(m.lines, first)
			for rest := range strings.Lines(ansi.Hardwrap(text[len(first):], max(m.width-len(indent), 2), true)) {
				m.lines = append(m.lines, indent+strings.TrimSuffix(rest, "\n"))
			}
		}
	}
	last := len(m.lines) - m.questionHeight()
	m.top = max(0, min(m.top, last))
	m.read = m.read || m.top >= last
}

func (m *model) questionHeight() int {
	return min(len(m.lines), max(1, m.height-fixedLines-len(m.runLines())-1))
}

func (m *model) View() tea.View {
	lines := append([]string{m.heading("agentctl watch: runs")}, m.runLines()...)
	lines = append(lines, m.heading("Feed"))
	var question []string
	if i := m.index(); i >= 0 {
		title := fmt.Sprintf("Waiting for you: %d of %d", i+1, len(m.Pending))
		shown := m.lines[m.top : m.top+m.questionHeight()]
		if len(shown) < len(m.lines) {
			title += fmt.Sprintf(", lines %d-%d of %d", m.top+1, m.top+len(shown), len(m.lines))
		}
		question = append([]string{styled("ask").Render(m.heading(title))}, shown...)
	}
	lines = append(lines, m.feedLines(max(0, m.height-len(lines)-len(question)-2))...)
	lines = append(append(lines, question...), m.statusLine(), m.keys())
	for i := range lines {
		lines[i] = ansi.Truncate(lines[i], m.width, "…")
	}
	screen := tea.NewView(strings.Join(lines, "\n"))
	screen.AltScreen = true
	return screen
}

func (m *model) heading(title string) string {
	return "── " + lipgloss.NewStyle().Bold(true).Render(title) + " " + strings.Repeat("─", max(0, m.width-len(title)-4))
}

func (m *model) runLines() []string {
	switch {
	case m.Conn == nil:
		return []string{"Not protected: the broker is not running. Waiting for it to start."}
	case len(m.Runs) == 0:
		return []string{"None. Start one in another terminal: agentctl run -- claude"}
	}
	lines := m.tree("", "")
	if len(lines) > mostRuns {
		lines = append(lines[:mostRuns-1], fmt.Sprintf("and %d more: agentctl ps", len(lines)-mostRuns+1))
	}
	return lines
}

func (m *model) tree(parent, indent string) (lines []string) {
	for _, run := range m.Runs {
		if run.Parent != parent {
			continue
		}
		lines = append(lines, fmt.Sprintf("%s%s  %s  %s tokens%s  %s", indent, run.ID,
			view.Protection(run.Profile, run.Confined), tokens(run.Summary), cost(run.Summary),
			view.Clip(run.Command, m.width)))
		lines = append(lines, m.tree(run.ID, strings.ReplaceAll(indent, "└", " ")+"└ ")...)
	}
	return lines
}

func cost(s api.Summary) string {
	switch s.Usage.Unpriced {
	case 0:
		return strings.TrimSuffix(", "+s.Usage.Cost(), ", ")
	case s.Usage.Total():
		return ", unpriced"
	}
	return ", " + s.Usage.Cost()
}

func tokens(s api.Summary) string {
	switch n := s.Usage.Total(); {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%dk", n/1e3)
	default:
		return fmt.Sprint(n)
	}
}

// feedLines returns exactly height lines, the newest last.
func (m *model) feedLines(height int) []string {
	lines := make([]string, height)
	for i, e := range m.Feed[max(0, len(m.Feed)-height):] {
		repeats := ""
		if e.Repeats > 1 {
			repeats = fmt.Sprintf("%d× ", e.Repeats)
		}
		lines[i] = fmt.Sprintf("%s %-9s %s %s%s", e.Time.Local().Format(time.TimeOnly), e.Run,
			styled(e.Word).Width(8).Render(e.Word), repeats, e.Text)
	}
	return lines
}

func (m *model) statusLine() string {
	if m.asking != nil {
		return "Passphrase to approve " + m.asking.ID + ": " + strings.Repeat("•", len(m.typed))
	}
	return m.status
}

func (m *model) keys() string {
	keys := "q quit"
	switch {
	case m.asking != nil:
		keys = "enter confirm  esc cancel"
	case m.selected != "":
		period := strings.Replace(strings.Replace(m.options.While.String(), "m0s", "m", 1), "h0m", "h", 1)
		keys = "y once  w for " + period + "  a always  n deny  tab next  space/↑↓ scroll  q quit"
	}
	return lipgloss.NewStyle().Reverse(true).Width(m.width).MaxHeight(1).Render(" " + keys)
}
