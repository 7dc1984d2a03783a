package gateway

import (
	"cmp"
	"sync"

	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/egress"
)

const maxNetworks = 16

// networks lets runs that reach out in the same way share idle connections.
type networks struct {
	broker *core.Broker
	system egress.System

	mu     sync.Mutex
	config *config.Config
	known  map[egress.Company]*egress.Network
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
	n.mu.Lock()
	defer n.mu.Unlock()
	if network := n.known[company]; network != nil && n.config == cfg {
		return network, nil
	}
	network, err := egress.New(&cfg.Network, company, n.system)
	if err != nil {
		return nil, err
	}
	if n.config != cfg || len(n.known) == maxNetworks {
		for _, old := range n.known {
			old.CloseIdle()
		}
		n.config, n.known = cfg, map[egress.Company]*egress.Network{}
	}
	n.known[company] = network
	return network, nil
}
