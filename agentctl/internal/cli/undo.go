package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
)

// maxLeftNamed bounds the paths that are named as left alone.
const maxLeftNamed = 200

func newUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [RUN] [--step N | --since N] [--force] [--yes] [-- PATH...]",
		Short: "Take back what a run changed",
		Long: `Take back what a run changed: all of it, some steps, or some paths.

It shows what it will do, and asks. A path that somebody else has changed since is
left alone and named, and the exit status is then 5. Whatever is replaced is saved,
so an undo can be undone too. Without RUN, it is this workspace's latest run that
changed something. The run may still be going.`,
		Example: `  agentctl undo
  agentctl undo --since 12
  agentctl undo --yes -- .env notes.md`,
	}
	cmd.Flags().Int("step", 0, "take back only step `N`")
	cmd.Flags().Int("since", 0, "take back step `N` and all that followed")
	cmd.MarkFlagsMutuallyExclusive("step", "since")
	force := cmd.Flags().Bool("force", false, "also replace what somebody else has changed since")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		run, selection, err := selectChanges(cmd, args)
		if errors.Is(err, changes.ErrNoChanges) {
			fmt.Fprintln(out, "Nothing to undo: no run has changed this workspace.")
			return nil
		} else if err != nil {
			return err
		}
		plan, err := run.Plan(selection, *force)
		if err != nil {
			return err
		}
		if len(plan.Restore) == 0 {
			fmt.Fprintf(out, "Nothing to undo in run %s. For other runs: agentctl ps --all\n", describeRun(run))
			return leftAlone(out, run, plan.Left, *force)
		}
		showUndo(out, run, plan, selection)
		if !*yes {
			nameEach(out, run, "Would leave alone:", plan.Left)
			if err := consent("Undo this"); err != nil {
				return err
			}
		}
		made, err := plan.Apply(changes.KindUndo)
		if made != nil && made.Counts.Total() > 0 {
			fmt.Fprintf(out, "Undone. To take this undo back: agentctl undo %s\n", made.ID)
		}
		if left := leftAlone(out, run, plan.Left, *force); err == nil {
			return left
		}
		return err
	}
	return cmd
}

// consent asks on the terminal, for a command that was not given --yes.
func consent(question string) error {
	switch {
	case !canAsk():
		return api.Errorf(api.Aborted, "nothing was changed: there is no terminal to ask on").
			WithHint("to go ahead, add --yes")
	case !confirm(question):
		return api.Errorf(api.Aborted, "nothing was changed")
	}
	return nil
}

func showUndo(w io.Writer, run *changes.Run, plan *changes.Plan, s changes.Selection) {
	out := bufio.NewWriter(w)
	defer out.Flush()
	fmt.Fprintf(out, "To undo run %s:\n", describeRun(run))
	run.Summarise(out, run.Rows(plan.Listed(), s.Paths), changes.UndoVerbs())
	nameEach(out, run, "Note:", plan.Notes)
}

func nameEach(w io.Writer, run *changes.Run, heading string, left []changes.Left) {
	if len(left) > 0 {
		fmt.Fprintln(w, heading)
	}
	for _, l := range left[:min(len(left), maxLeftNamed)] {
		fmt.Fprintln(w, " ", view.Text(run.Rel(l.Path)+": "+l.Reason))
	}
	if len(left) > maxLeftNamed {
		fmt.Fprintln(w, "  and", len(left)-maxLeftNamed, "more")
	}
}

func leftAlone(w io.Writer, run *changes.Run, left []changes.Left, forced bool) error {
	if len(left) == 0 {
		return nil
	}
	nameEach(w, run, "Left alone:", left)
	hint := "to replace them too, add --force; that can be undone as well"
	if forced {
		hint = "move what is in the way, and undo again"
	}
	return api.Errorf(api.Drifted, "left %s alone", view.Count(len(left), "path")).WithHint(hint)
}
