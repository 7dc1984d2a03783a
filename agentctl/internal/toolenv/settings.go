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
		comment := strings.HasPrefix(bare, "#") || strings.HasPrefix(bare, ";")
		if !comment && !strings.Contains(line, "[REDACTED:") && !setsCredential(bare) {
			kept = append(kept, strings.TrimSuffix(line, "\n")+"\n"...)
		}
	}
	return kept, nil
}

func setsCredential(line string) bool {
	pair := assignment.FindStringSubmatch(line)
	if pair == nil || strings.EqualFold(pair[1], "signingkey") { // which only names a key
		return false
	}
	return namedAsSecret(pair[1], pair[2]) || header.MatchString(pair[1])
}
