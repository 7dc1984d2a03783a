package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/doctor"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to fix what is wrong",
		Long: `Doctor starts the broker and one empty run, and checks the sandbox, keystore, CA,
parent proxy, harnesses, sensor, and what would give an agent root. It exits 1
if something keeps agentctl from working.`,
		Example: "  agentctl doctor",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if dirs.RunSocket() != "" {
			return client.ErrInsideRun
		}
		layout, err := dirs.Find()
		if err != nil {
			return err
		}
		workspace, err := currentWorkspace()
		if err != nil {
			return err
		}
		findings, out := doctor.Examine(cmd.Context(), layout, workspace), cmd.OutOrStdout()
		if *asJSON {
			err = view.JSON(out, findings)
		} else {
			for _, f := range findings {
				fmt.Fprintf(out, "%-7s %-13s %s\n", f.Status, f.Check, view.Text(f.Detail))
				if f.Fix != "" {
					fmt.Fprintln(out, view.Block(fmt.Sprintf("%22sfix: ", ""), f.Fix))
				}
			}
		}
		if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Fail }) {
			return exitStatus{code: int(api.Failed)}
		}
		return err
	}
	return cmd
}
