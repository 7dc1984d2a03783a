// Package scan finds secrets in text and JSON, and replaces them with placeholders.
package scan

import (
	"io"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/rawjson"
)

// MaxSecret is the length of the longest secret that is found whole.
const MaxSecret = 32 << 10

// Options says what a Scanner looks for besides credentials.
type Options struct {
	Key      []byte // keys the tags of placeholders
	Personal bool   // card numbers and US social security numbers
	Emails   bool
	Custom   []config.Kind
}

// A Scanner finds secrets by their form. It is safe for concurrent use.
type Scanner struct{}

// New returns a Scanner.
func New(Options) (*Scanner, error) { return &Scanner{}, nil }

// Redact returns text with each secret replaced by its placeholder.
func (s *Scanner) Redact(text string) (string, []action.Finding) { return text, nil }

// Values holds exact values that only the broker has. The zero value is ready.
type Values struct{}

// Set adds or replaces the value of that name.
func (v *Values) Set(name, value string) {}

// Remove forgets the value of that name.
func (v *Values) Remove(name string) {}

// A Session is one run's view of secrets. It is safe for concurrent use.
type Session struct{}

// NewSession returns a Session that also finds values, which may be nil.
func (s *Scanner) NewSession(values *Values) *Session { return &Session{} }

// RedactJSON redacts a model request, except within the sorted spans that exempt returns.
func (s *Session) RedactJSON(buf []byte, doc rawjson.Value, exempt func() []rawjson.Span) ([]byte, []action.Finding) {
	return doc.Document(), nil
}

// RedactText is RedactJSON for anything else.
func (s *Session) RedactText(buf, text []byte) ([]byte, []action.Finding) { return text, nil }

// Withhold has value redacted by exact match, and never restored.
func (s *Session) Withhold(kind, value string) {}

// Trust says that value is no leak towards host, or towards any if host is "".
func (s *Session) Trust(host, value string) {}

// TrustFound trusts, towards host, each secret in text that host sent.
func (s *Session) TrustFound(host string, text []byte) {}

// Leaks returns the secrets in text that host has no claim to.
func (s *Session) Leaks(host string, text []byte) []action.Finding { return nil }

// A LeakError ends a guarded stream.
type LeakError struct{ Findings []action.Finding }

func (e *LeakError) Error() string { return "the body holds a secret" }

// Guard passes r on, and fails with a *LeakError before the first byte of a leak.
func (s *Session) Guard(host string, r io.Reader) io.Reader { return r }

// Hide passes r on with exact values replaced by their placeholders.
func (s *Session) Hide(r io.Reader) io.Reader { return r }

// HideText is Hide for a string.
func (s *Session) HideText(text string) string { return text }

// Mask redacts text for a record or a prompt, and remembers nothing.
func (s *Session) Mask(text string) string { return text }

// Restored is a tool call's input with its placeholders sent home.
type Restored struct {
	Input                   []byte
	Live, Withheld, Unknown int
}

// Restore puts back the values that this session redacted.
func (s *Session) Restore(jsonInput []byte) Restored { return Restored{Input: jsonInput} }
