package provider

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/netaddr"
	"agentctl/broker/rawjson"
)

// AnyHost is the Host of a hosted tool that can contact whichever server the model names.
const AnyHost = "*"

// maxHosted bounds the parts of one request. Past it, they count as AnyHost.
const maxHosted = 64

// reach says how far a tool that the provider runs can get.
type reach int

const (
	withProvider reach = iota // a search, or code in the provider's sandbox
	fetching                  // reads any URL, unless the request lists domains
	calling                   // calls a server that the request names
)

// hostedTools is keyed by the start of a tool's type; for Gemini, of the name
// of its member. Both are in lower case and without underscores.
var hostedTools = []struct {
	prefix, name string
	reach        reach
}{
	{"websearch", "web_search", withProvider},
	{"googlesearch", "web_search", withProvider},
	{"openrouter:websearch", "web_search", withProvider},
	{"openrouter:webfetch", "web_fetch", fetching},
	{"googlemaps", "maps_search", withProvider},
	{"filesearch", "file_search", withProvider},
	{"imagegeneration", "image_generation", withProvider},
	{"codeexecution", "code_execution", withProvider},
	{"codeinterpreter", "code_execution", withProvider},
	{"webfetch", "web_fetch", fetching},
	{"urlcontext", "web_fetch", fetching},
	{"mcptoolset", "", withProvider}, // only selects from a server that is listed elsewhere
	{"mcp", "mcp", calling},
}

func (w *walk) tools(tools value) {
	for tool := range oneOrMany(tools) {
		var m [6]value
		w.pick(tool, m[:], "type", "container", "environment", "tools", "name", "function")
		definition := cmp.Or(m[5], tool)
		w.offers(cmp.Or(m[4], m[5].Get("name")), definition)
		w.tool(m[0].Text(), tool)
		w.tools(m[3]) // a namespace
		for _, sandbox := range m[1:3] {
			policy := w.get(sandbox, "network_policy")
			if filled(policy) && !w.get(policy, "type").Is("disabled") {
				w.domains("code_execution", w.get(policy, "allowed_domains"), false)
			}
		}
	}
}

// toolsByMember reads tools that, as Gemini's do, have no type but a member of that name.
func (w *walk) toolsByMember(tools value) {
	for tool := range oneOrMany(tools) {
		for name, settings := range tool.Members() {
			for one := range oneOrMany(settings) {
				w.tool(name.Text(), one)
				w.offers(one.Get("name"), one) // a function's declaration
			}
		}
	}
}

func (w *walk) tool(kind string, settings value) {
	kind = strings.ToLower(strings.ReplaceAll(kind, "_", ""))
	for _, h := range hostedTools {
		switch {
		case !strings.HasPrefix(kind, h.prefix):
			continue
		case h.name == "":
		case h.reach == withProvider:
			w.staysWithProvider(h.name)
		case h.reach == fetching:
			w.domains(h.name, w.get(settings, "allowed_domains"), true)
		default:
			transport := w.either(settings, "streamableHttpTransport", "streamable_http_transport")
			w.contacts(h.name, w.get(settings, "server_url").Text()+w.get(cmp.Or(transport, settings), "url").Text(), false)
		}
		return
	}
}

// domains notes a tool that can reach the listed domains, or else any.
func (w *walk) domains(name string, list value, onlyReads bool) {
	listed := false
	for domain := range list.Elements() {
		listed = true
		w.contacts(name, "https://"+domain.Text(), onlyReads)
	}
	if !listed {
		w.contacts(name, "", onlyReads)
	}
}

// fetches notes an image or a file that is given by its URL. The provider
// fetches it, and a URL can carry data out.
func (w *walk) fetches(address value) {
	if address.Kind() == rawjson.String && !bytes.HasPrefix(address.Bytes(), []byte(`"data:`)) {
		w.contacts("url", address.Text(), true)
	}
}

// contacts notes that the provider would contact a URL. One that names no
// host plainly counts as any host.
func (w *walk) contacts(name, address string, onlyReads bool) {
	part := action.Part{Command: name, Host: AnyHost, Method: http.MethodPost, Marks: []action.Mark{action.HostedTool}}
	if u, err := url.Parse(address); err == nil && len(w.Hosted) < maxHosted {
		if host, err := netaddr.ParseHost(u.Hostname()); err == nil {
			part.Host = host
		}
	}
	if onlyReads {
		part.Method, part.Marks = http.MethodGet, append(part.Marks, action.Fetches)
	}
	w.add(part)
}

func (w *walk) staysWithProvider(name string) {
	w.add(action.Part{Command: name, Marks: []action.Mark{action.HostedTool, action.ModelHost}})
}

func (w *walk) add(part action.Part) {
	part.Type, part.Scope, part.Tier = action.Network, action.Remote, action.Visible
	part.Evidence = "the request asks the provider for " + part.Command
	same := func(p action.Part) bool { return p.Command == part.Command && p.Host == part.Host }
	if !slices.ContainsFunc(w.Hosted, same) {
		w.Hosted = append(w.Hosted, part)
	}
}
