package server

import (
	"errors"
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
)

var errRevoked = errors.New("an operator revoked it")

// visible returns the questions that the peer may see. An agent sees those of
// its own runs, and of the runs below them.
func (s *Server) visible(p *Peer) []api.Pending {
	pending := s.broker.Approvals.Pending()
	if p.Socket == Operator {
		return pending
	}
	within := s.Within(p)
	return slices.DeleteFunc(pending, func(question api.Pending) bool {
		run, ok := s.broker.Runs.ByID(question.Run)
		return !ok || !slices.ContainsFunc(slices.Collect(run.Lineage()), func(r *authority.Run) bool {
			return r == within || r.Owner == p.Conn
		})
	})
}

func (s *Server) listPending(p *Peer, _ api.None) (ids []string, _ error) {
	for _, question := range s.visible(p) {
		ids = append(ids, question.ID)
	}
	return ids, nil
}

func (s *Server) listLeftovers(*Peer, api.None) (ids []string, _ error) {
	for _, question := range s.broker.Approvals.Leftovers() {
		ids = append(ids, question.ID)
	}
	return ids, nil
}

func (s *Server) getPending(p *Peer, target api.Target) (api.Pending, error) {
	questions := s.visible(p)
	if p.Socket == Operator {
		questions = append(questions, s.broker.Approvals.Leftovers()...)
	}
	for _, question := range questions {
		if question.ID == target.ID {
			return question, nil
		}
	}
	return api.Pending{}, authority.NoQuestion(target.ID)
}

func (s *Server) listApprovals(*Peer, api.None) ([]api.Approval, error) {
	return s.broker.Approvals.Given(), nil
}

func (s *Server) approve(p *Peer, answer api.Answer) (api.Approval, error) {
	asked, _ := s.getPending(p, api.Target{ID: answer.ID}) // Approve says if there is none
	given, err := s.broker.Approvals.Approve(answer, func(given api.Approval) error {
		extent := "always"
		if given.Once {
			extent = "once"
		} else if !given.Until.IsZero() {
			extent = "for " + given.Until.Sub(given.Time).Round(time.Millisecond).String()
		}
		return s.recordAnswer(given, action.Allow, "approved "+extent)
	})
	if run, live := s.broker.Runs.ByID(asked.Run); err == nil && live && !asked.Held && len(given.Shares) > 0 {
		err = s.broker.Engine.ShareApproved(p.Context(), run, asked, given)
	}
	return given, err
}

func (s *Server) deny(_ *Peer, target api.Target) (api.None, error) {
	return api.None{}, s.broker.Approvals.Deny(target.ID, func(given api.Approval) error {
		return s.recordAnswer(given, action.Deny, "denied")
	})
}

func (s *Server) recordAnswer(given api.Approval, verdict action.Verdict, note string) error {
	return s.broker.Engine.Commit(nil, audit.Record{
		Event: audit.EventApproval, Claim: audit.Evaluated, Run: given.Run, Approval: given.ID, Decision: verdict,
		Note: note + ": " + given.What,
	})
}

// revoke acts first and records afterwards: a full disk must not keep anything alive.
func (s *Server) revoke(p *Peer, target api.Target) (api.Revoked, error) {
	b, id, what := s.broker, target.ID, ""
	if run, ok := b.Runs.ByID(id); ok {
		run.End(errRevoked)
		what = "run"
	}
	if _, err := s.deny(p, target); err == nil {
		what = "question"
	}
	found, storeErr := b.Approvals.Revoke(id)
	for _, run := range b.Runs.List() {
		found = b.Engine.Revoke(run, id) || found
	}
	if found {
		what = "approval"
	}
	for _, revoker := range s.parts.Revokers {
		if theirs := revoker.Revoke(id); theirs != "" {
			what = theirs
		}
	}
	if what == "" {
		return api.Revoked{}, api.Errorf(api.Usage, "nothing live has the ID %.64q", id).
			WithHint("list IDs with: agentctl ps, agentctl pending or agentctl pending --approved")
	}
	_ = b.Engine.Commit(nil, audit.Record{
		Event: audit.EventOperator, Claim: audit.Observed, Note: "revoked " + what + " " + id,
	})
	return api.Revoked{What: what}, storeErr
}
