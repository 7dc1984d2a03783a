package cli

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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
		if err := explainEnrolment(cmd, asking); err != nil {
			return err
		}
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

// explainEnrolment says what is being trusted. Of a harness inside a run it also asks.
func explainEnrolment(cmd *cobra.Command, e api.HarnessEnrolment) error {
	out := cmd.ErrOrStderr()
	fmt.Fprintf(out, "The code is shown by process %d, whose client calls itself \"%s\".\n%s\n", e.PID,
		view.Text(e.Harness), enrolmentTrust)
	if e.Run == "" {
		return nil
	}
	fmt.Fprintf(out, "\nIt is inside run %s, and can answer only that run's questions. The agent in that run\n"+
		"could have made this code itself, or could tamper with the harness: while the enrolment\n"+
		"lasts, a hostile agent there could approve its own requests.\n", e.Run)
	if term.IsTerminal(int(os.Stdin.Fd())) && !confirm("Enrol it") {
		return api.Errorf(api.Aborted, "the harness was not enrolled").WithHint("answer questions with: agentctl watch")
	}
	return nil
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
		rows = append(rows, []string{e.ID, e.Harness, strconv.Itoa(e.PID), e.Run, e.Until.Local().Format(time.DateTime)})
	}
	return view.Table(cmd.OutOrStdout(), []string{"ID", "HARNESS", "PID", "RUN", "UNTIL"}, rows)
}
