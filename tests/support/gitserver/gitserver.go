// Package gitserver serves one bare repository with git's own programs, over HTTPS
// and SSH, and gives a test's workspace a remote for each.
package gitserver

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"agentctl/tests/support/rig"
)

// URL is the repository's over HTTPS. A route leads there.
const URL = "https://example.com/team/app.git"

// A Server is running until its test ends.
type Server struct {
	// SSH is the repository's other URL, and SSHAddress where that server listens.
	SSH, SSHAddress string
	// Key is the file of the one key that SSH accepts. It is in the user's ~/.ssh.
	Key string
	// Route is the entry for config.json that leads to URL.
	Route string
	// Logins counts the times that the key was used.
	Logins atomic.Int32

	h          *rig.Home
	repository string
}

// Start makes the workspace a clone with one commit on main, and the remotes origin (HTTPS) and secure (SSH).
func Start(h *rig.Home) *Server {
	git, err := exec.LookPath("git")
	if _, noSSH := exec.LookPath("ssh"); err != nil || noSSH != nil {
		rig.Lacks(h.T, "git and ssh", "they are not on PATH")
	}
	root := h.T.TempDir()
	s := &Server{h: h, repository: filepath.Join(root, "team/app.git")}
	s.git("init", "-q", "--bare", "-b", "main", s.repository)
	s.git("-C", s.repository, "config", "http.receivepack", "true")

	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body) // CGI knows nothing of chunks
		if err == nil {
			r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
			backend.ServeHTTP(w, r)
		}
	}))
	h.T.Cleanup(web.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	ca := h.Write(filepath.Join(h.Base, "git-ca.pem"), string(certificate))
	s.Route = fmt.Sprintf(`{"host": "example.com", "address": %q, "ca": %q}`, web.Listener.Addr(), ca)
	h.Config(`{"routes": [` + s.Route + `]}`)

	settings := s.serveSSH()
	script := `git init -q -b main . && git config user.name Test && git config user.email test@example.com
		git config core.sshCommand "ssh -F $1" && git remote add origin "$2" && git remote add secure "$3"
		git commit -q --allow-empty -m first && git push -q secure main && git commit -q --allow-empty -m second`
	if result := h.Start(h.Command("sh", "-ec", script, "sh", settings, URL, s.SSH))(); result.Exit != 0 {
		h.T.Fatalf("wanted a workspace with two remotes; got %+v", result)
	}
	s.Logins.Store(0)
	return s
}

func (s *Server) git(args ...string) string {
	cmd := exec.Command("git", args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.h.T.Fatalf("git %q: %v: %s", args, err, out)
	}
	return string(out)
}

// Refs lists each ref with the subject that it points at, as in "heads/main first".
func (s *Server) Refs() string {
	list := s.git("-C", s.repository, "for-each-ref", "--format=%(refname:lstrip=1) %(subject)")
	return strings.ReplaceAll(strings.TrimSpace(list), "\n", ", ")
}

// serveSSH returns the file of settings with which ssh gets in.
func (s *Server) serveSSH() string {
	h := s.h
	_, private, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(private) // the server's key and the user's
	rig.Must(h.T, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	rig.Must(h.T, err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), signer.PublicKey().Marshal()) {
			return nil, os.ErrPermission
		}
		return new(ssh.Permissions), nil
	}}
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(h.T, err)
	h.T.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serveLogin(conn, config)
		}
	}()
	s.SSHAddress = listener.Addr().String()
	s.SSH = "ssh://git@" + s.SSHAddress + s.repository
	dir := filepath.Join(filepath.Dir(h.Workspace), ".ssh")
	s.Key = h.Write(dir+"/id_ed25519", string(pem.EncodeToMemory(block)))
	rig.Must(h.T, os.Chmod(s.Key, 0o600))
	known := h.Write(dir+"/known_hosts", "* "+string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	return h.Write(dir+"/config", fmt.Sprintf("IdentityFile %s\nUserKnownHostsFile %s\nBatchMode yes\n", s.Key, known))
}

func (s *Server) serveLogin(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	s.Logins.Add(1)
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if channel, requests, err := offer.Accept(); err == nil {
			go serveSession(channel, requests)
		}
	}
}

func serveSession(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	env := []string{"PATH=" + os.Getenv("PATH")}
	for request := range requests {
		var variable struct{ Name, Value string }
		var command struct{ Line string }
		_ = request.Reply(true, nil)
		if request.Type == "env" && ssh.Unmarshal(request.Payload, &variable) == nil {
			env = append(env, variable.Name+"="+variable.Value)
		}
		if request.Type != "exec" || ssh.Unmarshal(request.Payload, &command) != nil {
			continue
		}
		cmd := exec.Command("git-shell", "-c", command.Line)
		cmd.Env, cmd.Stdout, cmd.Stderr = env, channel, channel.Stderr()
		in, _ := cmd.StdinPipe()
		go func() { _, _ = io.Copy(in, channel); in.Close() }()
		_ = cmd.Run()
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{
			uint32(cmd.ProcessState.ExitCode()),
		}))
		return
	}
}
