package toolenv

import (
	"regexp"
	"strings"

	"agentctl/broker/scan"
)

var (
	// assignment matches NAME = VALUE and NAME: VALUE, and a word and its value.
	assignment = regexp.MustCompile(`^\W*(?:export\s+)?([\w.:/@-]+?)["']?(?:\s*=|:\s|\s)\s*(\S.*)`)
	urlLogin   = regexp.MustCompile(`(?i)(https?://)[^/\s"']*@`)
	header     = regexp.MustCompile(`(?i)extraheader|authorization|smtppass|_auth`)
)

// WithoutCredentials returns a tool's settings without the logins in their URLs, and without
// the lines that hold a credential. Comments go too: an old token is often kept in one.
func WithoutCredentials(settings []byte) ([]byte, error) {
	scanner, err := scan.New(scan.Options{Key: make([]byte, 32)})
	if err != nil {
		return nil, err
	}
	text, _ := scanner.Redact(urlLogin.ReplaceAllString(string(settings), "$1"))
	var kept []byte
	for line := range strings.Lines(text) {
		bare := strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		pair := assignment.FindStringSubmatch(bare)
		switch {
		case strings.HasPrefix(bare, "#"), strings.HasPrefix(bare, ";"), strings.Contains(line, "[REDACTED:"):
		case pair != nil && (namedAsSecret(pair[1], pair[2]) || header.MatchString(pair[1])):
		default:
			kept = append(kept, strings.TrimSuffix(line, "\n")+"\n"...)
		}
	}
	return kept, nil
}
