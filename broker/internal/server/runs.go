package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/engine"
	"agentctl/platform/peer"
	"agentctl/platform/sandbox/attest"
)

// listeners are the two that a launcher made inside its sandbox.
type listeners struct {
	gateway *net.TCPListener
	agent   *net.UnixListener
}

func listenerOf[L net.Listener](file *os.File) (typed L, err error) {
	ln, err := net.FileListener(file)
	if err != nil {
		return typed, err
	}
	typed, ok := ln.(L)
	if !ok {
		return typed, errors.Join(errors.New("a listener is of the wrong kind"), ln.Close())
	}
	return typed, nil
}

func openListeners(files []*os.File) (own listeners, err error) {
	if len(files) < 2 {
		return own, api.Errorf(api.Usage, "a sandbox brings two listeners")
	}
	if own.gateway, err = listenerOf[*net.TCPListener](files[0]); err != nil {
		return own, err
	}
	if own.agent, err = listenerOf[*net.UnixListener](files[1]); err != nil {
		own.gateway.Close()
	}
	return own, err
}

func (s *Server) createRun(p *Peer, spec api.RunSpec) (info api.RunInfo, err error) {
	b := s.broker
	origin := core.Origin{Context: p.Context(), Owner: p.Conn, OwnerPID: p.Cred.PID, Entry: p.Entry, Parent: s.Within(p)}
	if spec.Task != "" && origin.Parent == nil {
		if origin.Parent, err = s.parts.TaskParent(spec.Task); err != nil {
			return info, err
		}
	}
	var own listeners
	if len(p.Files) > 0 {
		if own, err = openListeners(p.Files); err != nil {
			return info, err
		}
		defer func() {
			if err != nil {
				own.gateway.Close()
				own.agent.Close()
			}
		}()
		unattested := s.attest(p, spec.PID)
		origin.Gateway, origin.Attested = own.gateway.Addr().String(), unattested == nil
		if unattested != nil {
			info.Unattested = unattested.Error()
		}
	}
	run, err := b.NewRun(origin, spec)
	if err != nil {
		return info, err
	}
	if err := s.start(run, &info); err != nil {
		run.End(fmt.Errorf("%w before it started: %w", authority.ErrFinished, err))
		return info, err
	}
	if run.Entry == run {
		go s.parts.Gateway.Serve(own.gateway, run)
		go s.Serve(own.agent, Agent, run)
	}
	return info, nil
}

// attest inspects the sandbox whose listeners came with the request. A third
// descriptor, a pidfd, names its first process across PID namespaces.
func (s *Server) attest(p *Peer, pid int) (err error) {
	if len(p.Files) > 2 {
		if pid, err = peer.ProcessOf(p.Files[2]); err != nil {
			return err
		}
	}
	return attest.Confirm(attest.Evidence{
		PID: pid, Owner: p.Cred.PID, Gateway: p.Files[0], Agent: p.Files[1], Hidden: s.broker.Own,
	})
}

// start decides the launch, and fills in what the run's owner needs.
func (s *Server) start(run *authority.Run, info *api.RunInfo) (err error) {
	b := s.broker
	for _, shared := range run.Spec.Shares { // first, since one may make the run count as unconfined
		if out := b.Engine.DecideShare(run.Context(), run, engine.Share{Shared: shared}); !out.Allowed() {
			return api.Errorf(api.Denied, "a share was refused (rule %s): %s", out.Rule, out.Reason).
				WithHint("start the run without --" + shared.String() + ", or see the rules with: agentctl policy show\n" +
					"if it is remembered for the workspace: agentctl share --remove --" + shared.String())
		}
	}
	launch := action.Action{Kind: action.Launch, Tool: run.Spec.Harness, Text: strings.Join(run.Spec.Command, " ")}
	if out := b.Engine.Decide(run.Context(), run, engine.Question{Action: launch, Via: engine.ViaSocket}); !out.Allowed() {
		return api.Errorf(api.Denied, "the run was denied (rule %s): %s", out.Rule, out.Reason).
			WithHint("see the rules with: agentctl policy show")
	}
	info.ID, info.Profile, info.Confined = run.ID, run.Profile, run.CountsAsConfined()
	info.Command, info.Undo = engine.Label(run, launch.Text), b.Config().Undo.Limits()
	info.Token, info.Capability, info.Env = run.Token, run.Capability, map[string]string{}
	if run.Parent != nil {
		info.Parent = run.Parent.ID
	}
	if run.Confined {
		info.Unattested = ""
	}
	if run.Entry != nil {
		info.Gateway = run.Entry.Gateway
	}
	info.CA = string(s.parts.Gateway.CA())
	if info.Gateway == "" {
		if info.Gateway, err = s.parts.Gateway.Address(); err != nil {
			return err
		}
	}
	info.Proxy = (&url.URL{Scheme: "http", User: url.UserPassword(run.ID, run.Capability), Host: info.Gateway}).String()
	for _, route := range b.Config().Routes {
		info.Routed = append(info.Routed, route.Host.Host)
	}
	for _, starter := range s.parts.Starters {
		if err := starter.RunStarted(run, info); err != nil {
			return err
		}
	}
	return context.Cause(run.Context())
}

func (s *Server) finishRun(p *Peer, finish api.Finish) (api.Summary, error) {
	run, err := s.Owned(p, finish.ID)
	if err != nil {
		return api.Summary{}, err
	}
	run.End(fmt.Errorf("%w with status %d", authority.ErrFinished, finish.Exit))
	run.Wait()
	return run.Tally.Summary(), nil
}

func (s *Server) listRuns(*Peer, api.None) ([]api.RunStatus, error) {
	const longest = 1024
	var list []api.RunStatus
	for _, run := range s.broker.Runs.List() {
		command := run.Secrets.Mask(strings.Join(run.Spec.Command, " "))
		status := api.RunStatus{
			ID: run.ID, PID: run.OwnerPID, Machine: run.Machine, Command: command[:min(len(command), longest)],
			Harness:   run.Spec.Harness,
			Workspace: run.Spec.Workspace, Profile: run.Profile, Confined: run.CountsAsConfined(), Started: run.Started,
			Summary: run.Tally.Summary(),
		}
		if run.Parent != nil {
			status.Parent = run.Parent.ID
		}
		list = append(list, status)
	}
	return list, nil
}

// decideCall never returns a restored input: the caller is the agent.
func (s *Server) decideCall(p *Peer, call api.Call) (api.CallDecision, error) {
	run, err := s.Asking(p, call.Run)
	if err != nil {
		return api.CallDecision{}, err
	}
	out := s.broker.Engine.DecideCall(p.Context(), run, engine.Call{
		ID: call.ID, Tool: call.Tool, Input: call.Input, Dir: call.Dir, Via: engine.ViaHook,
	})
	return out.Answer(), nil
}
