package config

import (
	"net/url"

	"agentctl/broker/models"
	"agentctl/broker/netaddr"
)

// ModelRoutes returns the routes that a launch's base URL stands for: none if no
// route could name it, and for one on the loopback a second, under models.LocalAlias.
func ModelRoutes(provider, baseURL string) []Route {
	u, err := url.Parse(baseURL)
	route := Route{Provider: Provider(provider)}
	if err != nil || provider == "" || route.Address.UnmarshalText([]byte(u.Scheme+"://"+u.Host)) != nil {
		return nil
	}
	route.Host.Target = route.Address.Target
	if !models.IsLocal(u) {
		return []Route{route}
	}
	alias := route
	alias.Host.Target = netaddr.Target{Host: models.LocalAlias, Port: route.Host.Port}
	return []Route{route, alias}
}
