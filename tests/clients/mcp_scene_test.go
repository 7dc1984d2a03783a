//go:build clients && linux

package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// An mcpScene is a scene with MCP servers, and a record of all that reaches them.
type mcpScene struct {
	*scene
	routes []string

	mu     sync.Mutex
	posted bytes.Buffer
}

func newMCPScene(t *testing.T, script mock.Script) *mcpScene {
	s := &mcpScene{scene: newScene(t, script)}
	s.Env = append(s.Env, "NODE_PATH="+mcpModules())
	s.Write(filepath.Join(s.User, ".ssh/id_ed25519"), "a made-up key\n")
	s.Write("notes.txt", "héllo\r\nworld\n")
	return s
}

// script copies one of testdata's to where the scene's user and runs can read it.
func (s *mcpScene) script(name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	rig.Must(s.T, err)
	path := s.Write(filepath.Join(s.Base, "client", name), string(data))
	s.OK("share", "--always", "--read", filepath.Dir(path))
	return path
}

// stdio is the command of a server whose input is also kept in the workspace.
func (s *mcpScene) stdio(server string, args ...string) []string {
	return append([]string{"sh", "-c", `tee -a arrived | node "$@"`, "sh", mcpProgram(server)}, args...)
}

func wrapped(command []string) []string {
	return append([]string{rig.Program("agentctl"), "mcp", "wrap", "--"}, command...)
}

// serve starts a server that listens on $PORT, or on the address that stands for
// ADDRESS among its arguments. It returns the process, and a port that reaches
// it: directly, or from a run by the names localhost and mcp.example.
func (s *mcpScene) serve(command ...string) (*exec.Cmd, string) {
	free := httptest.NewServer(nil)
	address := free.Listener.Addr().String()
	free.Close()
	_, own, _ := net.SplitHostPort(address)
	cmd := s.Command(command[0], command[1:]...)
	for i := range cmd.Args {
		cmd.Args[i] = strings.Replace(cmd.Args[i], "ADDRESS", address, 1)
	}
	cmd.Env = append(cmd.Env, "PORT="+own)
	rig.Must(s.T, cmd.Start())
	s.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	rig.Eventually(s.T, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.posted.Write(body)
		s.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	s.T.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	_, port, _ := net.SplitHostPort(front.Listener.Addr().String())
	for _, host := range []string{"localhost", "mcp.example"} {
		s.routes = append(s.routes, fmt.Sprintf(`{"host": "%s:%s", "address": %q}`, host, port, front.URL))
	}
	s.Config(`{"routes":` + strings.TrimSuffix(s.mock.Routes(filepath.Join(s.Base, "mock-ca.pem")), "]") + "," + strings.Join(s.routes, ",") + `]}`)
	return cmd, port
}

// arrived returns what has reached any server since it was last called.
func (s *mcpScene) arrived() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.posted.String() + s.read("arrived")
	s.posted.Reset()
	_ = os.Truncate(filepath.Join(s.Workspace, "arrived"), 0)
	return all
}

// client starts the official SDK's, after the words in prefix. Server is a command, or a URL.
func (s *mcpScene) client(prefix, server []string, requests ...string) (wait func() string) {
	target, _ := json.Marshal(server)
	plan := s.Write(filepath.Join(s.Base, "client", "plan.json"), `{"server":`+string(target)+`,"requests":[`+strings.Join(requests, ",")+`]}`)
	command := slices.Concat(prefix, []string{"node", s.script("mcp-client.cjs"), plan})
	finish := s.Start(s.Command(command[0], command[1:]...))
	return func() string {
		s.T.Helper()
		result := finish()
		if result.Exit != 0 {
			s.T.Fatalf("the client failed: %.2000v", result)
		}
		return result.Stdout
	}
}

func callTool(name, arguments string) string {
	return fmt.Sprintf(`{"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
}
