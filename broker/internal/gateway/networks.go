package gateway

import (
	"cmp"
	"slices"
	"sync"

	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/provider"
	"agentctl/broker/netaddr"
)

const maxNetworks = 16

// networks lets runs that reach out in the same way share idle connections.
type networks struct {
	broker *core.Broker
	system egress.System

	mu     sync.Mutex
	config *config.Config
	known  map[wayOut]*egress.Network
}

// A wayOut is all that runs must have in common to share a Network.
type wayOut struct {
	company egress.Company
	models  string
	port    uint16 // the shared one, if that is all that it leads to
}

// of returns the run's way out under the present configuration.
func (n *networks) of(run *authority.Run) (*egress.Network, error) {
	cfg, claimed := n.broker.Config(), &run.Spec.Proxy
	var company egress.Company
	// In system mode the launcher may be the agent, and a proxy and root of its
	// choosing would let it read the credentials that the gateway adds.
	if !n.broker.Dirs.System {
		company = egress.Company{
			Proxy: config.ProxyURL(cmp.Or(claimed.HTTPS, claimed.HTTP)), NoProxy: claimed.NoProxy, Roots: claimed.Roots,
		}
	}
	key := wayOut{company: company}
	for _, host := range run.Spec.Models {
		key.models += host.URL + " "
	}
	return n.find(key, cfg, func() *config.Network { return withModels(cfg.Network, run.Models) })
}

// toPort returns a way to one port of this machine's loopback, and to nothing else there.
func (n *networks) toPort(t netaddr.Target) (*egress.Network, error) {
	return n.find(wayOut{port: t.Port}, n.broker.Config(), func() *config.Network {
		var route config.Route
		route.Host.Target, route.Address.Target = t, t
		return &config.Network{Routes: []config.Route{route}}
	})
}

func (n *networks) find(key wayOut, cfg *config.Config, settings func() *config.Network) (*egress.Network, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if network := n.known[key]; network != nil && n.config == cfg {
		return network, nil
	}
	network, err := egress.New(settings(), key.company, n.system)
	if err != nil {
		return nil, err
	}
	if n.config != cfg || len(n.known) == maxNetworks {
		for _, old := range n.known {
			old.CloseIdle()
		}
		n.config, n.known = cfg, map[wayOut]*egress.Network{}
	}
	n.known[key] = network
	return network, nil
}

// withModels adds a route for each model host that a launch named, unless it is built in or has one.
func withModels(network config.Network, named []config.Route) *config.Network {
	network.Routes = slices.Clone(network.Routes)
	for _, route := range named {
		covers := func(r config.Route) bool {
			return r.Host == route.Host || r.Host.Target == netaddr.Target{Host: route.Host.Host}
		}
		if provider.ForHost(route.Host.Host) == "" && !slices.ContainsFunc(network.Routes, covers) {
			route.Provider = "" // which is the operator's to say
			network.Routes = append(network.Routes, route)
		}
	}
	return &network
}
