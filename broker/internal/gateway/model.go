package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/internal/grant"
	"agentctl/broker/internal/provider"
	"agentctl/broker/models"
	"agentctl/broker/netaddr"
	"agentctl/broker/rawjson"
)

// compatible is the vendor of a request that is known to be a model's only by its shape.
const compatible provider.Vendor = "compatible"

// locateModel finds out whether the target is a model host: by a route, built in, or named by the launch.
func (x *exchange) locateModel() {
	var routed, named config.Route
	if x.route != nil {
		routed = *x.route
	}
	builtIn := provider.ForHost(x.target.Host) != ""
	at := func(r config.Route) bool { return r.Host.Target == x.target }
	if i := slices.IndexFunc(x.run.Models, at); i >= 0 && !builtIn {
		named = x.run.Models[i]
	}
	x.vendor = provider.Vendor(cmp.Or(string(routed.Provider), models.At(x.target.Host, x.req.URL.Path),
		string(named.Provider)))
	if x.vendor == "" {
		return
	}
	x.mark(action.ModelHost)
	x.endpoint = provider.Locate(x.vendor, x.req.Method, x.req.URL.Path)
	switch {
	case builtIn, models.IsCloudHost(x.target.Host): // anyone can have an account there
	case routed.Provider != "":
		x.ownServer = true
	case named.Provider != "":
		x.ownServer = netaddr.SpaceOfHost(named.Address.Host) != netaddr.Public
	}
}

// mustHold reports whether a body for a host that is not a model's is needed whole, whatever its size.
func (x *exchange) mustHold() bool {
	switch size := x.req.ContentLength; {
	case size > maxBody:
		return false
	case grant.NeedsBody(x.req.Header):
		return true
	case x.req.Method != http.MethodPost:
		return false
	case size > 0 && strings.Contains(x.req.Header.Get("Content-Type"), "json"):
		return true // it may be for a model
	}
	return provider.Locate("", x.req.Method, x.req.URL.Path).Generates()
}

// recognise reports whether a request to any other host has a model API's shape. It is
// then redacted, gated and counted as one, but it is its host that policy judges.
func (x *exchange) recognise() bool {
	var endpoint provider.Endpoint
	var known bool
	switch {
	case isWebSocket(x.req):
		endpoint = provider.Locate("", x.req.Method, x.req.URL.Path)
		known = strings.HasSuffix(x.req.URL.Path, "/v1/responses")
	case x.req.Method == http.MethodPost:
		if body, err := rawjson.Parse(x.plain); err == nil && !body.Get("jsonrpc").Is("2.0") {
			endpoint, known = provider.Recognise(x.req.URL.Path, body)
		}
	}
	if known {
		x.vendor, x.endpoint = compatible, endpoint
		x.mark(action.ModelShape)
	}
	return known
}

// startsAgent marks a request that sets a hosted agent to work, which nothing here would govern.
func (j *judgement) startsAgent() {
	j.mark(action.ChangesRemote)
	j.part.Evidence = "the request makes or prompts an agent, or a trigger, that the provider runs"
}

// spend counts what a reply cost, before the client has all of it and can ask again. The
// function that it returns has that recorded in the background, and before the run's end is.
func (x *exchange) spend(request uint64, gate *provider.Gate) (record func()) {
	used := gate.TakeUsage()
	if used.Total() == 0 {
		return func() {}
	}
	write, recording := x.gateway.broker.Engine.Spend(x.run, request, used), &x.state.recording
	recording.RLock()
	return func() {
		go func() {
			defer recording.RUnlock()
			write()
		}()
	}
}
