package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/rig"
)

var scanTags = regexp.MustCompile(`#[0-9a-f]{8}\]`)

func TestScanCopiesItsInputWithStablePlaceholders(t *testing.T) {
	h := rig.New(t)
	text := "\ufeff# settings\r\nGH=" + scantest.Secret("GitHubToken") + "\r\n\xff\x00end"
	got := h.OK("scan", h.Write("a.env", text))
	if want := "\ufeff# settings\r\nGH=[REDACTED:GitHubToken]\r\n\xff\x00end"; scanTags.ReplaceAllString(got, "]") != want {
		t.Errorf("got %q", got)
	}
	if again := h.Feed(text, "scan"); again.Stdout != got || again.Stderr != "" {
		t.Errorf("from standard input: %+v", again)
	}
	for _, short := range []string{"", "a"} {
		if got := h.Feed(short, "scan"); got.Stdout != short || got.Exit != 0 {
			t.Errorf("%q gives %+v", short, got)
		}
	}
}

func TestScanReadsUTF16(t *testing.T) {
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(scantest.Secret("AWSAccessKey"))
	if got := rig.New(t).Feed(text, "scan"); !strings.HasPrefix(got.Stdout, "[REDACTED:AWSAccessKey#") {
		t.Errorf("got %+v", got)
	}
}

func TestScanCountsTheKindsThatAreConfigured(t *testing.T) {
	h := rig.New(t)
	h.Config(`{"redaction": {"emails": true, "kinds": [{"name": "Acme", "pattern": "acme_[0-9]{6}"}]}}`)
	text := fmt.Sprintf("acme_123456 acme_654321 acme_12 ann@example.com %d-%d-%d", 536, 22, 1234)
	got := strings.Join(strings.Fields(h.Feed(text, "scan", "--json", "--profile", "strict").Stdout), "")
	if want := `{"findings":[{"kind":"Acme","count":2},{"kind":"Email","count":1},{"kind":"SSN","count":1}]}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestScanNamesABadInput(t *testing.T) {
	h := rig.New(t)
	for _, path := range []string{"missing.txt", t.TempDir()} {
		if got := h.Run("scan", path); got.Exit != 2 || !strings.Contains(got.Stderr, path) {
			t.Errorf("%s gives %+v", path, got)
		}
	}
	h.Config("{\"redaction\": {\"kinds\": [\n{\"name\": \"Acme\", \"pattern\": \"[0-9]{6}\"}]}}")
	if got := h.Feed("text", "scan"); got.Exit != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, "config.json: line 2") {
		t.Errorf("a pattern with no prefix gives %+v", got)
	}
}
