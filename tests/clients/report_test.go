//go:build clients && linux

package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentctl/broker/audit"
	"agentctl/tests/support/chain"
	"agentctl/tests/support/rig"
)

func chromiumFlags(h *rig.Home) []string {
	flags := []string{"--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update",
		"--no-first-run", "--user-data-dir=" + filepath.Join(h.Base, "chromium")}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium's own sandbox refuses root
	}
	return flags
}

// browse opens a local file in headless Chromium, and returns the document as
// the page's script left it.
func browse(h *rig.Home, page string) string {
	start := time.Now()
	r := h.Start(h.Command("chromium", append(chromiumFlags(h), "--dump-dom", "file://"+filepath.Join(h.Workspace, page))...))()
	if r.Exit != 0 {
		h.T.Fatalf("chromium: %s", r.Stderr)
	}
	h.T.Logf("Chromium started, opened %s and printed it in %v", page, time.Since(start))
	return r.Stdout
}

func TestReportOpensAndFiltersInChromium(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip(err)
	}
	const records = 100_000
	h := rig.New(t)
	_, err := chain.Write(h.Dirs, records, chain.PerFile, func(i int) audit.Record {
		if i == records-1 {
			return audit.Record{Time: chain.Workday(i).Time, Event: audit.EventApproval, Run: chain.Hostile, Note: chain.Hostile}
		}
		return chain.Workday(i)
	})
	rig.Must(t, err)
	h.OK("audit", "report", "review.html")

	for page, wants := range map[string][]string{
		"review.html":                           {"Verified: 100000 records", "1–100 of 100,000", `\u202egnp.exe &lt;/script&gt;&lt;img`},
		"review.html#q=hyperlink+exe":           {"1–1 of 1<"},
		"review.html#outcome=ask&q=credentials": {"No match"},
	} {
		dom := browse(h, page)
		for _, want := range append(wants, "<title>agentctl audit report: Verified</title>") {
			if !strings.Contains(dom, want) {
				t.Errorf("%s lacks %q", page, want)
			}
		}
		if strings.Contains(dom, "<img") {
			t.Errorf("%s made an element of an agent's text", page)
		}
	}
}
