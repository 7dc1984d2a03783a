package engine

import (
	"net/netip"

	"agentctl/broker/action"
	"agentctl/broker/internal/provider"
	"agentctl/broker/models"
)

// markOwnRoutes tells policy which parts take a route that the user wrote, since
// such a route must not loosen what the administrator set.
func (e *Engine) markOwnRoutes(a *action.Action) {
	if !a.Has(action.Routed) {
		return
	}
	if admin, _ := e.policies.admin.Get(); admin == nil || (len(admin.Rules) == 0 && !admin.SetsFloor()) {
		return
	}
	cfg := e.config()
	for i := range a.Parts {
		p := &a.Parts[i]
		if !p.Has(action.Routed) {
			continue
		}
		p.OwnRoute = &action.OwnRoute{Model: provider.ForHost(p.Host) != "" || models.IsCloudHost(p.Host)}
		for _, route := range cfg.Routes {
			switch to := route.Address.Host; {
			case route.Host.Host != p.Host:
			case cfg.Fixes("routes"):
				p.OwnRoute = nil
			case to != "" && to != p.Host && !isLoopback(to):
				p.OwnRoute.To = to
			}
		}
	}
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && ip.IsLoopback())
}

// MayTunnel reports whether a host that config.json lists under "tunnel" may be
// relayed unread. If not, its traffic is inspected like any other's.
func (e *Engine) MayTunnel(host string) bool {
	admin, _ := e.policies.admin.Get()
	return e.config().Fixes("tunnel") || (admin != nil && admin.MayTunnel(host))
}
