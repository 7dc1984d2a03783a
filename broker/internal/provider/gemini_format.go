package provider

import (
	"fmt"
	"strings"
)

// generate is Gemini's generateContent.
var generate = format{
	paths:      []string{":generatecontent/", ":streamgeneratecontent/", ":counttokens/", "/cachedcontents/"},
	request:    (*walk).geminiRequest,
	dialect:    func(g *Gate) dialect { return &geminiDialect{Gate: g} },
	arrays:     true,
	noComments: true,
	errors:     errorShape{body: googleError},
}

func googleError(status int, quoted string) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":"INVALID_ARGUMENT"}}`, status, quoted)
}

func (w *walk) geminiRequest(body value) {
	var m [3]value
	w.pick(body, m[:], "tools", "contents", "request")
	tools, contents, envelope := m[0], m[1], m[2]
	w.tools(tools)
	w.toolsByMember(tools)
	w.OffersTools = w.OffersTools || filled(body.Get("cachedContent"))
	w.geminiTurn(w.either(body, "systemInstruction", "system_instruction"))
	for turn := range oneOrMany(contents) {
		w.geminiTurn(turn)
	}
	// Code Assist and countTokens each put the request in an envelope.
	for _, inner := range []value{envelope, w.either(body, "generateContentRequest", "generate_content_request")} {
		if filled(inner) {
			w.geminiRequest(inner)
		}
	}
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
		w.googleFile(w.either(w.either(part, "fileData", "file_data"), "fileUri", "file_uri"))
		if w.opaque == nil {
			continue
		}
		w.spare(w.get(w.either(part, "inlineData", "inline_data"), "data"), isMedia)
		if model {
			w.spare(w.either(part, "thoughtSignature", "thought_signature"), isToken)
		}
	}
}

// googleFile notes a file that is given by its URL, unless that is in Google's own store.
func (w *walk) googleFile(uri value) {
	if !strings.HasPrefix(uri.Text(), "https://generativelanguage.googleapis.com/") {
		w.fetches(uri)
	}
}
