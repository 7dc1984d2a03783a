package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

func newPsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List the live runs",
		Example: "  agentctl ps",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var runs []api.RunStatus
		conn, err := client.Operator(cmd.Context(), client.IfRunning)
		if err == nil {
			defer conn.Close()
			runs, err = api.ListRuns.Call(cmd.Context(), conn, api.None{})
		}
		switch {
		case err != nil && !errors.Is(err, client.ErrStopped):
			return err
		case *asJSON:
			return view.JSON(cmd.OutOrStdout(), runs)
		case len(runs) == 0:
			fmt.Fprintln(cmd.ErrOrStderr(), "No runs.")
			return nil
		}
		rows := make([][]string, len(runs))
		for i, run := range runs {
			rows[i] = []string{
				run.ID, cmp.Or(run.Parent, "-"), cmp.Or(run.Machine, strconv.Itoa(run.PID)),
				view.Protection(run.Profile, run.Confined),
				time.Since(run.Started).Round(time.Second).String(), strconv.FormatInt(run.Summary.Usage.Total(), 10),
				view.Clip(run.Command, 60),
			}
		}
		return view.Table(cmd.OutOrStdout(), []string{
			"ID", "PARENT", "PID OR MACHINE", "PROTECTION", "AGE", "TOKENS", "COMMAND",
		}, rows)
	}
	return cmd
}
