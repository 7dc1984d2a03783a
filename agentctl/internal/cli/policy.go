package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/explain"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/policy"
	"agentctl/platform/dirs"
)

func newPolicyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "policy",
		Short: "Show and change the rules that decide what agents may do",
		Example: `  agentctl policy show
  agentctl policy allow-host docs.example.com
  agentctl policy suggest`,
	}
}

// A shownLayer is one layer as policy show reports it.
type shownLayer struct {
	Layer  string `json:"layer"`
	Source string `json:"source"`
	policy.File
	// Unlifted has, by a rule's ID, the marks that it matches and leaves denied.
	Unlifted map[string][]action.Mark `json:"unlifted,omitempty"`
}

func newPolicyShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print every rule in force, the profile's included",
		Example: `  agentctl policy show
  agentctl policy show --profile strict
  agentctl policy show --file > policy.json`,
		Args: cobra.NoArgs,
	}
	asJSON, profile := jsonFlag(cmd), judgedProfileFlag(cmd)
	raw := cmd.Flags().Bool("file", false, "print only your own policy file, as it is written")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := userPolicy(cmd)
		if err != nil {
			return err
		}
		if *raw {
			_, err = cmd.OutOrStdout().Write(file.Text)
			return err
		}
		workspace, err := currentWorkspace()
		if err != nil {
			return err
		}
		policies, err := explain.NewPolicies(file)
		if err != nil {
			return err
		}
		layers, err := policies.Layers(workspace)
		if err != nil {
			return err
		}
		env, err := checkEnv(cmd.Context(), workspace)
		if err != nil && env.Describe == nil { // a config that does not load is no matter here
			return err
		}
		probes := explain.NewProbes(env)
		judged := layers.Profile(*profile)
		shown := []shownLayer{
			{"administrator", dirs.AdminPolicy, *layers.Admin, unlifted(probes, layers.Admin)},
			{"user", file.Path, *layers.User, unlifted(probes, layers.User)},
			{"profile", judged.Title(), policy.File{Rules: policy.Builtin(judged)}, nil},
			{"project", dirs.ProjectPolicy(workspace), *layers.Project, nil},
		}
		if *asJSON {
			return view.JSON(cmd.OutOrStdout(), struct {
				Layers []shownLayer `json:"layers"`
			}{shown})
		}
		for _, layer := range shown {
			printLayer(cmd, layer)
		}
		fmt.Fprintln(cmd.OutOrStdout(),
			"The first rule that matches decides; the project's can only tighten. What none matches is denied.")
		return nil
	}
	return cmd
}

func unlifted(probes *explain.Probes, f *policy.File) map[string][]action.Mark {
	byRule := map[string][]action.Mark{}
	for _, rule := range f.Rules {
		if marks := probes.Unlifted(rule); len(marks) > 0 {
			byRule[rule.ID] = marks
		}
	}
	return byRule
}

// printFloor prints what only the administrator can set.
func printFloor(out io.Writer, admin *policy.File) {
	if admin.SetsFloor() {
		fmt.Fprintln(out, "  no other layer's rule, flag, route or tunnel loosens that profile")
	}
	for _, match := range admin.LeaveToUser {
		fmt.Fprintf(out, "  left to the user: %s\n", view.Text(match.String()))
	}
	if admin.RequireRun {
		fmt.Fprintln(out, "  the hook refuses tool calls outside a run")
	}
	if admin.KeepDays > 0 {
		fmt.Fprintf(out, "  records are kept for at least %s\n", view.Count(int(admin.KeepDays), "day"))
	}
}

func printLayer(cmd *cobra.Command, layer shownLayer) {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s: %s\n", layer.Layer, view.Text(layer.Source))
	if layer.RequireConfined {
		fmt.Fprintln(out, "  runs must be confined")
	}
	if layer.Profile != "" {
		fmt.Fprintf(out, "  the profile is at least %s\n", layer.Profile.Title())
	}
	if layer.Layer == "administrator" {
		printFloor(out, &layer.File)
	}
	if len(layer.Rules) == 0 {
		fmt.Fprintln(out, "  no rules")
	}
	for _, rule := range layer.Rules {
		fmt.Fprintf(out, "  %-5s  %-21s  %s\n", rule.Decision, view.Text(rule.ID), view.Text(rule.Match.String()))
		if rule.Reason != "" {
			fmt.Fprintf(out, "         %s\n", view.Text(rule.Reason))
		}
		for _, mark := range layer.Unlifted[rule.ID] {
			fmt.Fprintf(out, "         Note: it matches %[1]s, which stays denied unless a rule has \"mark\": \"%[1]s\"\n", mark)
		}
	}
	fmt.Fprintln(out)
}

// judgedProfileFlag adds --profile to a command that judges without running.
func judgedProfileFlag(cmd *cobra.Command) *action.Profile {
	profile := action.Recommended
	profileFlag(cmd, &profile, "judge by `PROFILE`: recommended (default), strict or observe-only")
	return &profile
}

// userPolicy reads the user's policy file. Only a system broker's needs the broker.
func userPolicy(cmd *cobra.Command) (api.PolicyFile, error) {
	if dirs.RunSocket() != "" {
		return api.PolicyFile{}, client.ErrInsideRun
	}
	layout, err := dirs.Find()
	if err != nil {
		return api.PolicyFile{}, err
	}
	if !layout.System {
		return explain.ReadPolicy(layout.PolicyFile())
	}
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
	if err != nil {
		return api.PolicyFile{}, err
	}
	defer conn.Close()
	return api.GetPolicy.Call(cmd.Context(), conn, api.None{})
}

// namedPolicy reads a policy file that the user named, which may be a pipe.
func namedPolicy(path string) (api.PolicyFile, error) {
	if path == "-" {
		path = os.Stdin.Name()
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return api.PolicyFile{}, api.Errorf(api.Usage, "%w", err).WithHint("name a policy file, or - for standard input")
	}
	return api.PolicyFile{Path: path, Text: text}, nil
}

// chosenPolicy is the file that --policy names, or else the user's.
func chosenPolicy(cmd *cobra.Command, path string) (api.PolicyFile, error) {
	if path != "" {
		return namedPolicy(path)
	}
	return userPolicy(cmd)
}
