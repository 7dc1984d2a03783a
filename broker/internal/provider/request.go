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
	// Model is the one that is asked for, if the body names it.
	Model string
	// StartsAgent is as in Endpoint.
	StartsAgent bool
	// OffersTools is set if the client runs tools, and so goes on only while the model calls them.
	OffersTools bool

	shells []shell
}

// A Result says that a call's result came back.
type Result struct {
	ID     string // empty, or made up by the harness, if the call had none
	Tool   string // set by the formats whose calls need no ID
	Failed bool
}

// Inspect reads a JSON request body, or one WebSocket message from the client.
// It fails if the body could be read in two ways.
func (e Endpoint) Inspect(body rawjson.Value) (*Request, error) {
	var w walk
	e.format.request(&w, body)
	w.Model = body.Get("model").Text()
	return &w.Request, w.err
}

// A walk goes through a request by its schema.
type walk struct {
	reader
	Request
	// opaque, if set, is given each string that sits where the schema puts
	// something that must not change, and that looks the part.
	opaque func(s value)
}

func (w *walk) spare(s value, looksThePart func([]byte) bool) {
	if w.opaque != nil && s.Kind() == rawjson.String && looksThePart(nameOf(s)) {
		w.opaque(s)
	}
}

// signedText spares reasoning that the provider wrote, since it refuses the history if that has changed.
func (w *walk) signedText(text, signature value) {
	w.spare(text, func([]byte) bool { return signature.Text() != "" && isToken(nameOf(signature)) })
}

// oneOrMany yields the elements of an array, or a lone object. Several schemas
// take either.
func oneOrMany(v value) func(func(value) bool) {
	return func(yield func(value) bool) {
		if v.Kind() == rawjson.Object {
			yield(v)
			return
		}
		v.Elements()(yield)
	}
}
