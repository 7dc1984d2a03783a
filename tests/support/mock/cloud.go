package mock

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// AWSEvent is one message of AWS's event stream. It is written from AWS's description, and shares no code with the gate.
func AWSEvent(name, payload string) string {
	var headers []byte
	for _, h := range [][2]string{{":event-type", name}, {":content-type", "application/json"}, {":message-type", "event"}} {
		headers = append(append(append(headers, byte(len(h[0]))), h[0]...), 7)
		headers = append(binary.BigEndian.AppendUint16(headers, uint16(len(h[1]))), h[1]...)
	}
	m := binary.BigEndian.AppendUint32(nil, uint32(16+len(headers)+len(payload)))
	m = binary.BigEndian.AppendUint32(m, uint32(len(headers)))
	m = slices.Concat(binary.BigEndian.AppendUint32(m, crc32.ChecksumIEEE(m)), headers, []byte(payload))
	return string(binary.BigEndian.AppendUint32(m, crc32.ChecksumIEEE(m)))
}

// AWSChunk is the message in which InvokeModel carries one of a model's own events.
func AWSChunk(event string) string {
	return AWSEvent("chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(event))+`","p":"abcdefgh"}`)
}

// AWSKeys are an account's. Token may be empty.
type AWSKeys struct{ ID, Secret, Token string }

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// Check verifies a request's Signature Version 4, as AWS describes it and without AWS's signer.
func (k AWSKeys) Check(r *Request) error {
	m := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if m == nil || m[1] != k.ID || r.Header.Get("X-Amz-Security-Token") != k.Token {
		return errors.New("the request is not signed with the account's key and token")
	}
	scope, signed := m[2], strings.Split(m[3], ";")
	for name := range r.Header {
		if name := strings.ToLower(name); strings.HasPrefix(name, "x-amz-") && strings.Contains(scope, "/s3/") &&
			!slices.Contains(signed, name) {
			return fmt.Errorf("S3 wants %s signed", name)
		}
	}
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	path, rawQuery, _ := strings.Cut(r.Path, "?")
	if !strings.Contains(scope, "/s3/") {
		path = strings.ReplaceAll(escape(path), "%2F", "/")
	}
	query, _ := url.ParseQuery(rawQuery)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		pairs = append(pairs, escape(name)+"="+escape(query.Get(name)))
	}
	canonical := r.Method + "\n" + path + "\n" + strings.Join(pairs, "&") + "\n"
	for _, name := range signed {
		value := strings.Join(strings.Fields(strings.Join(r.Header.Values(name), ",")), " ")
		if name == "host" {
			value = r.Host
		}
		canonical += name + ":" + value + "\n"
	}
	payload := fmt.Sprintf("%x", sha256.Sum256(r.Body))
	if said := r.Header.Get("X-Amz-Content-Sha256"); strings.Contains(said, "UNSIGNED") {
		payload = said
	} else if said != "" && said != payload {
		return errors.New("the body is not the one that was signed")
	}
	canonical += "\n" + m[3] + "\n" + payload
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + k.Secret)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != m[4] || !slices.Contains(signed, "host") {
		return fmt.Errorf("the signature does not match; the token was %s", k.Token) // AWS repeats it too
	}
	return nil
}

// Bearer is a check that a request bears a token.
func Bearer(token string) func(*Request) error {
	return func(r *Request) error {
		if r.Header.Get("Authorization") != "Bearer "+token {
			return errors.New("the request does not bear the account's token")
		}
		return nil
	}
}

func renderConverse(turn Turn, stream bool) []event {
	usage := fmt.Sprintf(`"usage":{"inputTokens":%d,"outputTokens":%d}`, InputTokens, OutputTokens)
	events := []event{{"messageStart", `{"role":"assistant"}`}}
	var blocks []string
	add := func(name, members string) {
		events = append(events, event{name, fmt.Sprintf(`{"contentBlockIndex":%d%s,"p":"abc"}`, len(blocks), members)})
	}
	if turn.Text != "" {
		for _, piece := range deltas(turn.Text) {
			add("contentBlockDelta", `,"delta":{"text":`+piece+"}")
		}
		add("contentBlockStop", "")
		blocks = append(blocks, `{"text":`+quote(turn.Text)+"}")
	}
	stop := `"stopReason":"end_turn"`
	for _, c := range turn.Calls {
		call := fmt.Sprintf(`{"toolUse":{"toolUseId":%q,"name":%s`, c.id, quote(c.Tool))
		add("contentBlockStart", `,"start":`+call+"}}")
		for _, piece := range deltas(c.Input) {
			add("contentBlockDelta", `,"delta":{"toolUse":{"input":`+piece+"}}")
		}
		add("contentBlockStop", "")
		blocks, stop = append(blocks, call+`,"input":`+c.Input+"}}"), `"stopReason":"tool_use"`
	}
	if !stream {
		message := `{"role":"assistant","content":[` + strings.Join(blocks, ",") + "]}"
		return []event{{data: `{"output":{"message":` + message + "}," + stop + "," + usage + "}"}}
	}
	return append(events, event{"messageStop", "{" + stop + "}"}, event{"metadata", "{" + usage + "}"})
}

func renderInteractions(turn Turn, stream bool) []event {
	var events []event
	var steps []string
	add := func(kind, members string) {
		events = append(events, event{kind, fmt.Sprintf(`{"event_type":%q,"index":%d%s}`, kind, len(steps), members)})
	}
	if turn.Text != "" {
		add("step.start", `,"step":{"type":"model_output"}`)
		for _, piece := range deltas(turn.Text) {
			add("step.delta", `,"delta":{"type":"text","text":`+piece+"}")
		}
		add("step.stop", "")
		steps = append(steps, `{"type":"model_output","content":[{"type":"text","text":`+quote(turn.Text)+"}]}")
	}
	for _, c := range turn.Calls {
		call := fmt.Sprintf(`{"type":"function_call","id":%q,"name":%s,"arguments":`, c.id, quote(c.Tool))
		add("step.start", `,"step":`+call+"{}}")
		for _, piece := range deltas(c.Input) {
			add("step.delta", `,"delta":{"type":"arguments_delta","arguments":`+piece+"}")
		}
		add("step.stop", "")
		steps = append(steps, call+c.Input+"}")
	}
	whole := fmt.Sprintf(`{"id":"i","model":"mock","usage":{"total_input_tokens":%d,"total_output_tokens":%d}`,
		InputTokens, OutputTokens)
	if !stream {
		return []event{{data: whole + `,"steps":[` + strings.Join(steps, ",") + "]}"}}
	}
	return append(events, event{"interaction.completed", `{"event_type":"interaction.completed","interaction":` + whole + "}}"})
}
