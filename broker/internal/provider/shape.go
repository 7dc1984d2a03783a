package provider

import (
	"cmp"
	"slices"
	"strings"

	"agentctl/broker/rawjson"
)

// relayed is where a cloud passes a model's own format through, whichever that is.
var relayed = format{
	paths: []string{
		"/model/*/invoke/", "/model/*/invoke-with-response-stream/", "/model/*/count-tokens/",
		":rawpredict/", ":streamrawpredict/",
	},
	request: (*walk).shapedRequest,
	dialect: func(g *Gate) dialect { return &shapeDialect{Gate: g} },
	// The message is where each of the clients looks for it.
	errors: errorShape{status: messages.errors.status, eventName: "error", body: func(_ int, quoted string) string {
		return `{"type":"error","message":` + quoted + `,"error":{"type":"invalid_request_error","message":` + quoted + `}}`
	}},
}

// formatOfRequest knows a request to a model by its body, or returns nil.
func formatOfRequest(body value) *format {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return filled(body.Get(name)) })
	}
	talks := filled(first(body.Get("messages")).Get("role"))
	switch {
	case filled(first(body.Get("contents")).Get("parts")):
		return &generate
	case talks && has("toolConfig", "inferenceConfig", "schemaVersion"):
		return &converse
	case talks && has("anthropic_version"), talks && has("max_tokens") && has("system", "thinking"):
		return &messages
	case talks && has("model", "tools"), has("model") && has("prompt"):
		return &chat
	case has("model") && has("input"):
		return &responses
	}
	return nil
}

func first(list value) value {
	for element := range list.Elements() {
		return element
	}
	return value{}
}

func (w *walk) shapedRequest(body value) {
	if inner := w.get(w.get(body, "input"), "converse"); filled(inner) { // Bedrock's CountTokens
		w.converseRequest(inner)
		return
	}
	cmp.Or(formatOfRequest(body), &chat).request(w, body)
}

// formatOfEvent knows a reply by an event that only its format has, or returns nil.
func formatOfEvent(e *event) *format {
	has := func(name string) bool { return present(e.data.Get(name)) }
	switch kind := cmp.Or(e.data.Get("type").Text(), e.name); {
	case has("choices"):
		return &chat
	case has("done") && has("message"):
		return &ollama
	case has("candidates"):
		return &generate
	case kind == "message_start", kind == "message" && has("content"), has("content_block"):
		return &messages
	case strings.HasPrefix(kind, "response."), e.data.Get("object").Is("response"):
		return &responses
	case has("contentBlockIndex"), has("contentBlockStart"):
		return &converse
	case e.data.Get("event_type").Is("step.start"):
		return &interactions
	}
	return nil
}

// shapeDialect serves a reply whose format its path does not tell, and stored
// things such as a batch's results or a conversation's items.
type shapeDialect struct {
	*Gate
	found dialect // nil until an event shows the format
}

func (d *shapeDialect) read(e *event) bool {
	if d.found == nil {
		f := formatOfEvent(e)
		if f == nil {
			d.gateShapes(e)
			return true
		}
		d.endpoint.format, d.found = f, f.dialect(d.Gate)
	}
	return d.found.read(e)
}

func (d *shapeDialect) waiting() bool { return d.found != nil && d.found.waiting() }

func (d *shapeDialect) finish() {
	if d.found != nil {
		d.found.finish()
	}
}

// gateShapes gates each whole call in e, at any depth, and refuses what else looks like a call.
func (g *Gate) gateShapes(e *event) {
	g.countAnywhere(e.data)
	if holdsCall(e.data) {
		g.callsOnly = true
		g.gateWithin(e, e.data, g.summary())
	}
}

func (g *Gate) countAnywhere(data value) {
	for _, holder := range [...]value{data, data.Get("interaction"), data.Get("metadata")} {
		g.count(holder, holder.Get("usage"))
	}
	g.count(data, data.Get("amazon-bedrock-invocationMetrics"))
}

func (g *Gate) gateWithin(e *event, v value, judge func(Call) ruling) {
	for element := range v.Elements() {
		g.gateWithin(e, element, judge)
	}
	items := responsesDialect{Gate: g}
	switch kind := g.get(v, "type").Text(); {
	case filled(g.get(v, "call_id")) && strings.HasSuffix(kind, "_call"):
		if r := judge(items.callOf(v)); r.changed {
			e.swap(v, rewriteItem(v, r))
		}
		return
	case isToolUse(kind), kind == "function_call":
		g.gateWhole(e, v, g.get(v, "id"), judge)
		return
	case isCallType(folded(kind)):
		g.fail("%w", errUngated)
	}
	for key, member := range v.Members() {
		switch name := key.Text(); {
		case !slices.Contains(callKeys, folded(name)), !hasContent(member):
			g.gateWithin(e, member, judge)
		case name == "tool_calls":
			for call := range g.list(member).Elements() {
				g.gateWhole(e, g.chatBody(call), g.get(call, "id"), judge)
			}
		case name == "functionCall", name == "function_call", name == "toolUse":
			g.gateWhole(e, member, cmp.Or(g.get(member, "id"), g.get(member, "toolUseId")), judge)
		default:
			g.fail("%w", errUngated)
		}
	}
}

// gateWhole gates an object that has a call's name and all of its input.
func (g *Gate) gateWhole(e *event, call, id value, judge func(Call) ruling) {
	names := [...]string{"args", "input", "arguments"}
	var inputs [len(names)]value
	g.pick(call, inputs[:], names[:]...)
	at := max(slices.IndexFunc(inputs[:], present), 0)
	proposed := Call{g.text(id), g.text(g.get(call, "name")), argumentsOf(inputs[at])}
	switch {
	case proposed.Tool == "", slices.ContainsFunc(inputs[at+1:], present):
		g.fail("%w", errUngated)
	case filled(g.either(call, "partialArgs", "partial_args")), isTrue(g.either(call, "willContinue", "will_continue")):
		g.fail("%w", errUngated)
	}
	freeText := names[at] == "input" && inputs[at].Kind() == rawjson.String
	if freeText {
		proposed.Input = inputs[at].Bytes()
	}
	r := judge(proposed)
	if !r.changed {
		return
	}
	input := string(r.Input)
	if inputs[at].Kind() == rawjson.String && !freeText {
		input = quote(input)
	}
	e.set(call, "name", quote(r.Tool))
	e.set(call, names[at], input)
}
