package provider

import (
	"strings"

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

// A Result says that a call's result came back.
type Result struct {
	ID     string // empty, or made up by the harness, if the call had none
	Tool   string // set by the formats whose calls need no ID
	Failed bool
}

// Inspect reads a JSON request body, or one WebSocket message from the client.
// It fails if the body could be read in two ways.
func (e Endpoint) Inspect(body rawjson.Value) (*Request, error) {
	w := walk{format: e.format}
	w.request(body)
	return &w.Request, w.err
}

// A walk goes through a request by its schema.
type walk struct {
	reader
	Request
	format format
	// opaque, if set, is given each string that sits where the schema puts
	// something that must not change, and that looks the part.
	opaque func(s value)
}

func (w *walk) spare(s value, looksThePart func([]byte) bool) {
	if w.opaque != nil && s.Kind() == rawjson.String && looksThePart(nameOf(s)) {
		w.opaque(s)
	}
}

func (w *walk) request(body value) {
	var m [8]value
	w.pick(body, m[:], "tools", "messages", "input", "contents", "mcp_servers", "requests", "request", "web_search_options")
	tools, turns, input, contents, servers, batch, envelope, search := m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7]
	w.tools(tools)
	switch w.format {
	case messages:
		for turn := range turns.Elements() {
			w.messagesTurn(turn)
		}
		for server := range servers.Elements() {
			w.contacts("mcp", w.get(server, "url").Text(), false)
		}
		for entry := range batch.Elements() {
			w.request(w.get(entry, "params"))
		}
	case chat, ollama, cohere:
		for turn := range turns.Elements() {
			w.chatTurn(turn)
		}
		if filled(search) {
			w.staysWithProvider("web_search")
		}
	case responses:
		for item := range input.Elements() {
			w.responsesItem(item)
		}
	case generate:
		w.geminiTurn(w.either(body, "systemInstruction", "system_instruction"))
		for turn := range oneOrMany(contents) {
			w.geminiTurn(turn)
		}
		// Code Assist and countTokens each put the request in an envelope.
		for _, inner := range []value{envelope, w.either(body, "generateContentRequest", "generate_content_request")} {
			if filled(inner) {
				w.request(inner)
			}
		}
	}
}

func (w *walk) messagesTurn(turn value) {
	var m [2]value
	w.pick(turn, m[:], "role", "content")
	model := m[0].Is("assistant")
	if model {
		w.Results = w.Results[:0]
	}
	w.messagesBlocks(m[1], model)
}

func (w *walk) messagesBlocks(blocks value, model bool) {
	for block := range oneOrMany(blocks) {
		var m [4]value
		w.pick(block, m[:], "type", "content", "source", "tool_use_id")
		kind, content, source, id := m[0], m[1], m[2], m[3]
		switch {
		case kind.Is("tool_result"):
			w.Results = append(w.Results, Result{ID: id.Text(), Failed: isTrue(block.Get("is_error"))})
		case kind.Is("image") || kind.Is("document"):
			w.fetches(w.get(source, "url"))
			if w.get(source, "type").Is("base64") {
				w.spare(w.get(source, "data"), isMedia)
			}
			w.messagesBlocks(w.get(source, "content"), false)
		case model && w.opaque != nil:
			w.sealed(block, kind)
		}
		w.messagesBlocks(content, model)
	}
}

// sealedMembers says where the blocks that a model wrote hold what only the
// provider can read.
var sealedMembers = []struct{ block, member string }{
	{"thinking", "signature"},
	{"redacted_thinking", "data"},
	{"web_search_result", "encrypted_content"},
	{"web_search_result_location", "encrypted_index"},
	{"encrypted_code_execution_result", "encrypted_stdout"},
	{"advisor_redacted_result", "encrypted_content"},
	{"compaction", "encrypted_content"},
	{"compaction", "signature"},
}

func (w *walk) sealed(block, kind value) {
	for _, s := range sealedMembers {
		if kind.Is(s.block) {
			w.spare(w.get(block, s.member), isToken)
		}
	}
	// The provider wrote this text, and refuses the history if it has changed.
	if signature := w.get(block, "signature").Text(); kind.Is("thinking") && signature != "" {
		w.spare(w.get(block, "thinking"), func([]byte) bool { return isToken([]byte(signature)) })
	}
	w.messagesBlocks(w.get(block, "citations"), true)
}

func (w *walk) chatTurn(turn value) {
	var m [2]value
	w.pick(turn, m[:], "role", "content")
	switch role := m[0]; {
	case role.Is("assistant"):
		w.Results = w.Results[:0]
		if w.opaque != nil {
			w.relayedReasoning(turn)
		}
	case role.Is("tool") || role.Is("function"):
		w.Results = append(w.Results, Result{ID: turn.Get("tool_call_id").Text(), Tool: turn.Get("name").Text() + turn.Get("tool_name").Text()})
	}
	w.openAIParts(m[1])
	if w.format == ollama {
		for image := range w.get(turn, "images").Elements() {
			w.spare(image, isMedia)
		}
	}
}

// relayedReasoning finds the signatures that compatible servers carry for other vendors.
func (w *walk) relayedReasoning(turn value) {
	w.messagesBlocks(w.get(turn, "thinking_blocks"), true)
	for detail := range w.get(turn, "reasoning_details").Elements() {
		w.spare(w.get(detail, "signature"), isToken)
		if w.get(detail, "type").Is("reasoning.encrypted") {
			w.spare(w.get(detail, "data"), isToken)
		}
	}
	for call := range w.get(turn, "tool_calls").Elements() {
		w.spare(w.get(w.get(w.get(call, "extra_content"), "google"), "thought_signature"), isToken)
	}
}

// openAIParts reads the content of a message in Chat or Responses.
func (w *walk) openAIParts(parts value) {
	for part := range oneOrMany(parts) {
		var m [5]value
		w.pick(part, m[:], "image_url", "file_url", "file_data", "file", "input_audio")
		image := m[0]
		if image.Kind() == rawjson.Object {
			image = w.get(image, "url")
		}
		w.fetches(image)
		w.fetches(m[1])
		for _, media := range [...]value{image, m[2], w.get(m[3], "file_data"), w.get(m[4], "data")} {
			w.spare(media, isMedia)
		}
	}
}

func (w *walk) responsesItem(item value) {
	var m [6]value
	w.pick(item, m[:], "type", "role", "content", "output", "tools", "encrypted_content")
	kind := m[0].Text()
	switch {
	case strings.HasSuffix(kind, "_output"):
		w.Results = append(w.Results, Result{ID: item.Get("call_id").Text(), Failed: item.Get("status").Is("failed")})
	case kind == "reasoning" || m[1].Is("assistant"): // calls and their outputs may alternate
		w.Results = w.Results[:0]
	}
	switch kind {
	case "reasoning", "compaction", "compaction_summary":
		w.spare(m[5], isToken)
	case "image_generation_call":
		w.spare(w.get(item, "result"), isMedia)
	}
	w.openAIParts(m[2])
	w.openAIParts(m[3])
	w.tools(m[4]) // an item can bring more tools
}

func (w *walk) geminiTurn(turn value) {
	var m [2]value
	w.pick(turn, m[:], "role", "parts")
	model := m[0].Is("model")
	if model {
		w.Results = w.Results[:0]
	}
	w.geminiParts(m[1], model)
}

func (w *walk) geminiParts(parts value, model bool) {
	for part := range oneOrMany(parts) {
		if result := w.either(part, "functionResponse", "function_response"); filled(result) {
			failed := filled(result.Get("response").Get("error"))
			w.Results = append(w.Results, Result{ID: result.Get("id").Text(), Tool: result.Get("name").Text(), Failed: failed})
			w.geminiParts(w.get(result, "parts"), false)
		}
		uri := w.either(w.either(part, "fileData", "file_data"), "fileUri", "file_uri")
		if !strings.HasPrefix(uri.Text(), "https://"+Gemini.Host()+"/") {
			w.fetches(uri)
		}
		if w.opaque == nil {
			continue
		}
		w.spare(w.get(w.either(part, "inlineData", "inline_data"), "data"), isMedia)
		if model {
			w.spare(w.either(part, "thoughtSignature", "thought_signature"), isToken)
		}
	}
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
