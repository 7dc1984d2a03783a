package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sync/semaphore"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
)

// ServeMachine serves an agent channel of a machine that has proved itself, until
// it closes or ctx ends. Entry is the run that the channel is attached to, if any.
func (s *Server) ServeMachine(
	ctx context.Context, conn net.Conn, machine *api.Machine, entry *authority.Run, memory *semaphore.Weighted,
) {
	c := &Connection{Socket: Machine, Entry: entry, machine: machine}
	s.open(ctx, conn, c, memory)
	c.serve()
}

// createAnyRun lets one method serve both kinds of connection.
func (s *Server) createAnyRun(p *Peer, spec api.MachineRunSpec) (api.RunInfo, error) {
	if p.machine == nil {
		return s.createRun(p, spec.RunSpec)
	}
	return s.createMachineRun(p, spec.RunSpec, spec.Gateway)
}

// createMachineRun believes nothing that could widen a run, since whoever holds a
// machine's key may be its agent.
func (s *Server) createMachineRun(p *Peer, spec api.RunSpec, gateway string) (info api.RunInfo, err error) {
	m := p.machine
	if spec.Task != "" || spec.Exercise != "" {
		return info, api.Errorf(api.Unsupported, "a machine can neither run a task nor verify an integration").
			WithHint("run the command on the host")
	}
	// Without a gateway of its own, a run would be served by the host's loopback.
	if address, err := netip.ParseAddrPort(gateway); (gateway != "" || p.Entry == nil) &&
		(err != nil || !address.Addr().IsLoopback()) {
		return info, api.Errorf(api.Usage, `a run in a machine needs "gateway", the loopback address where it will find the gateway`)
	}
	spec.Profile = cmp.Or(spec.Profile, action.Recommended)
	if spec.Profile.Title() != "" {
		spec.Profile = spec.Profile.AtLeast(m.Profile)
	}
	spec.PID, spec.Proxy, spec.Remotes, spec.Registries = 0, api.ParentProxy{}, m.Remotes, m.Registries
	spec.PushRemotes = nil
	spec.Models, spec.Clouds = nil, nil

	b := s.broker
	run, err := b.NewRun(core.Origin{
		Context: p.Context(), Owner: p.Conn, Machine: m.Name, Entry: p.Entry, Parent: s.Within(p), Gateway: gateway,
	}, spec)
	if err != nil {
		return info, err
	}
	err = b.Engine.Note(run, audit.Record{
		Event: audit.EventEvidence, Claim: audit.Observed, Via: "vsock", Note: "the run is in machine " + m.Name,
	})
	if err == nil {
		err = s.start(run, &info)
	}
	if err != nil {
		run.End(fmt.Errorf("%w before it started: %w", authority.ErrFinished, err))
	}
	return info, err
}
