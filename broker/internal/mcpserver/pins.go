package mcpserver

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"sync"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/store"
)

const (
	// maxPinFiles is how many servers can have pins.
	maxPinFiles = 4096
	// maxTools is how many tools of one server can be pinned.
	maxTools = 2048
	// maxName is the length of the longest tool name, in bytes.
	maxName = 256
)

// pins is what one file holds: the definitions that a server's tools had when first seen.
type pins struct {
	// Shown names the server for a person, with secrets masked.
	Shown string `json:"server"`
	// Alias is the name under which a harness first called it.
	Alias string         `json:"alias,omitzero"`
	Tools map[string]pin `json:"tools"`
}

// A pin is a definition as it was last listed, and the digest that it should have.
type pin struct {
	api.MCPTool
	Pinned string `json:"pinned"`
}

// Changed reports whether the definition is not the pinned one.
func (t pin) Changed() bool { return t.Digest != t.Pinned }

// Note records a listed definition, and pins it if it is the tool's first.
func (s *pins) Note(listed api.MCPTool) (pin, error) {
	tool, known := s.Tools[listed.Name]
	switch {
	case len(listed.Name) > maxName || len(listed.Digest) > maxName:
		return tool, fmt.Errorf("a tool's name is longer than the limit of %d bytes", maxName)
	case !known && len(s.Tools) >= maxTools:
		return tool, fmt.Errorf("the server has listed more than the limit of %d tools", maxTools)
	case !known:
		tool.Pinned = listed.Digest
	}
	tool.MCPTool = listed
	s.Tools[listed.Name] = tool
	return tool, nil
}

// A pinFile holds one server's pins.
type pinFile struct{ file store.File[pins] }

// pinFileOf returns the file of the server with this name, under the broker's state.
func pinFileOf(state, server string) pinFile {
	path := filepath.Join(state, "mcp", authority.Digest(server)[:32]+".json")
	return pinFile{store.File[pins]{Path: path, Version: 1, Remedy: "remove it to pin the server's tools afresh"}}
}

// updating orders the writers, which are all in one broker.
var updating sync.Mutex

// Read returns the pins, of which a server that was never seen has none.
func (f pinFile) Read() (*pins, error) {
	s, err := f.file.Read()
	if s.Tools == nil {
		s.Tools = map[string]pin{}
	}
	return &s, err
}

// Update changes the pins, and has the change on disk before it returns.
func (f pinFile) Update(change func(*pins) error) error {
	updating.Lock()
	defer updating.Unlock()
	before, err := f.Read()
	if err != nil {
		return err
	}
	after := pins{before.Shown, before.Alias, maps.Clone(before.Tools)}
	if err := change(&after); err != nil || reflect.DeepEqual(&after, before) {
		return err
	}
	if _, err := os.Stat(f.file.Path); err != nil {
		dir := filepath.Dir(f.file.Path)
		if others, _ := os.ReadDir(dir); len(others) >= maxPinFiles {
			return fmt.Errorf("%s is at the limit of %d servers; remove the files of unused ones", dir, maxPinFiles)
		}
	}
	return f.file.Write(after)
}
