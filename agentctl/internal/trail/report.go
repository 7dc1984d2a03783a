package trail

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // the page's three files
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/audit"
)

const (
	// MaxTable is the most bytes of rows that the page's table holds, so that it
	// opens quickly. Past it the oldest allowed actions are left out first.
	MaxTable = 24 << 20
	// MaxCell is the most characters of one text in the table.
	MaxCell = 2000

	listedApprovals = 8
	// The page tells the latest runs, and the start of each. Its table has the rest.
	toldRuns, toldMoments, toldWidth = 200, 200, 300
)

var (
	//go:embed report.html
	reportHTML string
	//go:embed report.css
	reportCSS string
	//go:embed report.js
	reportJS string
)

// Style is the report's style sheet, on which the live page builds.
func Style() string { return reportCSS }

// A Report gathers records into one self-contained HTML page. Its figures cover
// every record that is added, in bounded memory.
type Report struct {
	figures
	// The table's rows as JSON: what a reviewer looks for, and the rest.
	notable, routine []row
	tableBytes       int
}

// figures are what the page's template shows.
type figures struct {
	Records, NotEnforced           int
	First, Last                    time.Time
	Decisions, Answers             count
	Tokens                         int
	Usage                          action.Usage
	Timeline                       *timeline
	Runs, Rules, Hosts, Kinds, Gap tally
	Stories                        Stories
	Programs, Changes, Refusals    int
	Approvals                      []approval // the newest, oldest first
}

type approval struct {
	Seq                 uint64
	Time, Verdict, What string
}

type row struct {
	seq  uint64
	json []byte
}

// NewReport returns an empty Report.
func NewReport() *Report {
	return &Report{figures: figures{
		Timeline: &timeline{periods: map[int64]count{}},
		Runs:     tally{}, Rules: tally{}, Hosts: tally{}, Kinds: tally{}, Gap: tally{},
		Stories: Stories{MaxRuns: toldRuns, MaxMoments: toldMoments, Width: toldWidth},
	}}
}

// Add takes the next record.
func (p *Report) Add(r *audit.Record) {
	p.Records++
	if p.Records == 1 || r.Time.Before(p.First) {
		p.First = r.Time
	}
	if r.Time.After(p.Last) {
		p.Last = r.Time
	}
	p.Runs.add(r.Run, count{grey: 1})
	one := count{grey: 1}
	switch {
	case r.Event == audit.EventApproval:
		p.addApproval(r)
	case r.Decision != "":
		one = verdictCount(r.Decision)
		p.Decisions = p.Decisions.plus(one)
		p.Rules.add(r.Rule, one)
		p.Hosts.add(r.Host, one)
	}
	p.Timeline.add(r.Time.Unix(), one)
	if r.Usage != nil {
		p.Tokens += int(r.Usage.Total())
		p.Usage.Add(*r.Usage)
	}
	if seen := r.Activity; seen != nil {
		p.Programs += len(seen.Programs) + seen.MorePrograms
		p.Changes += len(seen.Changes) + seen.MoreChanges
		p.Refusals += len(seen.Refused) + seen.MoreRefused
	}
	p.addFindings(r, p.Stories.Add(r))
	p.addGaps(r)
	p.addRow(r)
}

func verdictCount(v action.Verdict) count {
	switch v {
	case action.Allow:
		return count{green: 1}
	case action.Ask:
		return count{amber: 1}
	}
	return count{red: 1}
}

func (p *Report) addApproval(r *audit.Record) {
	if r.Decision != "" {
		p.Answers = p.Answers.plus(verdictCount(r.Decision))
	}
	p.Approvals = append(p.Approvals, approval{
		r.Seq, stamp(r.Time), view.Text(string(r.Decision)), view.Clip(Subject(r), MaxCell),
	})
	p.Approvals = p.Approvals[max(0, len(p.Approvals)-listedApprovals):]
}

// addFindings tells a secret that was redacted from one whose request was
// stopped, and from one that Observe let through.
func (p *Report) addFindings(r *audit.Record, fresh []action.Finding) {
	colour := green
	if r.Decision == action.Deny || r.Decision == action.Ask {
		colour = red
	} else if r.NotEnforced {
		colour = amber
	}
	for _, f := range fresh {
		var c count
		c[colour] = f.Count
		p.Kinds.add(f.Kind, c)
	}
}

// addGaps counts what nothing inspected.
func (p *Report) addGaps(r *audit.Record) {
	a := actionOf(r)
	if r.NotEnforced {
		p.NotEnforced++
	}
	switch {
	case r.Unmeasured && r.Host != "":
		p.Gap.add(r.Host, count{grey: 1})
	case r.Unmeasured && a.Tool != "":
		p.Gap.add(a.Tool, count{grey: 1})
	case r.Unmeasured:
		p.Gap.add("other payloads", count{grey: 1})
	case a.Kind == action.Launch && !a.Confined && r.Decision == action.Allow:
		p.Gap.add("runs without a sandbox", count{grey: 1})
	}
}

func (p *Report) addRow(r *audit.Record) {
	cells := []string{
		strconv.FormatUint(r.Seq, 10), stamp(r.Time), r.Run, outcome(r), r.Host, Subject(r), remarks(r),
	}
	for i, cell := range cells {
		cells[i] = view.Clip(cell, MaxCell)
	}
	// With < escaped, no text can close the script element that holds the rows.
	data, _ := json.Marshal(cells, jsontext.EscapeForHTML(true)) // Clip leaves only valid UTF-8
	rows := &p.notable
	if routine(r) {
		rows = &p.routine
	}
	*rows = append(*rows, row{r.Seq, data})
	for p.tableBytes += len(data); p.tableBytes > MaxTable; {
		rows = &p.routine
		if len(*rows) == 0 {
			rows = &p.notable
		}
		p.tableBytes -= len((*rows)[0].json)
		*rows = (*rows)[1:]
	}
}

// Write writes the page. Source says which chain it is about, and filter how
// its records were chosen, if they were.
func (p *Report) Write(w io.Writer, result audit.Result, source, filter string) error {
	page, err := template.New("").Funcs(template.FuncMap{"n": grouped, "stamp": stamp}).Parse(reportHTML)
	if err != nil {
		return err
	}
	rows := slices.Concat(p.routine, p.notable)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.seq, b.seq) })
	table := bytes.NewBufferString("[")
	for i, r := range rows {
		if i > 0 {
			table.WriteString(",\n")
		}
		table.Write(r.json)
	}
	table.WriteString("]")

	p.Stories.trim(MaxTable / 4)
	summary := Summary(result)
	for i, line := range summary {
		summary[i] = view.Text(line)
	}
	script := sha256.Sum256([]byte(reportJS))
	return page.Execute(w, struct {
		figures
		Verified             bool
		Summary              []string
		Source, Filter, Hash string
		Now                  time.Time
		Omitted              int
		Style                template.CSS
		Script, Rows         template.JS
	}{
		p.figures, result.Verified, summary, view.Text(source), view.Text(filter),
		base64.StdEncoding.EncodeToString(script[:]),
		time.Now(), p.Records - len(rows), template.CSS(reportCSS), template.JS(reportJS), template.JS(table.String()),
	})
}

// grouped writes 1234567 as 1,234,567.
func grouped(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// routine reports whether a reviewer would miss nothing by not seeing the record.
func routine(r *audit.Record) bool {
	if r.Event == audit.EventDecision {
		return r.Decision == action.Allow && r.Approval == "" && r.PolicyDecision == "" && !r.Unmeasured
	}
	if r.Activity != nil {
		return len(r.Activity.Refused) == 0
	}
	return r.Event == audit.EventUsage || r.Event == audit.EventResult || r.Event == audit.EventSensor
}
