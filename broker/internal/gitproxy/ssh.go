// Package gitproxy lets git in a run use the user's keys without holding them.
// The broker decides and reads what passes, and the launcher runs the user's own
// ssh or signing program, outside the sandbox.
package gitproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/gitwire"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
	"agentctl/broker/internal/server"
	"agentctl/broker/panics"
	"agentctl/platform/peer"
)

// Serve adds the methods.
func Serve(e *engine.Engine, srv *server.Server) {
	server.Handle(srv, api.ConnectGit, func(p *server.Peer, service api.GitService) (api.ToolExit, error) {
		run, err := srv.Asking(p, "")
		if err != nil {
			return api.ToolExit{}, err
		}
		ctx, cancel := context.WithCancel(p.Context())
		defer cancel()
		defer context.AfterFunc(run.Context(), cancel)()
		return (&session{ctx: ctx, engine: e, run: run, service: service}).serve(p.Files)
	})
	server.Handle(srv, api.SignGit, func(p *server.Peer, s api.Signing) (api.Signature, error) {
		run, err := srv.Asking(p, "")
		if err != nil {
			return api.Signature{}, err
		}
		return sign(p.Context(), e, run, s)
	})
}

// A session is one connection from git to a remote.
type session struct {
	ctx     context.Context
	engine  *engine.Engine
	run     *authority.Run
	service api.GitService
	remote  gitwire.Remote
}

func (s *session) serve(files []*os.File) (exit api.ToolExit, err error) {
	var known bool
	s.remote, known = gitwire.Find(s.service, s.run.Spec.Remotes)
	if !known || len(files) != 1 || s.run.Root().Spec.Exercise != "" {
		return exit, api.Errorf(api.Unsupported, "this is not a git service of one of the workspace's SSH remotes")
	}
	client, err := net.FileConn(files[0])
	if err != nil {
		return exit, err
	}
	defer client.Close()
	// Either service begins by listing the refs, and that only reads.
	listing := s.part(http.MethodGet)
	listing.Marks = []action.Mark{action.Fetches}
	if refusal := s.decide(engine.Question{Action: s.action(http.MethodGet, "", listing)}); refusal != "" {
		return exit, api.Errorf(api.Denied, "%s", refusal)
	}

	ssh, theirs, err := peer.Pair()
	if err != nil {
		return exit, err
	}
	defer ssh.Close()
	defer context.AfterFunc(s.ctx, func() { ssh.Close(); client.Close() })()
	go func() {
		_ = panics.Catch(func() error { return s.send(ssh, client) }) // the server sees the end, and git its status
		_ = ssh.CloseWrite()
	}()
	received := panics.Go(func() { _, _ = io.Copy(client, ssh) })
	exit, err = api.StartSSH.Call(s.ctx, s.run.Root().Owner, s.service, theirs)
	theirs.Close()
	received()
	return exit, err
}

// send passes on what git sends. A push is decided before any of it leaves.
func (s *session) send(ssh io.Writer, client io.ReadWriter) error {
	if s.service.Service == gitwire.ReceivePack {
		push, err := gitwire.ReadPush(client)
		if err != nil {
			s.refuseUnreadable(err)
			return err
		}
		if len(push.Changes) == 0 { // there is nothing to do, so nothing follows
			_, err := ssh.Write(push.Start)
			return err
		}
		if refusal := s.decidePush(push); refusal != "" {
			return refuse(ssh, client, push.Refusal(refusal))
		}
		if _, err := ssh.Write(push.Start); err != nil {
			return err
		}
	}
	_, err := io.Copy(ssh, client)
	return err
}

// refuse answers in the server's place, and then tells the server that there is nothing to do.
func refuse(ssh io.Writer, client io.ReadWriter, report []byte) error {
	if report != nil {
		go client.Write(report) //nolint:errcheck // git reads it only once it has sent its pack
		_, _ = io.Copy(io.Discard, client)
	}
	_, err := io.WriteString(ssh, "0000")
	return err
}

func (s *session) refuseUnreadable(err error) {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) {
		return // as when ssh could not connect
	}
	s.decide(engine.Question{
		Action:  s.action(http.MethodPost, "", s.part(http.MethodPost)),
		Refusal: &action.Decision{Rule: "unreadable", Reason: "it is a push whose refs cannot be read: " + err.Error()},
	})
}

func (s *session) decidePush(push *gitwire.Push) (refusal string) {
	request := s.part(http.MethodPost)
	request.Repository = s.remote.Repository()
	findings := s.run.Secrets.Leaks(request.Host, push.Start)
	if len(findings) > 0 {
		request.Marks = []action.Mark{action.CarriesSecret}
	}
	parts := push.Parts(request, gitwire.NameOf(request.Repository, s.run.Spec.PushRemotes))
	return s.decide(engine.Question{Action: s.action(http.MethodPost, "\n"+push.String(), parts...), Findings: findings})
}

// part and action are those of the same request over HTTPS, so that one rule holds for both.
func (s *session) part(method string) action.Part {
	return action.Part{
		Type: action.Network, Scope: action.Remote, Tier: action.Visible, Service: action.GitRemote,
		Host: s.remote.Hostname(), Method: method,
	}
}

func (s *session) action(method, details string, parts ...action.Part) action.Action {
	address := url.URL{Scheme: "ssh", Host: strings.TrimSuffix(net.JoinHostPort(s.remote.Host, s.remote.Port), ":")}
	text := method + " " + address.JoinPath(s.remote.Path, s.service.Service).String() + details
	return action.Action{Kind: action.Request, Text: text, Parts: parts}
}

// decide returns the words of a refusal, or "" if the action may take effect.
func (s *session) decide(q engine.Question) (refusal string) {
	q.Via, q.Unmeasured = engine.ViaGateway, true
	out := s.engine.Decide(s.ctx, s.run, q)
	if out.Allowed() {
		return ""
	}
	if out.Approval == "" { // the engine announces its own questions
		s.run.Notify("refused git's request to " + s.remote.Repository() + ": " + out.Reason)
	}
	return fmt.Sprintf("agentctl refused this request to %s (rule %s): %s", s.remote.Hostname(), out.Rule, out.Reason)
}
