package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [RUN] [--step N] [--steps] [--stat] [-- PATH...]",
		Short: "Show what a run changed",
		Long: `Show what a run changed: a summary, and then patches.

It includes what git diff hides: ignored files, .git, modes and links. Bulk such as
node_modules is one line, unless you name it. Without RUN, it is this workspace's
latest run that changed something.`,
		Example: `  agentctl diff
  agentctl diff --steps --stat
  agentctl diff --step 3 -- src`,
	}
	cmd.Flags().Int("step", 0, "show only step `N`")
	bySteps := cmd.Flags().Bool("steps", false, "show each step by itself, with its tool call")
	stat := cmd.Flags().Bool("stat", false, "leave out the patches")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := bufio.NewWriter(cmd.OutOrStdout())
		defer out.Flush()
		run, selection, err := selectChanges(cmd, args)
		switch {
		case errors.Is(err, changes.ErrNoChanges) && *asJSON:
			return view.JSON(out, []changes.Listed{})
		case errors.Is(err, changes.ErrNoChanges):
			fmt.Fprintln(cmd.ErrOrStderr(), "No run has changed this workspace.")
			return nil
		case err != nil:
			return err
		}
		d := differ{out: out, run: run, selection: selection, patches: !*stat, asJSON: *asJSON}
		if *bySteps {
			return d.steps()
		}
		return d.whole()
	}
	return cmd
}

// selectChanges reads the run, the steps and the paths that a command was given.
func selectChanges(cmd *cobra.Command, args []string) (run *changes.Run, s changes.Selection, err error) {
	ids, paths := args, []string(nil)
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		ids, paths = args[:dash], args[dash:]
	}
	if len(ids) > 1 {
		return nil, s, api.Errorf(api.Usage, "name one run").WithHint("paths go after --")
	}
	if dirs.InSandbox() {
		return nil, s, api.Errorf(api.Denied, "what is kept for undo is hidden from runs").
			WithHint("run this in another terminal, outside the run")
	}
	layout, err := dirs.Find()
	if err != nil {
		return nil, s, err
	}
	here, err := dirs.Existing(".")
	if err != nil { // a run may have removed it
		here = filepath.Clean(os.Getenv("PWD"))
	}
	if run, err = changes.Open(layout).Find(here, append(ids[:len(ids):len(ids)], "")[0]); err != nil {
		return nil, s, err
	}
	if run.Unsaved {
		return nil, s, api.Errorf(api.Unsupported, "the changes of run %s were not saved", run.ID).
			WithHint("only a confined run can be undone")
	}
	for _, path := range paths {
		s.Paths = append(s.Paths, run.Spell(here, path))
	}
	if s.Step, err = stepFlag(cmd, "step", run); err == nil {
		s.Since, err = stepFlag(cmd, "since", run)
	}
	return run, s, err
}

// stepFlag returns the step that a flag names, or nil.
func stepFlag(cmd *cobra.Command, name string, run *changes.Run) (*int, error) {
	if !cmd.Flags().Changed(name) {
		return nil, nil
	}
	number, _ := cmd.Flags().GetInt(name)
	steps, err := run.Steps()
	if err == nil && number != 0 && !slices.ContainsFunc(steps, func(s changes.Step) bool { return s.Number == number }) {
		err = api.Errorf(api.Usage, "run %s has no step %d", run.ID, number).
			WithHint("to see its steps: agentctl diff " + run.ID + " --steps --stat")
	}
	return &number, err
}

// describeRun names a run for a person.
func describeRun(run *changes.Run) string {
	state := run.Started.Local().Format(time.DateTime)
	if run.Live() {
		state = "still running"
	}
	return fmt.Sprintf("%s (%s; %s)", run.ID, view.Clip(run.Command, 60), state)
}

// A differ prints a selection of a run's changes.
type differ struct {
	out             io.Writer
	run             *changes.Run
	selection       changes.Selection
	patches, asJSON bool
}

func (d differ) whole() error {
	all, err := d.run.Changes(d.selection)
	switch {
	case err != nil:
		return err
	case d.asJSON:
		return view.JSON(d.out, append(d.run.List(all), d.private()...))
	case d.selection.Step != nil && len(all) > 0:
		return d.steps()
	}
	fmt.Fprintf(d.out, "Run %s: %s\n", describeRun(d.run), changes.Count(all))
	d.print(all)
	for i, c := range d.private() {
		if i == 0 {
			fmt.Fprintln(d.out, "\nKept for this workspace's runs only, and unchanged outside:")
		}
		fmt.Fprintf(d.out, "  %-8s  %s\n", c.Change, view.Text(c.Path))
	}
	return nil
}

// private returns the selected changes that only runs see. They belong to no step.
func (d differ) private() []changes.Listed {
	return slices.DeleteFunc(slices.Clone(d.run.Private), func(c changes.Listed) bool {
		named := len(d.selection.Paths) == 0 || dirs.WithinAny(d.selection.Paths, c.Path)
		return d.selection.Step != nil || !named
	})
}

// A stepReport is a step as programs read it.
type stepReport struct {
	changes.Step
	Changes []changes.Listed `json:"changes"`
}

func (d differ) steps() error {
	steps, err := d.run.ByStep(d.selection)
	if err != nil {
		return err
	}
	if d.asJSON {
		reports := make([]stepReport, len(steps))
		for i, step := range steps {
			reports[i] = stepReport{step.Step, d.run.List(step.Changes)}
		}
		return view.JSON(d.out, reports)
	}
	fmt.Fprintf(d.out, "Run %s: %s with changes\n", describeRun(d.run), view.Count(len(steps), "step"))
	for _, step := range steps {
		call := view.Clip(step.Text, 200)
		if step.Number == 0 {
			call = "before the first tool call"
		} else if step.Tool != "" {
			call = view.Clip(step.Tool, 60) + ": " + call
		}
		fmt.Fprintf(d.out, "\nStep %d, %s\n", step.Number, call)
		d.print(step.Changes)
	}
	return nil
}

func (d differ) print(all []changes.Change) {
	rows := d.run.Rows(all, d.selection.Paths)
	d.run.Summarise(d.out, rows, nil)
	for _, row := range rows {
		for _, c := range row.Changes {
			if d.patches && !row.Bulk && c.HasText() {
				fmt.Fprintln(d.out)
				d.run.Patch(d.out, c)
			}
		}
	}
}
