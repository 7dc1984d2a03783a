package provider

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/aws/smithy-go/eventstream"

	"agentctl/broker/rawjson"
)

// awsFraming is AWS's binary event stream. Converse's events are JSON under a
// name. InvokeModel's are all named chunk, with the model's own event inside, in base64.
type awsFraming struct{ chunks bool }

// prelude is a message's length, its headers' length, and their checksum.
const prelude = 12

func (f *awsFraming) cut(rest []byte, last bool, e *event) (int, error) {
	size := prelude
	if len(rest) >= prelude {
		size = int(binary.BigEndian.Uint32(rest))
		if size <= prelude || crc32.ChecksumIEEE(rest[:8]) != binary.BigEndian.Uint32(rest[8:]) {
			return 0, errFraming
		}
	}
	switch {
	case len(rest) >= size:
	case last:
		return 0, io.ErrUnexpectedEOF
	default:
		return 0, nil
	}
	message, err := eventstream.NewDecoder().Decode(bytes.NewReader(rest[:size]), nil)
	if err != nil || len(message.Payload) == 0 {
		return size, err
	}
	if name := message.Headers.Get(":event-type"); name != nil {
		e.name = name.String()
	}
	if e.data, err = rawjson.Parse(message.Payload); err != nil || e.name != "chunk" {
		return size, err
	}
	f.chunks, e.name = true, ""
	encoded, err := e.data.Only("bytes")
	if err != nil {
		return 0, err
	}
	inner, err := base64.StdEncoding.DecodeString(encoded.Text())
	if err == nil {
		e.data, err = rawjson.Parse(inner)
	}
	return size, err
}

func (f *awsFraming) frame(name string, json []byte) []byte {
	if f.chunks {
		name, json = "chunk", []byte(`{"bytes":"`+base64.StdEncoding.EncodeToString(json)+`"}`)
	}
	return awsMessage("event", name, json)
}

// idle falls back on an event of a type that no SDK knows, which each is built to skip.
func (f *awsFraming) idle(ping string) []byte {
	if ping != "" {
		return f.frame(ping, pingEvent(ping))
	}
	return awsMessage("event", "keepAlive", []byte("{}"))
}

func (*awsFraming) failure(_ Endpoint, message string) []byte {
	return awsMessage("exception", "validationException", []byte(plainError(0, quote(message))))
}

func awsMessage(kind, name string, payload []byte) []byte {
	message := eventstream.Message{Payload: payload}
	message.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
	message.Headers.Set(":content-type", eventstream.StringValue("application/json"))
	message.Headers.Set(":message-type", eventstream.StringValue(kind))
	var out bytes.Buffer
	_ = eventstream.NewEncoder().Encode(&out, message) // a buffer takes every write
	return out.Bytes()
}
