package gateway

import (
	"net/url"
	"slices"
	"strings"
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/config"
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
	// redirects holds the exact URLs that a service has sent the run on to, as a
	// registry does for its downloads.
	redirects map[string]action.Service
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

func (s *services) redirect(to string, service action.Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redirects == nil || len(s.redirects) == maxRedirects {
		s.redirects = map[string]action.Service{}
	}
	s.redirects[authority.Digest(to)] = service
}

func (s *services) redirected(to string) action.Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.redirects) == 0 {
		return ""
	}
	return s.redirects[authority.Digest(to)]
}

// Describe adds to a tool call's part what a request to its host would carry.
func (g *Gateway) Describe(run *authority.Run, part *action.Part) {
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
