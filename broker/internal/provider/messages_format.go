package provider

import "net/http"

// messages is Anthropic's Messages API.
var messages = format{
	paths:   []string{"/v1/messages/"},
	request: (*walk).messagesRequest,
	dialect: func(g *Gate) dialect { return &messagesDialect{Gate: g} },
	ping:    func(client) string { return "ping" },
	errors: errorShape{
		// Claude Code answers a 400 by trying variants of the request.
		status: func(kind Refusal) int {
			if kind == TooLarge {
				return http.StatusRequestEntityTooLarge
			}
			return http.StatusUnprocessableEntity
		},
		body: func(status int, quoted string) string {
			kind := "invalid_request_error"
			if status == http.StatusRequestEntityTooLarge {
				kind = "request_too_large"
			}
			return `{"type":"error","error":{"type":"` + kind + `","message":` + quoted + `}}`
		},
		eventName: "error",
	},
}

func (w *walk) messagesRequest(body value) {
	var m [4]value
	w.pick(body, m[:], "tools", "messages", "mcp_servers", "requests")
	tools, turns, servers, batch := m[0], m[1], m[2], m[3]
	w.tools(tools)
	for turn := range turns.Elements() {
		w.messagesTurn(turn)
	}
	for server := range servers.Elements() {
		w.contacts("mcp", w.get(server, "url").Text(), false)
	}
	for entry := range batch.Elements() {
		w.messagesRequest(w.get(entry, "params"))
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
	if kind.Is("thinking") {
		w.signedText(w.get(block, "thinking"), w.get(block, "signature"))
	}
	w.messagesBlocks(w.get(block, "citations"), true)
}
