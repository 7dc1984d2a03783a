package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

func newAuditPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune --before TIME",
		Short: "Drop the chain's oldest files, behind a signed record that says so",
		Long: `Prune drops each of the oldest files whose records are all from before TIME. A file holds at most
a day. What is left still verifies. To keep what is dropped, export it first.`,
		Example: `  agentctl audit export archive.jsonl --until 90d
  agentctl audit prune --before 90d`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	var before time.Time
	cmd.Flags().Func("before", "drop what is older than `TIME`: 90d, 2027-01-31 or '2027-01-31 14:00'", moment(&before))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch _, another, err := chainDirs(cmd); {
		case err != nil:
			return err
		case another:
			return api.Errorf(api.Usage, "only a chain's own broker can prune it").WithHint("run the command as that user")
		case before.IsZero():
			return api.Errorf(api.Usage, "there is no time to prune up to").WithHint("give one, such as: --before 90d")
		}
		conn, err := operator(cmd, client.StartBroker)
		if err != nil {
			return err
		}
		defer conn.Close()
		pruned, err := api.AuditPrune.Call(cmd.Context(), conn, api.Period{Until: before})
		switch {
		case err != nil:
		case *asJSON:
			err = view.JSON(cmd.OutOrStdout(), pruned)
		case pruned.Files == 0:
			fmt.Fprintln(cmd.OutOrStdout(), "Nothing was dropped: the oldest file still holds a record that is needed.")
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "Dropped %s, of %d KiB.\n", view.Count(pruned.Files, "file"), pruned.Bytes>>10)
		}
		return err
	}
	return cmd
}
