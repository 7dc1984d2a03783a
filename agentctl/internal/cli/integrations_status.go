package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"agentctl/agentctl/internal/integrate"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/level"
)

// A levelReport is one tool's status. What does not apply is null.
type levelReport struct {
	Tool       string           `json:"tool"`
	Version    *string          `json:"version"`
	Minimum    string           `json:"minimum_version"`
	Profile    *string          `json:"profile"`
	Headline   string           `json:"headline"`
	Level      *level.Level     `json:"level"`
	State      *level.State     `json:"state"`
	Protected  bool             `json:"protected"`
	Confined   *bool            `json:"confined"` // of the latest managed launch
	Evidence   []evidenceReport `json:"evidence"`
	Next       *level.Level     `json:"next_level"`
	Why        *string          `json:"next_level_needs"`
	Warnings   []string         `json:"warnings"`
	Ended      *int64           `json:"protection_ended_at_unix_secs"`
	ObservedAt int64            `json:"observed_at_unix_secs"`

	title string
}

type evidenceReport struct {
	Kind       level.Kind   `json:"kind"`
	Subject    string       `json:"subject"`
	Detail     string       `json:"detail"`
	Bypass     level.Bypass `json:"bypass,omitzero"`
	ObservedAt int64        `json:"observed_at_unix_secs"`
}

func nullable[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func shown[T ~string](v *T) string {
	if v == nil {
		return "none"
	}
	return string(*v)
}

func readLevel(cmd *cobra.Command, in *integrate.Integration) (levelReport, error) {
	f, err := in.Facts(cmd.Context())
	s := level.Derive(f)
	r := levelReport{
		Tool: in.Name, title: in.Title, Version: nullable(f.Version), Minimum: f.Minimum, Headline: s.Headline,
		Level: nullable(s.Level), State: nullable(s.State), Protected: s.Protected,
		Next: nullable(s.Next), Why: nullable(s.Why), Warnings: s.Warnings, ObservedAt: f.Now.Unix(),
	}
	if f.Receipt != nil {
		r.Profile = nullable(f.Receipt.Profile.Title())
	}
	if f.Running && !f.Observed.Launch.Time.IsZero() {
		r.Confined = &f.Observed.Launch.Confined
	}
	if !f.Ended.IsZero() {
		r.Ended = nullable(f.Ended.Unix())
	}
	if runtime.GOOS == "darwin" {
		r.Warnings = append(r.Warnings, "these levels are unverified on macOS, where agentctl's tests have never been run")
	}
	for _, e := range s.Evidence {
		r.Evidence = append(r.Evidence, evidenceReport{e.Kind, e.Subject, e.Detail, e.Bypass, e.Time.Unix()})
	}
	return r, err
}

// readLevels asks the tools side by side, since each may be slow to give its version.
func readLevels(cmd *cobra.Command, names []string) ([]levelReport, error) {
	tools, err := openTools(names)
	if err != nil {
		return nil, err
	}
	reports := make([]levelReport, len(tools))
	var group errgroup.Group
	for i, in := range tools {
		group.Go(func() (err error) {
			reports[i], err = readLevel(cmd, in)
			return err
		})
	}
	return reports, group.Wait()
}

func newIntegrationsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the tools, each with its protection level", Example: "  agentctl integrations list",
	}
	takeTool(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reports, err := readLevels(cmd, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return view.JSON(cmd.OutOrStdout(), reports)
		}
		var rows [][]string
		for _, r := range reports {
			rows = append(rows, []string{r.Tool, shown(r.Version), shown(r.Profile), shown(r.Level), shown(r.State), r.Headline})
		}
		return view.Table(cmd.OutOrStdout(), []string{"TOOL", "VERSION", "PROFILE", "LEVEL", "STATE", "NOW"}, rows)
	}
	return cmd
}

func newIntegrationsStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a tool's protection level, its evidence, and why the next is not reached",
		Long: "Show a tool's protection level, its evidence, and why the next is not reached.\n" +
			"The exit status is 4 if the tool is Incompatible, and 5 if it has Drifted.",
		Example: "  agentctl integrations status claude-code --json",
	}
	takeTool(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reports, err := readLevels(cmd, args)
		switch w := cmd.OutOrStdout(); {
		case err != nil:
		case *asJSON && len(args) == 1:
			err = view.JSON(w, reports[0])
		case *asJSON:
			err = view.JSON(w, reports)
		default:
			for i, r := range reports {
				if i > 0 {
					fmt.Fprintln(w)
				}
				err = cmp.Or(err, printLevel(w, r))
			}
		}
		for _, r := range reports {
			switch level.State(shown(r.State)) {
			case level.Incompatible:
				err = cmp.Or(err, error(exitStatus{code: int(api.Incompatible)}))
			case level.Drifted:
				err = cmp.Or(err, error(exitStatus{code: int(api.Drifted)}))
			}
		}
		return err
	}
	return cmd
}

func printLevel(w io.Writer, r levelReport) error {
	fmt.Fprintf(w, "%s: %s\n", r.title, r.Headline)
	field := func(name string, value *string) {
		if value != nil {
			fmt.Fprintf(w, "%-9s%s\n", name, view.Text(*value))
		}
	}
	field("Level", (*string)(r.Level))
	field("State", (*string)(r.State))
	field("Profile", r.Profile)
	if r.Next != nil {
		field("Next", nullable(fmt.Sprintf("%s is not reached: %s", *r.Next, *r.Why)))
	}
	for _, warning := range r.Warnings {
		field("Warning", &warning)
	}
	var rows [][]string
	for _, kind := range []level.Kind{level.Exercised, level.HostAttested, level.ReadBack, level.Absent} {
		for _, e := range r.Evidence {
			if e.Kind == kind {
				rows = append(rows, []string{
					string(kind), time.Unix(e.ObservedAt, 0).Format(time.DateTime), e.Subject + ": " + e.Detail,
				})
			}
		}
	}
	fmt.Fprintln(w)
	return view.Table(w, []string{"EVIDENCE", "WHEN", "WHAT"}, rows)
}
