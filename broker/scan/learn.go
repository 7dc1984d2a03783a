package scan

import (
	"bytes"
	"strings"
)

// MaxLearned bounds the values that a session learns.
const MaxLearned = 1024

// A Setting is a name and its value, from a place where the user keeps secrets.
// One without a name is text, in which only what the scanner finds is learned.
type Setting struct{ Name, Value string }

// Learn has the secrets among settings masked from the next request on: wherever
// they turn up, also in base64 or hex, or if one is a common word, wherever it is
// assigned to a secret-like name. They can be restored. Learn reports whether
// there was room for all.
func (s *Session) Learn(settings []Setting) (fits bool) {
	f := s.scanner.newFinder()
	defer f.release()
	// A password that is also the database's name says nothing where it stands alone.
	plain := map[string]bool{}
	for _, setting := range settings {
		plain[setting.Value] = plain[setting.Value] || isPlainName(setting.Name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fits = true
	for _, setting := range settings {
		for _, found := range f.secretsIn(setting) {
			fits = s.know(found.Value, found.Name, plain[found.Value]) && fits
		}
	}
	return fits
}

var plainEndings = wordSet("user username name database db host")

func isPlainName(name string) bool { return plainEndings.has(lastWord([]byte(name))) }

// secretsIn returns the secrets in a setting's value, each under its kind.
func (f *finder) secretsIn(setting Setting) (found []Setting) {
	value := []byte(strings.TrimSpace(setting.Value))
	if len(value) < MinValue {
		return nil
	}
	for _, h := range f.findAll(value) {
		if isPersonal(h.kind) {
			continue
		}
		for _, part := range f.parts(value, h) {
			found = append(found, Setting{h.kind, string(part)})
			if h.kind == "DatabaseURL" || h.kind == "URLPassword" {
				found = append(found, Setting{h.kind, plainText(part)})
			}
		}
	}
	if setting.Name == "" || len(value) > maxValue || bytes.IndexByte(value, '\n') >= 0 {
		return found
	}
	if kind := kindOfSetting([]byte(setting.Name), value); kind != "" {
		found = append(found, Setting{kind, string(value)})
	} else if NamesCredential(setting.Name) && bytes.Contains(value, []byte("://")) { // a webhook, or a DSN
		for part := range bytes.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("/?&=:@", r) }) {
			if len(part) >= minKey && bytes.IndexByte(part, '.') < 0 && isToken(part) {
				found = append(found, Setting{"Secret", string(part)})
			}
		}
	}
	return found
}

func isPersonal(kind string) bool { return kind == "CreditCard" || kind == "SSN" || kind == "Email" }

// kindOfSetting returns the kind of secret that value is under that name, or "".
func kindOfSetting(full, value []byte) string {
	if isPlaceholder(value) || (isPointer(value) && !hasLoneDollar(value)) {
		return ""
	}
	public := publicSuffixes.has(lastWord(full)) || containsFold(full, "public") || containsFold(full, "publish")
	for _, k := range keywords {
		at := bytes.LastIndex(bytes.ToLower(full), []byte(k.word))
		if at < 0 || k.secrecy == notSecret || endsInWord(full, at+len(k.word)) {
			continue
		}
		m := mention{name: name{full[:at], full[at+len(k.word):]}, keyword: k, capitals: true}
		m.secrecy = m.name.secrecy(k)
		switch {
		case m.secrecy == notSecret:
			public = true
		case m.secrecy == chosenSecret && m.isOwn(), m.word == "secret" && m.isOwn():
			return m.kind(m.secrecy, value)
		case m.admits(stated, value) && m.isOwn(), m.admits(hinted, value), m.secrecy == randomSecret && isToken(value):
			return m.kind(m.secrecy, value)
		case m.isOwn() && m.isPrivate() && len(value) >= minPassword:
			return m.kind(m.secrecy, value)
		}
	}
	if !public && NamesCredential(string(full)) && isToken(value) {
		return "Secret"
	}
	// Here a random value is a secret under any name that does not say otherwise.
	if !public && (isKey(value) || (isScrambled(value) && hasDigit(value))) {
		return "Secret"
	}
	return ""
}

// hasLoneDollar reports whether value only looks like a variable, as $ecret42 does. A file's
// parser has put in those that the file defines.
func hasLoneDollar(value []byte) bool {
	return value[0] == '$' && isIdentifier(value[1:]) && !bytes.Equal(value, bytes.ToUpper(value)) && hasDigit(value)
}

// know adds one learned value, and reports whether there was room. The caller holds mu.
func (s *Session) know(value, kind string, common bool) bool {
	if s.known[value] {
		return true
	}
	if len(s.known) == MaxLearned {
		return false
	}
	since := s.memory.requests.Load() + 1
	s.known[value] = true
	s.edition++
	if common || !isDistinctive([]byte(value)) {
		s.words[value] = since
	} else {
		s.learned.addEncoded(s.ownFilter(), value, kind, since)
	}
	return true
}
