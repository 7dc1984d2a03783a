package trail

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"
	"time"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/audit"
)

// CSVHeader starts a CSV file. Without the byte-order mark, Excel misreads UTF-8.
const CSVHeader = "\uFEFFseq,time,event,claim,run,via,decision,policy_decision,rule,reason,host,tool,text," +
	"secrets,input_tokens,output_tokens,unmeasured,not_enforced,call,approval,ref,note," +
	"model,cached_tokens,dollars\r\n"

// CSVRow is a record as one line of CSV, with its ending.
func CSVRow(r *audit.Record) []byte {
	a := actionOf(r)
	var input, output, ref, model, cached, dollars string
	if r.Usage != nil {
		input, output = strconv.FormatInt(r.Usage.Input, 10), strconv.FormatInt(r.Usage.Output, 10)
		model, cached = r.Usage.Model, strconv.FormatInt(r.Usage.Cached, 10)
	}
	if model != "" && r.Usage.Unpriced == 0 {
		dollars = strconv.FormatFloat(r.Usage.Dollars, 'f', 6, 64)
	}
	if r.Ref != 0 {
		ref = strconv.FormatUint(r.Ref, 10)
	}
	text := a.Text
	if r.Activity != nil {
		text = Subject(r)
	}
	cells := []string{
		strconv.FormatUint(r.Seq, 10), r.Time.Format(time.RFC3339Nano), string(r.Event), string(r.Claim), r.Run, r.Via,
		string(r.Decision), string(r.PolicyDecision), r.Rule, r.Reason, r.Host, a.Tool, text,
		Findings(r), input, output, strconv.FormatBool(r.Unmeasured), strconv.FormatBool(r.NotEnforced),
		r.Call, r.Approval, ref, r.Note, model, cached, dollars,
	}
	for i, cell := range cells {
		cells[i] = inert(view.Text(cell))
	}
	var row bytes.Buffer
	w := csv.NewWriter(&row)
	w.UseCRLF = true
	w.WriteAll([][]string{cells}) //nolint:errcheck // a Buffer takes every write
	return row.Bytes()
}

// inert puts an apostrophe wherever a spreadsheet could start a formula: at the
// start of the cell, and after a semicolon, which separates cells in many locales.
func inert(cell string) string {
	pieces := strings.Split(cell, ";")
	for i, piece := range pieces {
		if start := strings.TrimLeft(piece, ` "`); strings.IndexAny(start, "=+-@＝＋－＠") == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}
