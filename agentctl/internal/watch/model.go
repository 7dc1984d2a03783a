package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// settle is how long a question must have been on the screen before a key can
// approve it, so that a key meant for the one before cannot.
const settle = 400 * time.Millisecond

// Options configure the view.
type Options struct {
	// While is how long "for a while" is.
	While time.Duration
	// Passphrase, if set, is presented when one is needed. Otherwise the view asks.
	Passphrase string
}

// Run takes over the terminal until the operator quits.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := tea.NewProgram(&model{options: options, width: 80, height: 24})
	failed := make(chan error, 1)
	go func() {
		failed <- Poll(ctx, nil, func(s Snapshot) { program.Send(s) })
		program.Quit()
	}()
	if _, err := program.Run(); err != nil || len(failed) == 0 {
		return err
	}
	return <-failed
}

type model struct {
	options       Options
	width, height int
	Snapshot

	// The question on the screen.
	selected string
	since    time.Time
	lines    []string // wrapped to the width
	held     bool     // as lines has it
	top      int      // the first line that is shown
	read     bool     // its last line has been shown

	// asking is the answer that waits for the passphrase being typed.
	asking *api.Answer
	typed  []rune
	status string
}

// An answered is the broker's reply to an approval or a denial.
type answered struct {
	answer api.Answer
	status string
	err    error
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.lines, m.top = nil, 0
	case Snapshot:
		m.Snapshot = msg
		if m.index() < 0 {
			m.choose(0)
		} else if m.Pending[m.index()].Held != m.held {
			m.lines = nil
		}
	case answered:
		m.finish(msg)
	case tea.PasteMsg:
		if m.asking != nil {
			m.typed = append(m.typed, []rune(msg.Content)...)
		}
	case tea.KeyPressMsg:
		if m.asking != nil {
			cmd = m.typePassphrase(msg)
		} else {
			cmd = m.press(msg.String())
		}
	}
	m.layOut()
	return m, cmd
}

func (m *model) index() int {
	return slices.IndexFunc(m.Pending, func(q api.Pending) bool { return q.ID == m.selected })
}

func (m *model) choose(i int) {
	m.selected, m.since, m.lines, m.top, m.read = "", time.Now(), nil, 0, false
	if n := len(m.Pending); n > 0 {
		m.selected = m.Pending[(i+n)%n].ID
	}
}

func (m *model) press(key string) tea.Cmd {
	m.status = ""
	switch key {
	case "q", "ctrl+c":
		return tea.Quit
	case "right", "tab":
		m.choose(m.index() + 1)
	case "left", "shift+tab":
		m.choose(m.index() - 1)
	case "down", "j":
		m.top++
	case "up", "k":
		m.top--
	case "space", "pgdown":
		m.top += m.questionHeight()
	case "pgup":
		m.top -= m.questionHeight()
	case "y":
		return m.approve(api.Answer{})
	case "w":
		return m.approve(api.Answer{Seconds: m.options.While.Seconds()})
	case "a":
		return m.approve(api.Answer{Always: true})
	case "n":
		return m.deny()
	}
	return nil
}

func (m *model) approve(answer api.Answer) tea.Cmd {
	i := m.index()
	switch {
	case i < 0:
	case time.Since(m.since) < settle:
		m.status = "This question has only just appeared. Read it, then press the key again."
	case !m.read:
		m.status = "There is more of it: press space to read on."
	default:
		answer.ID, answer.Digest = m.selected, m.Pending[i].Digest
		return m.send(answer, m.options.Passphrase)
	}
	return nil
}

// send presents the passphrase only if the connection has no rights.
func (m *model) send(answer api.Answer, passphrase string) tea.Cmd {
	conn := m.Conn
	return func() tea.Msg {
		if conn == nil {
			return answered{err: rpc.ErrClosed}
		}
		given, err := api.Approve.Call(conn.Context(), conn, answer)
		if api.NeedsPassphrase(err) && passphrase != "" {
			if _, err = api.Auth.Call(conn.Context(), conn, api.Credentials{Passphrase: passphrase}); err == nil {
				given, err = api.Approve.Call(conn.Context(), conn, answer)
			}
		}
		return answered{answer, "Approved " + answer.ID + " " + view.Extent(given) + ".", err}
	}
}

func (m *model) deny() tea.Cmd {
	conn, id := m.Conn, m.selected
	if id == "" {
		return nil
	}
	return func() tea.Msg {
		_, err := api.Deny.Call(conn.Context(), conn, api.Target{ID: id})
		return answered{status: "Denied " + id + ".", err: err}
	}
}

func (m *model) finish(reply answered) {
	switch {
	case api.NeedsPassphrase(reply.err):
		m.asking = &reply.answer
	case errors.Is(reply.err, rpc.ErrClosed):
		m.status = "The broker went away before it answered."
	case reply.err != nil:
		m.status = "Not done: " + view.Text(reply.err.Error())
	default:
		m.status = reply.status
	}
}

func (m *model) typePassphrase(key tea.KeyPressMsg) (cmd tea.Cmd) {
	switch key.String() {
	case "enter":
		m.status, cmd = "Checking the passphrase…", m.send(*m.asking, string(m.typed))
		m.asking, m.typed = nil, nil
	case "esc", "ctrl+c":
		m.asking, m.typed = nil, nil
	case "backspace":
		m.typed = m.typed[:max(0, len(m.typed)-1)]
	default:
		m.typed = append(m.typed, []rune(key.Text)...)
	}
	return cmd
}
