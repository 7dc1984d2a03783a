package provider

import (
	"fmt"
	"strings"

	"agentctl/broker/rawjson"
)

// responses is OpenAI's Responses API.
var responses = format{
	paths:   []string{"/responses/"},
	request: (*walk).responsesRequest,
	dialect: func(g *Gate) dialect { return &responsesDialect{Gate: g} },
	ping:    func(c client) string { return c.KeepAlive },
	errors: errorShape{
		body: func(status int, quoted string) string {
			return fmt.Sprintf(`{"type":"error","status":%d,"error":%s}`, status, openAIError(quoted))
		},
		// Codex tries again after any failure but a few, of which invalid_prompt shows the message.
		eventName: "response.failed",
		event: func(quoted string) string {
			return `{"type":"response.failed","response":{"object":"response","status":"failed","output":[],` +
				`"error":{"code":"invalid_prompt","message":` + quoted + `}}}`
		},
	},
}

func (w *walk) responsesRequest(body value) {
	var m [3]value
	w.pick(body, m[:], "tools", "input", "prompt")
	w.OffersTools = m[2].Kind() == rawjson.Object // a stored prompt may have them
	w.tools(m[0])
	for item := range m[1].Elements() {
		w.responsesItem(item)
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
