package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

func newPendingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pending",
		Short: "Show what is waiting for approval",
		Example: `  agentctl pending
  agentctl pending --ended
  agentctl pending --approved`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	approved := cmd.Flags().Bool("approved", false, "list the approvals that can still be used instead")
	ended := cmd.Flags().Bool("ended", false, "list what runs left unanswered when they ended instead")
	cmd.MarkFlagsMutuallyExclusive("approved", "ended")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *approved {
			return listApprovals(cmd, *asJSON)
		}
		return listPending(cmd, *ended, *asJSON)
	}
	return cmd
}

func listPending(cmd *cobra.Command, ended, asJSON bool) error {
	var pending []api.Pending
	var left []string
	conn, err := client.Operator(cmd.Context(), client.IfRunning)
	if err == nil {
		defer conn.Close()
		left, err = api.ListLeftovers.Call(cmd.Context(), conn, api.None{})
	}
	switch {
	case err == nil && ended:
		pending, err = client.Questions(cmd.Context(), conn, left)
	case err == nil:
		pending, err = client.Pending(cmd.Context(), conn)
	}
	if len(left) > 0 && !ended && !asJSON {
		defer fmt.Fprintf(cmd.ErrOrStderr(), "Runs that have ended left %s. See: agentctl pending --ended\n",
			view.Count(len(left), "question"))
	}
	switch {
	case err != nil && !errors.Is(err, client.ErrStopped):
		return err
	case asJSON:
		return view.JSON(cmd.OutOrStdout(), pending)
	case len(pending) == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing is waiting for approval.")
		return nil
	}
	for _, question := range pending {
		fmt.Fprintln(cmd.OutOrStdout(), view.Question(question))
	}
	extent := "[--for DURATION | --always]"
	if ended {
		extent = "--always"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Answer with: agentctl approve ID %s, or agentctl deny ID\n", extent)
	return nil
}

func listApprovals(cmd *cobra.Command, asJSON bool) error {
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
	if err != nil {
		return err
	}
	defer conn.Close()
	given, err := api.ListApprovals.Call(cmd.Context(), conn, api.None{})
	if err != nil {
		return err
	}
	if asJSON {
		return view.JSON(cmd.OutOrStdout(), given)
	}
	rows := make([][]string, len(given))
	for i, approval := range given {
		rows[i] = []string{approval.ID, view.Extent(approval), approval.What}
	}
	return view.Table(cmd.OutOrStdout(), []string{"ID", "HOLDS", "WHAT"}, rows)
}
