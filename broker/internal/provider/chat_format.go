package provider

import "agentctl/broker/rawjson"

// chat is OpenAI's Chat Completions.
var chat = format{
	paths:   []string{"/chat/completions/"},
	request: (*walk).chatRequest,
	dialect: func(g *Gate) dialect { return &chatDialect{Gate: g} },
	errors:  errorShape{body: func(_ int, quoted string) string { return `{"error":` + openAIError(quoted) + `}` }},
}

// ollama is Ollama's own chat.
var ollama = format{
	paths:   []string{"/api/chat/"},
	request: (*walk).chatRequest,
	dialect: func(g *Gate) dialect { return &chatDialect{Gate: g} },
	errors:  errorShape{body: func(_ int, quoted string) string { return `{"error":` + quoted + `}` }},
}

func openAIError(quoted string) string {
	return `{"message":` + quoted + `,"type":"invalid_request_error","param":null,"code":"agentctl_refused"}`
}

func (w *walk) chatRequest(body value) {
	var m [5]value
	w.pick(body, m[:], "tools", "messages", "web_search_options", "functions", "data_sources")
	tools, turns, search := m[0], m[1], m[2]
	w.tools(tools)
	w.tools(m[3])
	for source := range m[4].Elements() { // Azure searches them
		w.contacts("data_source", w.get(w.get(source, "parameters"), "endpoint").Text(), false)
	}
	for turn := range turns.Elements() {
		w.chatTurn(turn)
	}
	if filled(search) {
		w.staysWithProvider("web_search")
	}
}

func (w *walk) chatTurn(turn value) {
	var m [3]value
	w.pick(turn, m[:], "role", "content", "images")
	switch role := m[0]; {
	case role.Is("assistant"):
		w.Results = w.Results[:0]
		if w.opaque != nil {
			w.relayedReasoning(turn)
		}
	case role.Is("tool") || role.Is("function"):
		tool := turn.Get("name").Text() + turn.Get("tool_name").Text()
		w.Results = append(w.Results, Result{ID: turn.Get("tool_call_id").Text(), Tool: tool})
	}
	w.openAIParts(m[1])
	for image := range m[2].Elements() { // Ollama's
		w.spare(image, isMedia)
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
