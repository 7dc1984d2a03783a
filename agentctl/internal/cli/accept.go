package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/later"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
)

func newAcceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept [--yes] PATH...",
		Short: "Put in place a change that was held",
		Long: `Put in place a change that was held.

When a run ends, its changes to files that make a program run, such as .mcp.json or
.envrc, are taken out until you accept them. This shows each change, and asks. A
directory stands for all that is held below it. An accept can be undone.`,
		Example: `  agentctl accept .mcp.json
  agentctl accept --yes pkg
  agentctl accept --drop .envrc`,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	force := cmd.Flags().Bool("force", false, "also replace a file that has changed since it was held")
	drop := cmd.Flags().Bool("drop", false, "discard the changes instead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		acceptance, err := planAcceptance(args, *force)
		if err != nil {
			return err
		}
		if *drop {
			return acceptance.Drop()
		}
		acceptance.Show(cmd.OutOrStdout())
		if !*yes {
			if err := consent("Accept this"); err != nil {
				return err
			}
		}
		left, err := acceptance.Apply()
		for _, l := range left {
			fmt.Fprintln(cmd.OutOrStdout(), "Left alone:", view.Text(l.Path+": "+l.Reason))
		}
		if err == nil && len(left) > 0 {
			return api.Errorf(api.Drifted, "left %s alone", view.Count(len(left), "path")).
				WithHint("to replace them too, add --force; that can be undone")
		}
		return err
	}
	return cmd
}

func planAcceptance(args []string, force bool) (*later.Acceptance, error) {
	if dirs.RunSocket() != "" {
		return nil, api.Errorf(api.Denied, "only the user accepts a change").
			WithHint("run this in another terminal, outside the run")
	}
	layout, err := dirs.Find()
	if err != nil {
		return nil, err
	}
	workspace, err := currentWorkspace()
	if err != nil {
		return nil, err
	}
	notes, err := later.Recover(layout, workspace)
	printNotes(notes)
	if err != nil {
		return nil, err
	}
	held, err := changes.Open(layout).Held(workspace)
	if err != nil {
		return nil, err
	}
	hint := "nothing is held for this workspace"
	if len(held) > 0 {
		hint = "held for this workspace:"
	}
	for _, h := range held {
		hint += "\n  " + view.Text(h.Run.Rel(h.Path))
	}
	if len(args) == 0 {
		return nil, api.Errorf(api.Usage, "name the paths to accept").WithHint(hint)
	}
	var paths []string
	for _, arg := range args {
		path, _ := filepath.Abs(arg) // there is a working directory
		// It may be named as diff lists it, from the workspace's root, or through a link.
		spellings := []string{
			filepath.Join(dirs.Resolve(filepath.Dir(path)), filepath.Base(path)), dirs.Resolve(path),
			filepath.Join(workspace, arg),
		}
		i := slices.IndexFunc(spellings, func(path string) bool {
			return slices.ContainsFunc(held, func(h changes.Held) bool { return dirs.Within(path, h.Path) })
		})
		if i < 0 {
			return nil, api.Errorf(api.Usage, "no change to %s is held", arg).WithHint(hint)
		}
		paths = append(paths, spellings[i])
	}
	return later.Accept(layout, workspace, paths, force)
}

func printNotes(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(os.Stderr, "agentctl:", view.Text(note))
	}
}

// newWatchdogCommand is what a launcher starts, to hold a run's changes if it is killed.
func newWatchdogCommand() *cobra.Command {
	return &cobra.Command{
		Use: later.WatchdogCommand + " FILE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			layout, err := dirs.Find()
			if err != nil {
				return err
			}
			notes, err := later.Watchdog(layout, args[0])
			printNotes(notes)
			return err
		},
	}
}
