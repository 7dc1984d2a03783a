// Package pins keeps the definitions that MCP servers' tools had when they were
// first seen, one file to a server.
package pins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/platform/durable"
)

const (
	// MaxServers is how many servers can have pins.
	MaxServers = 4096
	// MaxTools is how many tools of one server can be pinned.
	MaxTools = 2048
	// MaxName is the length of the longest tool name, in bytes.
	MaxName = 256

	version = 1
)

// A Server is what one file holds.
type Server struct {
	Version int `json:"version"`
	// Shown names the server for a person, with secrets masked.
	Shown string `json:"server"`
	// Alias is the name under which a harness first called it.
	Alias string          `json:"alias,omitzero"`
	Tools map[string]Tool `json:"tools"`
}

// A Tool is a definition as it was last listed, and the digest that it should have.
type Tool struct {
	api.MCPTool `json:",inline"`
	Pinned      string `json:"pinned"`
}

// Changed reports whether the definition is not the pinned one.
func (t Tool) Changed() bool { return t.Digest != t.Pinned }

// Note records a listed definition, and pins it if it is the tool's first.
func (s *Server) Note(listed api.MCPTool) (Tool, error) {
	tool, known := s.Tools[listed.Name]
	switch {
	case len(listed.Name) > MaxName || len(listed.Digest) > MaxName:
		return tool, fmt.Errorf("a tool's name is longer than the limit of %d bytes", MaxName)
	case !known && len(s.Tools) >= MaxTools:
		return tool, fmt.Errorf("the server has listed more than the limit of %d tools", MaxTools)
	case !known:
		tool.Pinned = listed.Digest
	}
	tool.MCPTool = listed
	s.Tools[listed.Name] = tool
	return tool, nil
}

// A File is the path of one server's pins.
type File string

// For returns the file of the server with this name, under the broker's state.
func For(state, server string) File {
	return File(filepath.Join(state, "mcp", authority.Digest(server)[:32]+".json"))
}

// updating orders the writers, which are all in one broker.
var updating sync.Mutex

// Read returns the pins, of which a server that was never seen has none.
func (f File) Read() (*Server, error) {
	s, _, err := f.read()
	return s, err
}

func (f File) read() (s *Server, data []byte, err error) {
	s = &Server{Version: version}
	if data, err = os.ReadFile(string(f)); err == nil {
		err = json.Unmarshal(data, s)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("cannot read %s: %w; remove it to pin the server's tools afresh", f, err)
	case s.Version != version:
		return nil, nil, fmt.Errorf("%s has version %d; upgrade agentctl", f, s.Version)
	case s.Tools == nil:
		s.Tools = map[string]Tool{}
	}
	return s, data, nil
}

// Update changes the pins, and has the change on disk before it returns.
func (f File) Update(change func(*Server) error) error {
	updating.Lock()
	defer updating.Unlock()
	s, before, err := f.read()
	if err == nil {
		err = change(s)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(s, json.Deterministic(true), jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true))
	if err != nil || string(data) == string(before) {
		return err
	}
	dir := filepath.Dir(string(f))
	if before == nil {
		if others, _ := os.ReadDir(dir); len(others) >= MaxServers {
			return fmt.Errorf("%s is at the limit of %d servers; remove the files of those that are no longer used", dir, MaxServers)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return durable.WriteFile(string(f), data, 0o600)
}
