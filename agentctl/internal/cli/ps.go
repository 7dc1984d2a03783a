package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

func newPsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List the live runs, or all that are remembered",
		Example: "  agentctl ps\n  agentctl ps --all",
		Args:    cobra.NoArgs,
	}
	all := cmd.Flags().BoolP("all", "a", false, "list past runs too, with what each changed")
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
		case *all:
			return listAllRuns(cmd.OutOrStdout(), runs, *asJSON)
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

// A pastRun is a line of ps --all.
type pastRun struct {
	changes.Info
	// State is running, ended or killed.
	State string `json:"state"`
}

// listAllRuns lists the store's runs, and the live ones that have no part in it, such as those of other clients.
func listAllRuns(w io.Writer, live []api.RunStatus, asJSON bool) error {
	layout, err := dirs.Find()
	if err != nil {
		return err
	}
	stored, err := changes.Open(layout).Runs("")
	if err != nil {
		return err
	}
	all := []pastRun{}
	for _, run := range stored {
		state := "ended"
		if run.Ended.IsZero() {
			sofar, _ := run.Changes(changes.Selection{})
			run.Counts, state = changes.Count(sofar), "killed"
		}
		if run.Live() {
			state = "running"
		}
		all = append(all, pastRun{run.Info, state})
		live = slices.DeleteFunc(live, func(l api.RunStatus) bool { return l.ID == run.ID })
	}
	for _, run := range live {
		all = append(all, pastRun{changes.Info{
			ID: run.ID, Kind: changes.KindRun, Workspace: run.Workspace, Command: run.Command, Started: run.Started,
			Unsaved: true,
		}, "running"})
	}
	slices.SortStableFunc(all, func(a, b pastRun) int { return b.Started.Compare(a.Started) })
	if asJSON {
		return view.JSON(w, all)
	}
	rows := make([][]string, len(all))
	for i, run := range all {
		state, changed := run.State, run.Counts.String()
		if state == "ended" {
			state = fmt.Sprint("exit ", run.Exit)
		}
		if run.Unsaved {
			changed = "-"
		}
		started := run.Started.Local().Format(time.DateTime)
		rows[i] = []string{run.ID, started, state, changed, run.Workspace, view.Clip(run.Command, 60)}
	}
	return view.Table(w, []string{"ID", "STARTED", "STATE", "CHANGES", "WORKSPACE", "COMMAND"}, rows)
}
