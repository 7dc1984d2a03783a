package cli

import (
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"agentctl/broker/api"
	"agentctl/platform/dirs"
)

func newMCPCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Govern MCP servers, and answer questions in a trusted harness",
		Example: `  agentctl mcp wrap -- npx -y @modelcontextprotocol/server-filesystem .
  claude mcp add agentctl -- agentctl mcp serve`,
	}
}

func newMCPServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Be an MCP server with tools to request a credential task and to see what is pending",
		Long: `Serve speaks MCP on standard input and output. A harness that supports MCP Apps or
elicitation can also show you questions, once you have trusted it with agentctl mcp enroll.`,
		Example: `  claude mcp add agentctl -- agentctl mcp serve`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			// A program of its own, because the MCP SDK would slow the start of every command.
			program, err := dirs.Program("agent-mcp")
			if err == nil {
				err = syscall.Exec(program, []string{program}, os.Environ())
			}
			return api.Errorf(api.Failed, "cannot run agent-mcp: %w", err).WithHint("install it beside agentctl: make install")
		},
	}
}
