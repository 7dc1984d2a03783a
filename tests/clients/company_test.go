//go:build clients && linux

package clients

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"agentctl/tests/support/rig"
)

// A company is a user behind a parent proxy with a root of its own. Every host
// under example.com is one local server, and no route names any of them.
type company struct {
	*scene
	web *http.ServeMux
	// root is the file of the company's certificate, and ssh where port 22 leads.
	root, ssh string

	mu      sync.Mutex
	reached []string
}

func newCompany(t *testing.T, tools ...string) *company {
	needs(t, tools...)
	c := &company{scene: newScene(t, nil), web: http.NewServeMux()}
	server := httptest.NewUnstartedServer(c.web)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	c.root = c.Write(filepath.Join(c.Base, "company.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	password := rand.Text()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, given, _ := r.BasicAuth(); given != password || r.Method != http.MethodConnect {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		c.mu.Lock()
		c.reached = append(c.reached, r.Host)
		to := map[bool]string{true: c.ssh, false: server.Listener.Addr().String()}[strings.HasSuffix(r.Host, ":22")]
		c.mu.Unlock()
		relayConnect(w, to)
	}))
	t.Cleanup(proxy.Close)
	c.Env = append(c.Env, "HTTPS_PROXY=http://staff:"+password+"@"+proxy.Listener.Addr().String(), "SSL_CERT_FILE="+c.root)
	c.Write(filepath.Join(c.User, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")
	return c
}

func needs(t *testing.T, tools ...string) {
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
}

func relayConnect(w http.ResponseWriter, to string) {
	far, err := net.Dial("tcp", to)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(near, far); near.Close() }()
	_, _ = io.Copy(far, near)
}

func (c *company) wasReached(host string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.reached, func(at string) bool { return strings.HasPrefix(at, host+":") })
}

// serve answers a pattern with fixed content.
func (c *company) serve(pattern, kind, content string) {
	c.web.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		_, _ = io.WriteString(w, content)
	})
}

// serveSSH runs each command that the holder of a key asks for, as the user, and
// returns the host's line for known_hosts.
func (c *company) serveSSH(authorized ssh.PublicKey) string {
	_, private, err := ed25519.GenerateKey(nil)
	rig.Must(c.T, err)
	hostKey, err := ssh.NewSignerFromKey(private)
	rig.Must(c.T, err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !slices.Equal(key.Marshal(), authorized.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(c.T, err)
	c.T.Cleanup(func() { listener.Close() })
	c.ssh = listener.Addr().String()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				go c.serveSessions(channels)
			}
		}
	}()
	return "git.example.com " + string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))
}

func (c *company) serveSessions(channels <-chan ssh.NewChannel) {
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			var line struct{ Command string }
			isExec := request.Type == "exec" && ssh.Unmarshal(request.Payload, &line) == nil
			if _ = request.Reply(isExec, nil); isExec {
				cmd := c.Command("sh", "-c", line.Command)
				input, _ := cmd.StdinPipe()
				go func() { _, _ = io.Copy(input, channel); input.Close() }()
				cmd.Stdout = channel
				_ = cmd.Run()
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
				channel.Close()
			}
		}
	}
}

// confined runs a script in a run. It stops at its first failure.
func (s *scene) confined(script string, flags ...string) rig.Result {
	return s.Start(s.Command("agentctl", slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})...))()
}

// unconfined returns the output of a script that runs without agentctl.
func (s *scene) unconfined(script string) string {
	s.T.Helper()
	return s.wantSuccess(s.Start(s.Command("sh", "-ec", script))())
}

func (s *scene) wantSuccess(result rig.Result, texts ...string) string {
	s.T.Helper()
	if result.Exit != 0 || !mentions(result, texts) {
		s.T.Fatalf("should have succeeded with %q: %+v", texts, result)
	}
	return result.Stdout
}

func (s *scene) wantFailure(result rig.Result, texts ...string) {
	s.T.Helper()
	if result.Exit == 0 || !mentions(result, texts) {
		s.T.Errorf("should have failed with %q: %+v", texts, result)
	}
}

func mentions(result rig.Result, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(fmt.Sprint(result.Stdout, result.Stderr), text) })
}
