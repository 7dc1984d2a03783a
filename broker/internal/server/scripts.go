package server

import (
	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/policy"
)

func (s *Server) limits(p *Peer, run api.LimitsFor) (*policy.Limits, error) {
	origin := core.Origin{Owner: p.Conn, Parent: s.Within(p)}
	if p.machine != nil {
		origin.Machine = p.machine.Name
	}
	return s.broker.Limits(origin, api.RunSpec{Workspace: run.Workspace, Home: run.Home, Profile: run.Profile})
}

func (s *Server) decideProgram(p *Peer, program api.Program) (api.CallDecision, error) {
	run, err := s.Owned(p, program.Run)
	if err != nil {
		return api.CallDecision{}, err
	}
	return s.broker.Engine.DecideProgram(p.Context(), run, program).Answer(), nil
}

func (s *Server) decideCopy(p *Peer, file api.Copy) (api.CallDecision, error) {
	run, err := s.Owned(p, file.Run)
	if err != nil {
		return api.CallDecision{}, err
	}
	return s.broker.Engine.DecideCopy(p.Context(), run, file).Answer(), nil
}

func (s *Server) report(p *Peer, report api.ActivityReport) (api.None, error) {
	run, err := s.Owned(p, report.Run)
	if err != nil {
		return api.None{}, err
	}
	return api.None{}, s.broker.Engine.Report(run, report.Ref, report.Activity)
}

func (s *Server) decideWrite(p *Peer, write api.Write) (api.CallDecision, error) {
	run, err := s.Owned(p, write.Run)
	if err != nil {
		return api.CallDecision{}, err
	}
	return s.broker.Engine.DecideWrite(p.Context(), run, write).Answer(), nil
}

func (s *Server) keepPolicy(p *Peer, kept api.KeptPolicy) (api.None, error) {
	run, err := s.Owned(p, kept.Run)
	if err != nil {
		return api.None{}, err
	}
	if run.Parent != nil { // an agent could keep out the rules that its user adds
		return api.None{}, api.Errorf(api.Denied, "only the outermost run can have a project's policy kept")
	}
	return api.None{}, s.broker.Engine.KeepPolicy(run, kept.Project)
}
