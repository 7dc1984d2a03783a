package cli

import (
	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/trail"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/platform/paths"
)

func init() { register("", newAuditCommand) }

func newAuditCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "audit",
		Short: "Read, export and verify the signed record of what agents did",
		Example: `  agentctl audit log --decision deny --since 24h
  agentctl audit verify
  agentctl audit report review.html`,
	}
}

// openStore finds this user's chain. Only a system broker's needs the broker.
func openStore(cmd *cobra.Command) (audit.Store, error) {
	if paths.RunSocket() != "" {
		return nil, client.ErrInsideRun
	}
	dirs, err := paths.Find()
	if err != nil || !dirs.System {
		return audit.Dir{Dirs: dirs}, err
	}
	conn, err := client.Operator(cmd.Context(), client.IfRunning)
	if err != nil {
		return nil, err
	}
	return trail.Remote(cmd.Context(), conn), nil
}

// openChain returns the export in file, or this user's chain as it is now if
// file is empty.
func openChain(cmd *cobra.Command, file string) (*audit.Chain, error) {
	if file != "" {
		chain, err := audit.OpenExport(file)
		if err != nil {
			return nil, api.Errorf(api.Usage, "%w", err).WithHint("give a file from: agentctl audit export FILE")
		}
		return chain, nil
	}
	store, err := openStore(cmd)
	if err != nil {
		return nil, err
	}
	return audit.Open(store)
}
