package engine

import (
	"fmt"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/classify"
	"agentctl/broker/internal/authority"
	"agentctl/broker/policy"
)

const (
	maxRecordedText = 1024 // of a tool's name, a call's ID or a host
	maxRefusedHosts = 32
	maxRefusals     = 50
)

// record writes a decision. Traffic is synced within moments; anything else,
// and traffic that releases a credential, is synced first.
func (e *Engine) record(run *authority.Run, q *Question, j policy.Judgement, out Outcome) (uint64, error) {
	a := &q.Action
	r := audit.Record{
		Event: audit.EventDecision, Claim: audit.Evaluated, Run: run.ID, Via: q.Via,
		Decision: out.Verdict, Rule: out.Rule, Reason: out.Reason, Action: masked(run, a),
		Call: Label(run, q.call), Approval: out.Approval, Ref: q.Ref,
		Findings: q.Findings, Unmeasured: q.Unmeasured, NotEnforced: j.Observing,
	}
	classify.DigestContents(r.Action) // after masking, so that no digest lets a secret be guessed
	r.Host = host(r.Action)
	if len(r.Findings) > 0 {
		r.Secrets = run.Secrets.Redacted()
	}
	if j.Ruled.Verdict != out.Verdict {
		r.PolicyDecision = j.Ruled.Verdict
	}
	switch {
	case out.Verdict == action.Deny:
		r.Claim = audit.Denied
	case a.Kind == action.Launch && out.Allowed():
		r.Event = audit.EventRunStart
		if run.Parent != nil {
			r.Note = "inside run " + run.Parent.ID
		} else if old := run.Spec.Resume; old != nil && old.Run != "" {
			r.Note = fmt.Sprintf("its owner says that it continues run %.32s, whose broker went away", old.Run)
		}
	}
	write := e.journal.Commit
	if (isTraffic(a) || a.Kind == action.Launch) && !a.UsesCredential() {
		write = e.journal.Append
	}
	err := write(&r)
	return r.Seq, err
}

func isTraffic(a *action.Action) bool { return a.Kind == action.Request || a.Kind == action.Tunnel }

func host(a *action.Action) string {
	for i := range a.Parts {
		if a.Parts[i].Host != "" {
			return a.Parts[i].Host
		}
	}
	return ""
}

// masked returns a copy of a that holds no secret.
func masked(run *authority.Run, a *action.Action) *action.Action {
	mask := func(s string) string {
		if s == "" {
			return s
		}
		return run.Secrets.Mask(s)
	}
	shown := *a
	shown.Tool, shown.Text, shown.Parts = Label(run, a.Tool), mask(a.Text), slices.Clone(a.Parts)
	for i := range shown.Parts {
		p := &shown.Parts[i]
		p.Command, p.Context, p.Evidence = mask(p.Command), mask(p.Context), mask(p.Evidence)
		p.Host, p.Method, p.Paths = Label(run, p.Host), Label(run, p.Method), slices.Clone(p.Paths)
		for k, path := range p.Paths {
			p.Paths[k] = mask(path)
		}
		p.Repository = Label(run, p.Repository)
		p.Ref, p.Servers = Label(run, p.Ref), slices.Clone(p.Servers)
		for k, server := range p.Servers {
			p.Servers[k] = Label(run, server)
		}
	}
	return &shown
}

// Label masks a name that an agent chose, and keeps it short.
func Label(run *authority.Run, name string) string {
	if name == "" {
		return name
	}
	name = run.Secrets.Mask(name)
	return strings.ToValidUTF8(name[:min(len(name), maxRecordedText)], "?")
}

func tally(run *authority.Run, q *Question, j policy.Judgement, out Outcome) {
	a := &q.Action
	run.Tally.Update(func(s *api.Summary) {
		switch {
		case a.Kind == action.Launch, a.Kind == action.Share, a.Has(action.Background):
		case isTraffic(a) && out.Allowed():
			s.Requests++
		case isTraffic(a):
			if name := Label(run, host(a)); len(s.Refused) < maxRefusedHosts && !slices.Contains(s.Refused, name) {
				s.Refused = append(s.Refused, name)
			}
		case j.Enforced.Verdict == action.Ask:
			s.Asked++
		case out.Allowed():
			s.Allowed++
		default:
			s.Denied++
		}
		if !out.Allowed() && !a.Has(action.Background) && len(s.Refusals) < maxRefusals {
			refusal := api.Refusal{Rule: out.Rule, What: Label(run, a.Text), Approval: out.Approval}
			if !slices.Contains(s.Refusals, refusal) {
				s.Refusals = append(slices.Clip(s.Refusals), refusal)
			}
		}
		s.Redacted = run.Secrets.Redacted()
	})
}

// Note records something other than a decision, to be synced within moments.
// With a run, it sets Run and masks Note and Reason.
func (e *Engine) Note(run *authority.Run, r audit.Record) error {
	return e.journal.Append(about(run, r))
}

// Commit is Note for what must be on disk before it takes effect.
func (e *Engine) Commit(run *authority.Run, r audit.Record) error {
	return e.journal.Commit(about(run, r))
}

func about(run *authority.Run, r audit.Record) *audit.Record {
	if run != nil {
		r.Run, r.Note, r.Reason = run.ID, run.Secrets.Mask(r.Note), run.Secrets.Mask(r.Reason)
	}
	return &r
}

// Warn tells the run's user, and the chain.
func (e *Engine) Warn(run *authority.Run, text string) {
	run.Notify(text)
	_ = e.Note(run, audit.Record{Event: audit.EventWarning, Note: text})
}

// Spend counts what a reply cost. Ref is the request's record. The caller has the
// cost recorded once the reply is on its way, so that the client does not wait
// for a signature or a disk.
func (e *Engine) Spend(run *authority.Run, ref uint64, reported action.Usage) (record func()) {
	cost, warnings := e.budget.Count(run, reported)
	for _, text := range warnings {
		e.Warn(run, text)
	}
	return func() {
		if cost.Total() == 0 {
			return
		}
		cost.Model = run.Secrets.Mask(cost.Model)
		_ = e.Note(run, audit.Record{Event: audit.EventUsage, Claim: audit.Observed, Ref: ref, Usage: &cost})
		if err := e.budget.Store(); err != nil {
			e.Warn(run, "today's usage could not be stored: "+err.Error())
		}
	}
}
