package gateway

import (
	"net/http"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/internal/engine"
)

func (x *exchange) decide() error { return x.ask(&x.judgement, x.text()) }

// ask has the engine decide and record an action, and returns a refusal unless
// it may take effect.
func (x *exchange) ask(j *judgement, text string) error {
	j.outcome = x.gateway.broker.Engine.Decide(x.req.Context(), x.run, j.question(text))
	if j.outcome.Allowed() {
		return nil
	}
	reason := j.outcome.Reason
	if j.part.Has(action.CarriesSecret) {
		reason += " (`agentctl run --env NAME`, or `agentctl secret set NAME --host " + j.part.Host + "`)"
	}
	// The engine announces its own questions.
	if j.outcome.Approval == "" && !j.part.Has(action.Background) {
		x.notifyRefused(j, reason)
	}
	return &refusal{status: http.StatusForbidden, rule: j.outcome.Rule, reason: reason, recorded: true}
}

func (j *judgement) question(text string) engine.Question {
	kind := action.Request
	if j.part.Method == http.MethodConnect {
		kind = action.Tunnel
	}
	parts := append([]action.Part{j.part}, j.hosted...)
	if j.push != nil {
		parts = j.push.Parts(j.part, j.remote)
	}
	if parts[0].Ref != "" {
		parts = append(parts, reaching(j.part))
	}
	return engine.Question{
		Action: action.Action{Kind: kind, Text: text, Parts: parts},
		Via:    engine.ViaGateway, Findings: j.findings, Unmeasured: j.unmeasured,
		Ref: j.outcome.Seq, // of the decision that this one adds to, if there was one
	}
}

// notifyRefused tells the user. A rule's reason may begin with the request already.
func (x *exchange) notifyRefused(j *judgement, reason string) {
	request := j.part.Method + " " + j.part.Host + ": "
	x.run.Notify("refused " + request + strings.TrimPrefix(reason, request))
}

// found adds to the action's findings.
func (j *judgement) found(findings []action.Finding) {
	for _, f := range findings {
		if i := slices.IndexFunc(j.findings, func(known action.Finding) bool { return known.Kind == f.Kind }); i >= 0 {
			j.findings[i].Count += f.Count
		} else {
			j.findings = append(j.findings, f)
		}
	}
}

// leaks marks the action as carrying secrets that the host is not trusted with. An
// approval of it covers those kinds of secret only.
func (j *judgement) leaks(findings []action.Finding) {
	if len(findings) == 0 {
		return
	}
	j.found(findings)
	j.mark(action.CarriesSecret)
	var kinds []string
	for _, f := range j.findings {
		kinds = append(kinds, f.Kind)
	}
	slices.Sort(kinds)
	j.part.Evidence = "found " + strings.Join(kinds, ", ")
	j.part.Context += strings.Join(kinds, " ")
}

// next begins an action that follows from this one on the same connection.
func (j *judgement) next() *judgement {
	part := j.part
	part.Marks = slices.DeleteFunc(slices.Clone(part.Marks), func(m action.Mark) bool { return m == action.CarriesSecret })
	return &judgement{part: part, outcome: engine.Outcome{Seq: j.outcome.Seq}}
}
