// Package mock is a model provider for tests, the demo and benchmarks. It
// speaks the Anthropic, OpenAI, Gemini and Bedrock formats over TLS, answers as a
// script tells it to, and keeps every request.
package mock

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"
)

// Hosts are the names for which Routes sends traffic to the mock.
var Hosts = []string{
	"api.anthropic.com", "api.openai.com", "chatgpt.com",
	"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com",
}

// A Server is a running mock. It has a certificate for whatever name a client asks for.
type Server struct {
	Addr string // host:port on loopback
	CA   []byte // the root of its certificates, as PEM

	http *httptest.Server

	mu       sync.Mutex
	script   Script
	requests []*Request
	fixed    map[string]string
	check    func(*Request) error
}

// Start serves script on a free port until Close.
func Start(script Script) (*Server, error) {
	ca, err := newAuthority()
	if err != nil {
		return nil, err
	}
	s := &Server{CA: ca.pem, script: script, fixed: map[string]string{}}
	s.http = httptest.NewUnstartedServer(s)
	s.http.EnableHTTP2 = true
	s.http.TLS = &tls.Config{GetConfigForClient: ca.configure}
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.http.StartTLS()
	s.Addr = s.http.Listener.Addr().String()
	return s, nil
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Play replaces the script, and forgets the requests so far.
func (s *Server) Play(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.requests = script, nil
}

// Require has the mock answer 403 to a model request that fails check.
func (s *Server) Require(check func(*Request) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.check = check
}

func (s *Server) refusal(r *Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.check == nil || r.Format == "" {
		return nil
	}
	return s.check(r)
}

// Serve has the mock answer a path that is no model's with body.
func (s *Server) Serve(path, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fixed[path] = body
}

func (s *Server) other(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.fixed[path], "{}")
}

// Requests returns what the mock has received, on every path, oldest first.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Saw reports whether the body of any request held text.
func (s *Server) Saw(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r *Request) bool { return r.has(text) })
}

// Routes returns the value of config.json's "routes" that sends Hosts, and any
// more hosts, to the mock. caFile is where the caller has written s.CA.
func (s *Server) Routes(caFile string, more ...string) string {
	var routes []string
	for _, host := range slices.Concat(Hosts, more) {
		routes = append(routes, `{"host":`+quote(host)+`,"address":`+quote(s.Addr)+`,"ca":`+quote(caFile)+`}`)
	}
	return "[" + strings.Join(routes, ",") + "]"
}

func (s *Server) keep(r *Request) Script {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	return s.script
}

// ServeHTTP answers model requests from the script, and all others with {}.
func (s *Server) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	r := &Request{Host: hr.Host, Method: hr.Method, Path: hr.URL.RequestURI(), Header: hr.Header, Format: formatOf(hr.URL.Path)}
	if r.Format == Responses && strings.EqualFold(hr.Header.Get("Upgrade"), "websocket") {
		s.serveSocket(w, hr, *r)
		return
	}
	var err error
	if r.Body, err = readBody(hr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var body struct{ Stream bool }
	err = json.Unmarshal(r.Body, &body)
	r.Stream = body.Stream || strings.Contains(r.Path, ":streamGenerateContent") || strings.HasSuffix(r.Path, "-stream")
	script := s.keep(r)
	w.Header().Set("Content-Type", "application/json")
	switch refusal := s.refusal(r); {
	case refusal != nil:
		http.Error(w, `{"message":`+quote(refusal.Error())+"}", http.StatusForbidden)
	case strings.HasSuffix(r.Path, "/policy_limits"): // Claude Code retries an empty answer for five seconds
		w.WriteHeader(http.StatusNotFound)
	case r.Format == "":
		_, _ = io.WriteString(w, s.other(hr.URL.Path))
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		answer(w, r, script(r))
	}
}

func answer(w http.ResponseWriter, r *Request, turn Turn) {
	if turn.Serve != nil {
		turn.Serve(w)
		return
	}
	if strings.HasSuffix(r.Path, "-stream") {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	} else if r.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	for _, e := range render(r, turn) {
		_, _ = io.WriteString(w, r.frame(e))
		http.NewResponseController(w).Flush()
	}
}

func (s *Server) serveSocket(w http.ResponseWriter, hr *http.Request, template Request) {
	conn, err := websocket.Accept(w, hr, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for {
		r := template
		r.Stream, r.Socket = true, true
		if _, r.Body, err = conn.Read(hr.Context()); err != nil {
			return
		}
		var turn Turn
		if script := s.keep(&r); !r.has(`"generate":false`) { // a request that only warms the socket
			turn = script(&r)
		}
		for _, e := range render(&r, turn) {
			if conn.Write(hr.Context(), websocket.MessageText, []byte(e.data)) != nil {
				return
			}
		}
	}
}

func formatOf(path string) Format {
	switch {
	case strings.HasSuffix(path, "/messages"), strings.Contains(path, "/invoke"), strings.HasSuffix(path, "awPredict"):
		return Messages
	case strings.Contains(path, "/converse"):
		return Converse
	case strings.HasSuffix(path, "/interactions"):
		return Interactions
	case strings.HasSuffix(path, "/chat/completions"):
		return Chat
	case strings.HasSuffix(path, "/responses"):
		return Responses
	case strings.HasSuffix(strings.ToLower(path), "generatecontent"):
		return Gemini
	}
	return ""
}

func readBody(r *http.Request) ([]byte, error) {
	switch r.Header.Get("Content-Encoding") {
	case "gzip":
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(body)
	case "zstd":
		body, err := zstd.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return io.ReadAll(body)
	}
	return io.ReadAll(r.Body)
}
