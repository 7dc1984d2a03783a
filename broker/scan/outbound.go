package scan

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"agentctl/broker/action"
)

// A LeakError ends a stream that StopLeaks reads.
type LeakError struct{ Findings []action.Finding }

func (e *LeakError) Error() string {
	kinds := make([]string, len(e.Findings))
	for i, f := range e.Findings {
		kinds[i] = f.Kind
	}
	return "the body holds a secret: " + strings.Join(kinds, ", ")
}

// StopLeaks is Leaks for a stream. Before it passes on the first byte of a leak it
// calls allow, and fails with a *LeakError if that is nil or returns false. It
// holds back only an end that could still grow into a secret: the last word, or
// lines that may belong to a private key.
func (s *Session) StopLeaks(host string, r io.Reader, allow func([]action.Finding) bool) io.Reader {
	var buf []byte
	sent := 0 // buf[:sent] has been passed on, and stays as context
	return &pullReader{pull: func() ([]byte, error) {
		drop := max(0, sent-nameReach)
		buf, sent = buf[:copy(buf, buf[drop:])], sent-drop
		var err error
		buf, err = readMore(r, buf, len(buf)+drop)
		settled, complete := len(buf), errors.Is(err, io.EOF)
		if !complete {
			settled = max(sent, len(buf)-MaxSecret, unfinished(buf))
		}
		findings, settled := s.leaksWithin(host, buf, sent, settled, complete)
		if findings != nil && (allow == nil || !allow(findings)) {
			return nil, &LeakError{findings}
		}
		stretch := buf[sent:settled]
		sent = settled
		return stretch, err
	}}
}

// readMore appends one read to buf. It offers twice the room that was used
// last, so that a small stream needs only a small buffer.
func readMore(r io.Reader, buf []byte, used int) ([]byte, error) {
	buf = slices.Grow(buf, min(max(2*used, 2<<10), 4*MaxSecret))
	n, err := r.Read(buf[len(buf):cap(buf)])
	return buf[:len(buf)+n], err
}

var (
	wordEnds    = classOf("\x00- \"")
	numberChars = classOf("0-9 ")
)

// unfinished returns the start of what more input could make into a secret.
func unfinished(text []byte) int {
	floor := max(0, len(text)-MaxSecret)
	i := len(text)
	for ; i > floor; i-- {
		escaped := i > 1 && text[i-2] == '\\'
		if !escaped && (wordEnds[text[i-1]] || text[i-1] >= 0x80) {
			break
		}
	}
	if bytes.HasSuffix(text[:i], []byte(" ")) {
		const cardLength = 19
		i, _ = numberChars.skipBack(text, i, cardLength)
	}
	// Lines of base64 are a key if an END line follows them.
	for at, run := i, 0; at > floor && (run > 0 || i-at < keyLineReach); at-- {
		if !base64Chars[text[at-1]] {
			run = 0
			continue
		}
		run++
		if run >= minKeyLine && lineFollows(text[at:], run) {
			i = at - 1
		}
	}
	return i
}

// keyLineReach spans a key's short last line and the END line after it.
const keyLineReach = 160

// lineFollows reports whether the run of base64 that text is in has the length
// of a key's line, and ends its line.
func lineFollows(text []byte, run int) bool {
	const longestLine = 77
	return run <= longestLine && len(text) >= run && (text[run-1] == '\n' || text[run-1] == '\r')
}
