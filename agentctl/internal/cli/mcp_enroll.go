package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
)

const enrolmentTrust = `Enrolling trusts this harness to keep decisions from its model: agentctl cannot tell
your answer from one that the harness makes up. It can then approve a question once,
or deny it. It cannot read or change credentials, or execute another's request.`

func newMCPEnrollCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "enroll [CODE]",
		Aliases: []string{"enrol"},
		Short:   "Trust the harness that shows a code to put questions to you",
		Long: enrolmentTrust + `

The code comes from the enroll tool of agentctl mcp serve. An enrolment ends when its
time is up, with its connection, or by agentctl revoke ID. Without a code, this lists them.`,
		Example: `  agentctl mcp enroll K7QM-2XWA
  agentctl mcp enroll K7QM-2XWA --for 8h`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	period := cmd.Flags().Duration("for", time.Hour, "how long it lasts, a `DURATION` of up to 12h")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *period <= 0 {
			return api.Errorf(api.Usage, "--for needs a duration above zero")
		}
		conn, err := client.Operator(cmd.Context(), client.IfRunning)
		if err != nil {
			return err
		}
		defer conn.Close()
		if len(args) == 0 {
			return listEnrolments(cmd, conn, *asJSON)
		}
		confirmation := api.Confirmation{Code: args[0], Seconds: period.Seconds()}
		asking, err := api.GetEnrolment.Call(cmd.Context(), conn, confirmation)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "The code is shown by process %d, whose client calls itself \"%s\".\n%s\n",
			asking.PID, view.Text(asking.Harness), enrolmentTrust)
		if err := authenticate(cmd, conn); err != nil {
			return err
		}
		enrolled, err := api.Enrol.Call(cmd.Context(), conn, confirmation)
		if err != nil {
			return err
		}
		if *asJSON {
			return view.JSON(cmd.OutOrStdout(), enrolled)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Enrolled %s until %s. To end it sooner: agentctl revoke %[1]s\n", enrolled.ID,
			enrolled.Until.Local().Format(time.DateTime))
		return nil
	}
	return cmd
}

func listEnrolments(cmd *cobra.Command, conn *rpc.Conn, asJSON bool) error {
	list, err := api.ListEnrolments.Call(cmd.Context(), conn, api.None{})
	switch {
	case err != nil:
		return err
	case asJSON:
		return view.JSON(cmd.OutOrStdout(), list)
	case len(list) == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "No harness is enrolled.")
		return nil
	}
	var rows [][]string
	for _, e := range list {
		rows = append(rows, []string{e.ID, e.Harness, strconv.Itoa(e.PID), e.Until.Local().Format(time.DateTime)})
	}
	return view.Table(cmd.OutOrStdout(), []string{"ID", "HARNESS", "PID", "UNTIL"}, rows)
}
