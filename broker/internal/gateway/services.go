package gateway

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/gitwire"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/provider"
	"agentctl/broker/netaddr"
)

const maxRedirects = 1024 // remembered for one run

// services knows which hosts are a run's git remotes and package registries.
type services struct {
	once  sync.Once
	homes []serviceHome

	mu sync.Mutex
	// redirects holds the exact URLs that the run has been sent on to, as a registry
	// does for its downloads.
	redirects map[string]redirect
}

type redirect struct {
	service  action.Service
	approved bool
}

type serviceHome struct {
	host, path string
	service    action.Service
}

func (s *services) learn(run *authority.Run) {
	for _, registry := range run.Spec.Registries {
		if host, path := splitLocation(registry); host != "" {
			s.homes = append(s.homes, serviceHome{host, strings.TrimSuffix(path, "/"), action.Registry})
		}
	}
	for _, remote := range run.Spec.Remotes {
		switch host, _ := splitLocation(remote); host {
		case "":
		case "github.com", "ssh.github.com":
			s.homes = append(s.homes, serviceHome{host, "", action.GitRemote},
				serviceHome{"api.github.com", "", action.GitHubAPI})
		default:
			s.homes = append(s.homes, serviceHome{host, "", action.GitRemote})
		}
	}
}

// splitLocation reads a URL, a bare host, or git's user@host:path.
func splitLocation(location string) (host, path string) {
	if !strings.Contains(location, "://") {
		location, _, _ = strings.Cut(location, ":")
		location = "//" + location
	}
	u, err := url.Parse(location)
	if err != nil {
		return "", ""
	}
	host, _ = netaddr.ParseHost(u.Hostname())
	return host, u.Path
}

// at returns the service on a host. Where one host is several, path chooses.
func (s *services) at(run *authority.Run, host, path string) action.Service {
	s.once.Do(func() { s.learn(run) })
	var service action.Service
	for _, home := range s.homes {
		if home.host != host {
			continue
		}
		service = home.service
		if home.path != "" && strings.HasPrefix(path, home.path+"/") {
			break
		}
	}
	return service
}

// isRegistry reports whether a path is a registry's. A host may serve much else besides.
func (s *services) isRegistry(run *authority.Run, host, path string) bool {
	s.once.Do(func() { s.learn(run) })
	return slices.ContainsFunc(s.homes, func(home serviceHome) bool {
		return home.service == action.Registry && home.host == host && strings.HasPrefix(path, home.path+"/")
	})
}

// noteRedirect lets the run read the URL that this read was sent on to, if this one
// was from a service or was approved.
func (x *exchange) noteRedirect(to, host string) {
	r := redirect{service: x.part.Service, approved: x.outcome.Approval != "" || x.part.Has(action.Redirected)}
	switch {
	case r == redirect{}:
		return
	case host != x.target.Host && strings.Contains(x.req.URL.Path, host): // the run chose where it leads
		return
	}
	s := &x.state.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redirects == nil || len(s.redirects) == maxRedirects {
		s.redirects = map[string]redirect{}
	}
	s.redirects[authority.Digest(to)] = r
}

// followRedirect gives a read the standing of the one that was sent on to it.
func (x *exchange) followRedirect() {
	s := &x.state.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.redirects) == 0 {
		return
	}
	r := s.redirects[authority.Digest(x.url())]
	x.part.Service = cmp.Or(x.part.Service, r.service)
	if r.approved {
		x.mark(action.Redirected)
	}
}

// Describe adds to a tool call's part what a request to its host would carry.
func (g *Gateway) Describe(run *authority.Run, part *action.Part) {
	if remote, ok := gitwire.ParseRemote(run.Spec.PushRemotes[part.Repository]); ok && part.Ref != "" {
		part.Repository = remote.Repository()
	}
	host, err := netaddr.ParseHost(part.Host)
	if err != nil {
		return
	}
	if part.Service == "" {
		part.Service = g.runs.Of(run).services.at(run, host, "")
	}
	if slices.ContainsFunc(g.broker.Config().Routes, func(r config.Route) bool { return r.Host.Host == host }) {
		part.Marks = append(part.Marks, action.Routed)
	}
	if provider.ForHost(host) != "" {
		part.Marks = append(part.Marks, action.ModelHost)
	}
}
