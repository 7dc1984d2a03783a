package trail

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
	_ "agentctl/tests/support/seeded"
)

func hostile() *audit.Record {
	const h = chain.Hostile
	return &audit.Record{
		Seq: 1, Event: audit.EventDecision, Decision: action.Deny, Run: h, Rule: h, Reason: h, Host: h, Note: "  +1", Call: "-2", Unmeasured: true,
		Action: &action.Action{Tool: h, Text: h}, Findings: []action.Finding{{Kind: h, Count: 1}},
	}
}

func unprintable(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }

func TestHostileTextStaysTextInALogLine(t *testing.T) {
	for _, width := range []int{0, 60} {
		if line := LogLine(hostile(), width); strings.ContainsFunc(line, unprintable) || strings.Contains(line, "\n") || !strings.Contains(line, "HYPERLINK") {
			t.Errorf("%q", line)
		}
	}
}

func TestFormulasStayTextInCSV(t *testing.T) {
	row := string(CSVRow(hostile()))
	table, err := csv.NewReader(strings.NewReader(CSVHeader + row)).ReadAll()
	if err != nil || len(table) != 2 {
		t.Fatal(table, err)
	}
	for _, cell := range append(table[1], strings.Split(row, ";")...) {
		if strings.IndexAny(strings.TrimLeft(cell, ` "`), "=+-@") == 0 || strings.ContainsFunc(strings.TrimSpace(cell), unprintable) {
			t.Errorf("cell %q", cell)
		}
	}
}

func page(t *testing.T, report *Report, result audit.Result) string {
	var out strings.Builder
	if err := report.Write(&out, result, chain.Hostile, chain.Hostile); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestHostileTextStaysTextInTheReport(t *testing.T) {
	report, approval := NewReport(), hostile()
	approval.Event = audit.EventApproval
	report.Add(hostile())
	report.Add(approval)
	html := page(t, report, audit.Result{Problems: []audit.Problem{{Text: chain.Hostile}}})
	if strings.Count(html, "</script>") != 2 || strings.Contains(html, "<img") || strings.Contains(html, "<!--") || strings.ContainsFunc(html, unprintable) {
		t.Error(html)
	}
	if !strings.Contains(html, "Not verified: 1 problem") {
		t.Error("the page hides the failure")
	}
}

func TestReportCountsWhatHappenedToEachSecret(t *testing.T) {
	report, found := NewReport(), []action.Finding{{Kind: "JWT", Count: 2}}
	report.Add(&audit.Record{Decision: action.Allow, Findings: found})
	report.Add(&audit.Record{Decision: action.Allow, Findings: found, NotEnforced: true})
	report.Add(&audit.Record{Decision: action.Deny, Findings: found})
	report.Add(&audit.Record{Decision: action.Allow, Event: audit.EventApproval})
	if report.Kinds["JWT"] != (count{green: 2, amber: 2, red: 2}) || report.Decisions != (count{green: 2, red: 1}) || report.Answers[green] != 1 {
		t.Errorf("%+v", report.figures)
	}
}

func TestFullTableKeepsDenialsAndSaysWhatItLeftOut(t *testing.T) {
	report := NewReport()
	report.Add(&audit.Record{Seq: 1, Event: audit.EventDecision, Decision: action.Deny, Note: "the old denial"})
	report.Add(&audit.Record{Seq: 2, Event: audit.EventResult, Note: "the old result"})
	report.tableBytes = MaxTable
	report.Add(&audit.Record{Seq: 3, Event: audit.EventResult, Note: "new"})
	html := page(t, report, audit.Result{Verified: true})
	if !strings.Contains(html, "the old denial") || strings.Contains(html, "the old result") || !strings.Contains(html, "1 older ones") {
		t.Error(html)
	}
}

func TestTimelineStaysReadableWhenTheClockJumps(t *testing.T) {
	line := &timeline{periods: map[int64]count{}}
	for second := range int64(3000) {
		line.add(1_800_000_000+second, count{green: 1})
	}
	line.add(0, count{red: 1})
	bars, total := line.Bars(), 0
	for _, b := range bars {
		total += b.Count.Total()
	}
	if line.Period() != "minute" || len(bars) != 52 || !bars[1].Gap || total != 3001 {
		t.Errorf("%d bars per %s, of %d records", len(bars), line.Period(), total)
	}
}

func TestSelectionAgreesWithAPlainFilter(t *testing.T) {
	layout := dirs.Under(t.TempDir())
	record := func(i int) audit.Record {
		if i%40 == 0 {
			return *hostile()
		}
		return chain.Workday(i)
	}
	const records = 120
	if _, err := chain.Write(layout, records, 50, record); err != nil {
		t.Fatal(err)
	}
	c, _ := audit.Open(audit.Dir{Layout: layout})
	rapid.Check(t, func(t *rapid.T) {
		like := record(rapid.IntRange(0, records-1).Draw(t, "like"))
		f := rapid.SampledFrom([]Filter{
			{}, {Decision: like.Decision}, {Event: like.Event, Run: like.Run[:3]}, {Host: like.Host}, {Rule: like.Rule, Tool: actionOf(&like).Tool},
			{Text: actionOf(&like).Text}, {Since: like.Time}, {Until: like.Time.Add(time.Second)},
		}).Draw(t, "filter")
		var want, got [][]byte
		for r := range c.Records() {
			if f.Match(r) {
				want = append(want, CSVRow(r))
			}
		}
		s := Selection{Filter: f, Format: CSVRow, Write: func(row []byte) error { got = append(got, row); return nil }}
		last := rapid.IntRange(0, records).Draw(t, "last")
		from, more, _ := s.Last(c, last)
		if _, err := s.Copy(c, from); err != nil || len(want) == 0 || more != (len(want) > last) ||
			!bytes.Equal(bytes.Join(got, nil), bytes.Join(want[max(0, len(want)-last):], nil)) {
			t.Fatalf("got %d of %d, more %v: %v", len(got), len(want), more, err)
		}
	})
}
