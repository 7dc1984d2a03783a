package provider

import (
	"bytes"

	"agentctl/broker/rawjson"
	"agentctl/broker/sse"
)

// jsonFraming is one JSON document, or several in a row.
type jsonFraming struct {
	// arrays is set if a top-level array is a stream of its elements.
	arrays bool

	// How far the search for the end of the document has come.
	scanned  int
	depth    int
	inString bool
}

func (f *jsonFraming) cut(rest []byte, last bool, e *event) (size int, err error) {
	switch c := rest[0]; {
	case c == '\r', c == '\n', c == ' ', c == '\t':
		return 1, nil
	case f.arrays && (c == '[' || c == ',' || c == ']'):
		return 1, nil
	case c != '{' && c != '[':
		return 0, errFraming
	}
	size = f.documentEnd(rest)
	switch {
	case size > 0:
	case last:
		size = len(rest) // for the parser to say what is wrong with it
	default:
		return 0, nil
	}
	f.scanned = 0
	e.data, err = rawjson.Parse(rest[:size:size])
	return size, err
}

// documentEnd returns the length of the object or array that starts rest, or 0.
func (f *jsonFraming) documentEnd(rest []byte) int {
	for ; f.scanned < len(rest); f.scanned++ {
		switch c := rest[f.scanned]; {
		case c == '"':
			f.inString = !f.inString
		case f.inString:
			if c == '\\' {
				f.scanned++
			}
		case c == '{' || c == '[':
			f.depth++
		case c == '}' || c == ']':
			f.depth--
			if f.depth == 0 {
				return f.scanned + 1
			}
		}
	}
	return 0
}

func (*jsonFraming) frame(_ string, json []byte) []byte { return oneLine(json) }
func (*jsonFraming) idle(string) []byte                 { return []byte(" ") }

func (f *jsonFraming) failure(e Endpoint, message string) []byte {
	return f.frame(e.errorEvent(message))
}

// oneLine drops line endings, which in JSON can only be white space.
func oneLine(json []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(json, []byte("\n"), nil), []byte("\r"), nil)
}

// sseFraming is server-sent events.
type sseFraming struct {
	noComments bool
	cutter     sse.Cutter
	stray      jsonFraming
}

func (f *sseFraming) cut(rest []byte, last bool, e *event) (size int, err error) {
	if rest[0] == '{' || rest[0] == '[' {
		return f.lateFailure(rest, last, e)
	}
	size = f.cutter.Cut(rest)
	switch {
	case size > 0:
	case last:
		size = len(rest) // some clients act on an event that was never ended
	default:
		return 0, nil
	}
	parsed := sse.Parse(rest[:size:size])
	if parsed.Foreign {
		return 0, errFraming // a lenient client might take it for data
	}
	e.name = parsed.Name
	if readsByLine(parsed.Data) {
		e.edits = map[int]edit{} // rewriting joins the lines
	}
	switch bare := bytes.TrimSpace(parsed.Data); {
	case string(bare) == "[DONE]":
		e.done = true
	case len(bare) > 0:
		e.data, err = rawjson.Parse(parsed.Data)
	}
	return size, err
}

// lateFailure reads the plain JSON in which Gemini reports a failure in the midst of
// its events. Other clients skip such lines, so they must play no part in a call.
func (f *sseFraming) lateFailure(rest []byte, last bool, e *event) (int, error) {
	size, err := f.stray.cut(rest, last, e)
	switch {
	case size == 0 || err != nil:
		return 0, err
	case !present(e.data.Get("error")), holdsCall(e.data):
		return 0, errFraming
	}
	return size, nil
}

// readsByLine reports whether a client that parses each line of data by itself would find an object in one of several.
func readsByLine(data []byte) bool {
	if bytes.IndexByte(data, '\n') < 0 {
		return false
	}
	for line := range bytes.Lines(data) {
		if alone, _ := rawjson.Parse(line); alone.Kind() == rawjson.Object && len(alone.Bytes()) > len("{}") {
			return true
		}
	}
	return false
}

func (*sseFraming) frame(name string, json []byte) []byte { return sse.Frame(name, oneLine(json)) }

func (f *sseFraming) failure(e Endpoint, message string) []byte {
	return f.frame(e.errorEvent(message))
}

func (f *sseFraming) idle(ping string) []byte {
	switch {
	case ping != "":
		return f.frame(ping, pingEvent(ping))
	case f.noComments:
		return []byte("\n")
	}
	return []byte(": keep-alive\n\n")
}

func pingEvent(kind string) []byte { return []byte(`{"type":"` + kind + `"}`) }
