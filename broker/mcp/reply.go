package mcp

import (
	"fmt"

	"agentctl/broker/rawjson"
)

// Error codes. MCP leaves no room in JSON-RPC's reserved range for a denial.
const (
	codeParse    = -32700
	codeInvalid  = -32600
	codeInternal = -32603
	codeDenied   = 403
)

// errorReply answers the request with this ID, which is nil if it is not known.
func errorReply(id []byte, code int, text string) []byte {
	if id == nil {
		id = []byte("null")
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"%s"}}`, id, code, rawjson.AppendEscaped(nil, text))
}

// refusal answers a request that was not forwarded. A tool's denial is a result,
// because clients show those to the model; an error may never reach it.
func (m *message) refusal(text string) []byte {
	switch {
	case m.fault != nil:
		return errorReply(m.id.Bytes(), codeInvalid, text)
	case m.call == nil, m.call.Resource, m.params.Get("task").Kind() == rawjson.Object: // the last expects a task's handle
		return errorReply(m.id.Bytes(), codeDenied, text)
	}
	resultType := ""
	if m.params.Get("_meta").Get("io.modelcontextprotocol/protocolVersion").Kind() == rawjson.String {
		resultType = `"resultType":"complete",`
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{%s"content":[{"type":"text","text":"%s"}],"isError":true}}`,
		m.id.Bytes(), resultType, rawjson.AppendEscaped(nil, text))
}
