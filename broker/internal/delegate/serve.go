package delegate

import (
	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
)

// New returns a Table with no enrolment.
func New(b *core.Broker) *Table { return &Table{broker: b} }

// Serve adds the methods of enrolment.
func (t *Table) Serve(srv *server.Server) {
	server.Handle(srv, api.BeginEnrolment, func(p *server.Peer, harness api.Harness) (api.HarnessEnrolment, error) {
		if srv.Within(p) != nil {
			return api.HarnessEnrolment{}, api.Errorf(api.Denied,
				"a harness inside a run cannot be enrolled, because its agent could then approve its own requests").
				WithHint("answer questions in another terminal, with: agentctl watch")
		}
		return t.begin(p.Conn, p.Cred.PID, harness), nil
	})
	server.Handle(srv, api.Adopt, func(p *server.Peer, target api.Target) (api.Review, error) {
		return t.adopt(p.Conn, target.ID)
	})
	server.Handle(srv, api.DecideAdopted, func(p *server.Peer, ruling api.Ruling) (api.None, error) {
		return api.None{}, t.decide(p.Conn, ruling)
	})
	server.Handle(srv, api.GetEnrolment, func(_ *server.Peer, c api.Confirmation) (api.HarnessEnrolment, error) {
		return t.get(c.Code)
	})
	server.Handle(srv, api.Enrol, func(_ *server.Peer, c api.Confirmation) (api.HarnessEnrolment, error) {
		return t.confirm(c)
	})
	server.Handle(srv, api.ListEnrolments, func(*server.Peer, api.None) ([]api.HarnessEnrolment, error) {
		return t.list(), nil
	})
}

// Revoke ends the enrolment with the ID.
func (t *Table) Revoke(id string) string {
	if t.revoke(id) {
		return "enrolment"
	}
	return ""
}
