package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a pending action go ahead",
		Long: `Approve lets the exact action go ahead once, in the run that asked.
--for and --always cover the part that was asked about, whatever surrounds it.
After its run has ended, a question can still be approved with --always.`,
		Example: `  agentctl approve q7k2m9x4a
  agentctl approve q7k2m9x4a --for 30m`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	period := cmd.Flags().Duration("for", 0, "keep approving it in this run for `DURATION`, such as 30m")
	always := cmd.Flags().Bool("always", false, "keep approving it, in later runs too")
	cmd.MarkFlagsMutuallyExclusive("for", "always")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("for") && *period <= 0 {
			return api.Errorf(api.Usage, "--for needs a duration above zero")
		}
		conn, err := client.Operator(cmd.Context(), client.IfRunning)
		if err != nil {
			return err
		}
		defer conn.Close()
		question, err := api.GetPending.Call(cmd.Context(), conn, api.Target{ID: args[0]})
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), view.Question(question))
		if err := authenticate(cmd, conn); err != nil {
			return err
		}
		given, err := api.Approve.Call(cmd.Context(), conn, api.Answer{
			ID: question.ID, Seconds: period.Seconds(), Always: *always, Digest: question.Digest,
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return view.JSON(cmd.OutOrStdout(), given)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Approved %s %s.\n", given.ID, view.Extent(given))
		if !question.Held && !question.Ended {
			fmt.Fprintln(cmd.ErrOrStderr(), "It was refused when it was asked: tell the agent to try again.")
		}
		return nil
	}
	return cmd
}
