package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
)

func newWhyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [RUN]",
		Short: "Say what a run was refused, and how to allow it",
		Long: `Say what a run was refused, and how to allow each thing: writes and sockets that the
sandbox stopped, and hosts and tool calls that policy denied.

Without RUN, it is this workspace's latest run. Inside a run, it lists what the sandbox
has stopped so far.`,
		Example: "  agentctl why",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		if file := os.Getenv(launch.WhyVariable); file != "" {
			refused, _ := os.ReadFile(file) // it is made by the first refusal
			fmt.Fprintf(out, "%s\n\n%s", launch.Briefing, cmp.Or(string(refused), "No write or socket has been refused.\n"))
			return nil
		}
		dir, err := resolvedDir(".")
		if err != nil {
			return err
		}
		chain, err := openChain(cmd, "")
		if err != nil {
			return err
		}
		found, err := trail.Why(chain, launch.Workspace(dir), cmp.Or(args...))
		switch {
		case err != nil:
			return err
		case found == nil && len(args) > 0:
			return api.Errorf(api.Usage, "there is no run %q", args[0]).WithHint("to list the runs: agentctl ps --all")
		case found == nil:
			return api.Errorf(api.Usage, "nothing has run in this workspace").WithHint("to list the runs: agentctl ps --all")
		}
		for i, f := range found.Refused {
			if found.Ended { // only later runs can still be given it
				found.Refused[i].Why = strings.Replace(f.Why, "agentctl share --", "agentctl share --always --", 1)
			}
		}
		if *asJSON {
			return view.JSON(out, found)
		}
		printFailures(out, found)
		return nil
	}
	return cmd
}

func printFailures(out io.Writer, found *trail.Failures) {
	fmt.Fprintf(out, "Run %s (%s): %s\n", found.Run, view.Clip(found.Command, 60),
		view.Count(len(found.Refused), "refusal"))
	for _, f := range found.Refused {
		what := view.Clip(f.What, 200)
		if f.Rule != "" {
			what += " (rule " + view.Text(f.Rule) + ")"
		}
		if f.Times > 1 {
			what += fmt.Sprintf(", %d times", f.Times)
		}
		fmt.Fprintf(out, "\n  %s\n    %s\n", what, view.Text(f.Why))
	}
	fmt.Fprintln(out, "\nIf a program missed a file: a run sees nothing outside its workspace but toolchains and shares.")
	fmt.Fprintln(out, "To show it more: agentctl share --always --read PATH")
}
