package cli

import (
	"os"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/trail"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Read, export and verify the signed record of what agents did",
		Example: `  agentctl audit log --decision deny --since 24h
  agentctl audit verify
  agentctl audit report review.html`,
	}
	cmd.PersistentFlags().String(chainUserFlag, "", "as root, read the chain of the enrolled user `NAME`")
	return cmd
}

const chainUserFlag = "user"

// chainDirs are those of the broker whose chain the command is about. It is
// another's if --user names them.
func chainDirs(cmd *cobra.Command) (layout dirs.Layout, another bool, err error) {
	if dirs.RunSocket() != "" {
		return layout, false, client.ErrInsideRun
	}
	flag := cmd.Flag(chainUserFlag)
	if flag == nil || !flag.Changed {
		layout, err = dirs.Find()
		return layout, false, err
	}
	name := flag.Value.String()
	if layout, err = dirs.OfEnrolled(name); err != nil {
		return layout, true, api.Errorf(api.Usage, "%w", err).WithHint("see who is with: agentctl-enroll --list")
	}
	if os.Geteuid() != 0 {
		return layout, true, api.Errorf(api.Denied, "only root can read the chain of %s from its files", name).
			WithHint("for your own chain, leave out --user")
	}
	return layout, true, nil
}

// openStore finds the chain. Only one's own system broker's needs the broker.
func openStore(cmd *cobra.Command) (audit.Store, error) {
	layout, another, err := chainDirs(cmd)
	if err != nil || another || !layout.System {
		return audit.Dir{Layout: layout}, err
	}
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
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
