package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"

	"agentctl/broker/action"
	"agentctl/broker/internal/engine"
	"agentctl/broker/netaddr"
	"agentctl/platform/loopback"
)

const localhost = "localhost"

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == localhost || address.IsLoopback() || address.IsUnspecified()
}

// locateLoopback finds the way to a port of this machine that no route names by the
// address that was asked for: a route for localhost, or a share.
func (x *exchange) locateLoopback() (err error) {
	if !isLoopback(x.target.Host) || x.network.Route(x.target) != nil {
		return nil
	}
	local := netaddr.Target{Host: localhost, Port: x.target.Port}
	switch route := x.network.Route(local); {
	case route != nil && cmp.Or(route.Host.Port, route.Address.Port) == local.Port:
	case x.holdSharedPort():
		x.sharedPort = true
		x.network, err = x.gateway.networks.toPort(local)
	default:
		return nil
	}
	x.target, x.part.Host = local, localhost
	return err
}

// holdSharedPort reports whether the target's port is shared, and has the client cut off if that is taken back.
func (x *exchange) holdSharedPort() bool {
	if x.run.Machine != "" { // its loopback is not this one
		return false
	}
	for run := range x.run.Lineage() {
		if lease := run.Lease(action.Shared{Mode: action.SharePort, Port: x.target.Port}); lease != nil {
			stop := context.AfterFunc(lease, func() { x.conn.Conn.Close() })
			x.onDone(func() { stop() })
			return true
		}
	}
	return false
}

// offerPort tells a sandbox whether a connection that nothing inside would take may go
// to the user's own loopback. If only a share is lacking, that is a question.
func (x *exchange) offerPort() {
	defer x.finish()
	routed := x.locate() == nil && x.route != nil && !x.sharedPort
	switch {
	case routed:
	case x.run.Machine != "", x.rehearsed(), !loopback.InUse(x.target.Port):
		x.w.WriteHeader(http.StatusBadGateway)
	case !x.sharedPort && !x.requestPort():
		x.w.WriteHeader(http.StatusForbidden)
	}
}

func (x *exchange) requestPort() bool {
	share := engine.Share{Shared: action.Shared{Mode: action.SharePort, Port: x.target.Port}, Requested: true}
	out := x.gateway.broker.Engine.Share(x.req.Context(), x.run, share)
	if !out.Allowed() && out.Approval == "" { // the engine announces its own questions
		x.run.Notify("refused a connection to " + x.target.String() + ": " + out.Reason)
	}
	return out.Allowed()
}

// namesTarget reports whether a Host header is for the server that the connection leads to.
func (x *exchange) namesTarget(header string) bool {
	named, err := netaddr.ParseTarget(header, x.target.Port)
	switch {
	case header == "", err == nil && named == x.target:
		return true
	case x.sharedPort: // the share is of the whole server, by whatever name
		return true
	}
	return err == nil && named.Port == x.target.Port && isLoopback(named.Host) && isLoopback(x.target.Host)
}
