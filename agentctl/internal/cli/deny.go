package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/broker/api"
	"agentctl/broker/client"
)

func newDenyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse a pending action",
		Example: "  agentctl deny q7k2m9x4a",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := withdraw(cmd, api.Deny, args[0])
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Denied %s.\n", args[0])
			}
			return err
		},
	}
}

func newRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "End a run, a task or an approval at once",
		Example: `  agentctl revoke r3d8f1c5e    # a run, from agentctl ps
  agentctl revoke q7k2m9x4a    # an approval, from agentctl pending --approved`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			revoked, err := withdraw(cmd, api.Revoke, args[0])
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Revoked %s %s.\n", revoked.What, args[0])
			}
			return err
		},
	}
}

// withdraw calls a method that only takes authority away, and so needs no passphrase.
func withdraw[R any](cmd *cobra.Command, method api.Method[api.Target, R], id string) (result R, err error) {
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	return method.Call(cmd.Context(), conn, api.Target{ID: id})
}
