package main

import (
	"bytes"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
)

const (
	// mockHost is the provider's name. It is never resolved: a route leads to it.
	mockHost = "api.mock.test"
	// headerScript steers the mock with a URL query: events is how many deltas to
	// stream. It borrows a real header, because some proxies drop unknown ones.
	headerScript = "Anthropic-Beta"
	// endMarker closes every request, so that the mock can tell one that was cut short.
	endMarker = "That is all for now."
)

// listen binds a loopback port, and prints the address for whoever started us.
func listen(port int) (net.Listener, error) {
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err == nil {
		fmt.Println(l.Addr())
	}
	return l, err
}

func mockCommand(fs *flag.FlagSet, args []string) error {
	dir := fs.String("dir", ".", "`directory` for ca.pem and ca.key, which are made if absent")
	port := fs.Int("port", 0, "loopback port")
	fs.Parse(args)
	config, err := serverTLS(*dir)
	if err != nil {
		return err
	}
	l, err := listen(*port)
	if err != nil {
		return err
	}
	config.NextProtos = []string{"http/1.1"}
	return http.Serve(tls.NewListener(l, config), http.HandlerFunc(serveMessages))
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func serveMessages(w http.ResponseWriter, r *http.Request) {
	buf := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(buf)
	buf.Reset()
	_, err := buf.ReadFrom(r.Body)
	if err != nil || !bytes.Contains(buf.Bytes()[max(0, buf.Len()-1024):], []byte(endMarker)) {
		http.Error(w, "the request was cut short", http.StatusBadRequest)
		return
	}
	script, _ := url.ParseQuery(r.Header.Get(headerScript))
	if n, _ := strconv.Atoi(script.Get("events")); n > 0 {
		stream(w, n)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	io.WriteString(w, `{"id":"msg_1","type":"message","role":"assistant","model":"mock","content":[{"type":"text","text":"The function looks correct."}],`+
		`"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`)
}

// stream writes an Anthropic-shaped event stream of n text deltas, flushing each.
func stream(w http.ResponseWriter, n int) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event, fields string) {
		io.WriteString(w, "event: "+event+"\ndata: {\"type\":\""+event+"\""+fields+"}\n\n")
		w.(http.Flusher).Flush()
	}
	send("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"mock","content":[]}`)
	send("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	for i := range n {
		send("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"line `+strconv.Itoa(i)+` looks right, "}`)
	}
	send("content_block_stop", `,"index":0`)
	send("message_delta", `,"delta":{"stop_reason":"end_turn"}`)
	send("message_stop", "")
}
