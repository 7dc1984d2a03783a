// Package tokenhost is an HTTPS service for tests of credentials. It notes what
// each request brought, and is careless with it in the ways that real ones are.
package tokenhost

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"agentctl/tests/support/rig"
)

// The names that the service answers to.
const (
	Bound = "api.example.com"
	Other = "other.example.com"
)

// Passphrase is the operator's, in homes that Store has been used on.
const Passphrase = "a phrase for tests"

// A Server answers "ok", except on these paths and those that a test adds:
//
//	/v1/echo      repeats the credential in a header, a gzipped body and a trailer
//	/v1/redirect  redirects to Other
//	/v1/hang      sends a line and then waits for the client to go
type Server struct {
	*http.ServeMux
	// Value is the secret that it expects.
	Value string
	// Routes are the entries for config.json, without the brackets.
	Routes string
	// Hanging and Gone are sent to as each request for /v1/hang begins and ends.
	Hanging, Gone chan struct{}

	home *rig.Home
	mu   sync.Mutex
	got  []string
}

// Start starts a Server, and routes both names to it in the home's config.json.
func Start(h *rig.Home) *Server {
	s := &Server{ServeMux: http.NewServeMux(), Value: "value-" + rand.Text(), Hanging: make(chan struct{}, 16), Gone: make(chan struct{}, 16), home: h}
	s.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.Handle("/v1/redirect", http.RedirectHandler("https://"+Other+"/v1/landed", http.StatusFound))
	s.HandleFunc("/v1/echo", echo)
	s.HandleFunc("/v1/hang", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "waiting")
		_ = http.NewResponseController(w).Flush()
		s.Hanging <- struct{}{}
		<-r.Context().Done()
		s.Gone <- struct{}{}
	})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if strings.Contains(fmt.Sprint(r.URL, r.Header, password), s.Value) {
			s.mu.Lock()
			s.got = append(s.got, r.Method+" "+r.Host+r.URL.Path)
			s.mu.Unlock()
		}
		s.ServeHTTP(w, r)
	}))
	h.T.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	ca := h.Write(filepath.Join(h.Base, "token-ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.Routes = fmt.Sprintf(`{"host": %q, "address": %[3]q, "ca": %[4]q}, {"host": %[2]q, "address": %[3]q, "ca": %[4]q}`, Bound, Other, server.Listener.Addr(), ca)
	h.Config(`{"routes": [` + s.Routes + `]}`)
	return s
}

func echo(w http.ResponseWriter, r *http.Request) {
	credential := r.Header.Get("Authorization")
	w.Header().Set("X-Seen", credential)
	w.Header().Set("Content-Encoding", "gzip")
	w.Header().Set("Trailer", "X-Seen-Again")
	z := gzip.NewWriter(w)
	for _, b := range []byte("you sent " + credential + "\n") {
		_, _ = z.Write([]byte{b})
		_ = z.Flush()
		_ = http.NewResponseController(w).Flush()
	}
	z.Close()
	w.Header().Set("X-Seen-Again", credential)
}

// Got returns "METHOD host/path" for each request that has brought Value since
// the last call.
func (s *Server) Got() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	got := s.got
	s.got = nil
	return got
}

// Operate runs an agentctl command with the passphrase, and then input, on its
// standard input. It must succeed.
func Operate(h *rig.Home, input string, args ...string) string {
	h.T.Helper()
	result := h.Feed(Passphrase+"\n"+input, append([]string{"--passphrase-fd", "0"}, args...)...)
	if result.Exit != 0 {
		h.T.Fatalf("agentctl %q: %+v", args, result)
	}
	return result.Stdout
}

// Store puts Value in the vault as TOKEN, bound to Bound.
func (s *Server) Store(flags ...string) {
	s.home.T.Helper()
	Operate(s.home, s.Value+"\n", append([]string{"secret", "set", "TOKEN", "--host", Bound}, flags...)...)
}

// WantNowhere fails the test if Value is in any of texts, or in any file of the
// home: its state, chain, log and workspace.
func (s *Server) WantNowhere(texts ...string) {
	t := s.home.T
	t.Helper()
	if text := strings.Join(texts, "\n"); strings.Contains(text, s.Value) {
		t.Errorf("the value is in:\n%s", text)
	}
	_ = filepath.WalkDir(s.home.Base, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(s.Value)) {
				t.Errorf("the value is in %s", path)
			}
		}
		return nil
	})
}
