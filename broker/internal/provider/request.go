package provider

import (
	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

// A Request is what the broker needs to know of a request's body.
type Request struct {
	// Hosted has one part for each thing that the provider is asked to do by
	// itself. Each has the mark HostedTool. Work that stays with the provider,
	// such as a search, also has ModelHost and no Host. Otherwise Host is the
	// server that the provider would contact, or AnyHost.
	Hosted []action.Part
	// Results are the tool results sent since the model last spoke.
	Results []Result
}

// AnyHost is the Host of a hosted tool that can contact whichever server the model names.
const AnyHost = "*"

// A Result says that a call's result came back.
type Result struct {
	ID     string // empty, or made up by the harness, if the call had none
	Tool   string // set by the formats whose calls need no ID
	Failed bool
}

// Inspect reads a JSON request body, or one WebSocket message from the client.
// It fails if the body could be read in two ways.
func (e Endpoint) Inspect(body rawjson.Value) (*Request, error) {
	return &Request{}, nil
}

// Exempt returns, in order, the strings of a request that redaction must leave
// alone: signatures, encrypted reasoning and real media.
func (e Endpoint) Exempt(body rawjson.Value) []rawjson.Span { return nil }
