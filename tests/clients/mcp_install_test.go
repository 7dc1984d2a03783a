//go:build clients && linux

package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// mcpPinned lists the official MCP packages under test, with their versions.
var mcpPinned = [][2]string{
	{"sdk", "1.32.3"}, {"server-filesystem", "2026.8.31"}, {"server-everything", "2026.8.31"}, {"conformance", "0.1.16"},
}

// They are downloaded beside the harnesses, while there is still a network.
func init() {
	if os.Getenv(realHomeVariable) != "" {
		return
	}
	if err := installMCP(); err != nil {
		fmt.Fprintln(os.Stderr, "clients:", err)
		os.Exit(1)
	}
}

func installMCP() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	prefix := filepath.Join(cache, "agentctl-clients", "mcp")
	for _, p := range mcpPinned {
		name := "@modelcontextprotocol/" + p[0]
		manifest, _ := os.ReadFile(filepath.Join(prefix, "node_modules", name, "package.json"))
		if strings.Contains(string(manifest), `"version": "`+p[1]+`"`) {
			continue
		}
		if output, err := exec.Command("npm", "install", "--ignore-scripts", "--save-exact", "--prefix", prefix, name+"@"+p[1]).CombinedOutput(); err != nil {
			return fmt.Errorf("installing %s: %w\n%s", name, err, output)
		}
	}
	return nil
}

// mcpModules is where the packages are, inside the namespaces.
func mcpModules() string { return filepath.Join(os.Getenv("HOME"), "harnesses", "mcp", "node_modules") }

func mcpProgram(name string) string {
	return filepath.Join(mcpModules(), "@modelcontextprotocol", name, "dist", "index.js")
}
