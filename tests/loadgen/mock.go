package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/coder/websocket"
)

const (
	// mockHost is the provider's name. It is never resolved: a route leads to it.
	mockHost = "api.mock.test"
	// filesHost is its name as a server of downloads, and baseHost as the base URL's.
	filesHost, baseHost = "files.mock.test", "api.anthropic.com"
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
	_ = fs.Parse(args)
	config, err := serverTLS(*dir)
	if err != nil {
		return err
	}
	l, err := listen(*port)
	if err != nil {
		return err
	}
	config.NextProtos = []string{"http/1.1"}
	mux := http.NewServeMux()
	for _, f := range formats {
		mux.HandleFunc("POST "+f.path, f.serve)
	}
	mux.HandleFunc("GET "+formats["responses"].path, formats["responses"].serveSocket)
	mux.HandleFunc("GET /download/{mb}", serveDownload)
	mux.HandleFunc("GET /small/{kind}", serveSmall)
	return http.Serve(tls.NewListener(l, config), mux)
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// whole reads a request, and reports whether its end arrived.
func whole(body io.Reader) bool {
	buf := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(buf)
	buf.Reset()
	_, err := buf.ReadFrom(body)
	return err == nil && bytes.Contains(buf.Bytes()[max(0, buf.Len()-1024):], []byte(endMarker))
}

func deltas(r *http.Request) int {
	script, _ := url.ParseQuery(r.Header.Get(headerScript))
	n, _ := strconv.Atoi(script.Get("events"))
	return n
}

func (f *format) serve(w http.ResponseWriter, r *http.Request) {
	switch n := deltas(r); {
	case !whole(r.Body):
		http.Error(w, "the request was cut short", http.StatusBadRequest)
	case n == 0:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, f.reply)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		f.stream(n, func(e event) {
			if e.name != "" {
				_, _ = io.WriteString(w, "event: "+e.name+"\n")
			}
			_, _ = io.WriteString(w, "data: "+e.data+"\n\n")
			w.(http.Flusher).Flush()
		})
	}
}

func (f *format) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // the client has gone
	conn.SetReadLimit(-1)
	for ctx := context.Background(); ; {
		if _, body, err := conn.Reader(ctx); err != nil || !whole(body) {
			return
		}
		f.stream(deltas(r), func(e event) { _ = conn.Write(ctx, websocket.MessageText, []byte(e.data)) })
	}
}

// stream sends a reply of n text deltas.
func (f *format) stream(n int, send func(event)) {
	for _, e := range f.first {
		send(e)
	}
	for i := range n {
		send(event{f.delta.name, fmt.Sprintf(f.delta.data, i)})
	}
	for _, e := range f.last {
		send(e)
	}
}

var megabyte = sync.OnceValue(func() []byte {
	b := make([]byte, 1e6)
	rand.Read(b)
	return b
})

// listing is what a registry says of a package with some forty versions.
var listing = sync.OnceValue(func() (text []byte) {
	for i := range 40 {
		text = fmt.Appendf(text, `,"1.%d.0":{"dependencies":{"ms":"^2.1.%[1]d"},"dist":{"integrity":"sha512-%s",`+
			`"tarball":"https://%s/app/-/app-1.%[1]d.0.tgz"}}`,
			i, base64.StdEncoding.EncodeToString(megabyte()[64*i:][:64]), filesHost)
	}
	return fmt.Appendf(nil, `{"name":"app","versions":{%s}}`, text[1:])
})

func serveSmall(w http.ResponseWriter, r *http.Request) {
	body, kind := megabyte()[:8<<10], "application/octet-stream"
	if r.PathValue("kind") == "listing" {
		body, kind = listing(), "application/json"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "public, max-age=300")
	w.Header().Set("Etag", fmt.Sprintf(`"%x"`, body[:16]))
	_, _ = w.Write(body)
}

func serveDownload(w http.ResponseWriter, r *http.Request) {
	mb, _ := strconv.Atoi(r.PathValue("mb"))
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(mb*len(megabyte())))
	for range mb {
		_, _ = w.Write(megabyte())
	}
}
