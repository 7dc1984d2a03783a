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
	reason, explained := j.outcome.Reason, j.outcome.Approval != "" // the engine announces its own questions
	if hint := j.hint(); hint != "" {
		reason, explained = reason+"; "+hint, false
	}
	if !explained {
		x.run.Notify("refused " + j.part.Method + " " + j.part.Host + ": " + reason)
	}
	return &refusal{status: http.StatusForbidden, rule: j.outcome.Rule, reason: reason, recorded: true}
}

func (j *judgement) question(text string) engine.Question {
	kind := action.Request
	if j.part.Method == http.MethodConnect {
		kind = action.Tunnel
	}
	return engine.Question{
		Action: action.Action{Kind: kind, Text: text, Parts: append([]action.Part{j.part}, j.hosted...)},
		Via:    engine.ViaGateway, Findings: j.findings, Unmeasured: j.unmeasured,
		Ref: j.outcome.Seq, // of the decision that this one adds to, if there was one
	}
}

// hint names the command that would let such a request through from now on.
func (j *judgement) hint() string {
	switch p := &j.part; {
	case p.Has(action.CarriesSecret):
		return "if the run should use that secret, start it with `agentctl run --env NAME`, or store it with `agentctl secret set NAME --host " + p.Host + "`"
	case p.Has(action.ModelHost), p.Has(action.Routed), p.Has(action.OutsideGrant):
		return ""
	default:
		return "to allow this host, the user can run `agentctl policy allow-host " + p.Host + "`"
	}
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

// leaks marks the action as carrying secrets that the host has no claim to. An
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
	j.part.Evidence = "the request holds a secret: " + strings.Join(kinds, ", ")
	j.part.Context += strings.Join(kinds, " ")
}

// next begins an action that follows from this one on the same connection.
func (j *judgement) next() *judgement {
	part := j.part
	part.Marks = slices.DeleteFunc(slices.Clone(part.Marks), func(m action.Mark) bool { return m == action.CarriesSecret })
	return &judgement{part: part, outcome: engine.Outcome{Seq: j.outcome.Seq}}
}
