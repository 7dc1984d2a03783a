package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/explain"
	"agentctl/agentctl/internal/integrate"
	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/harness"
	"agentctl/broker/policy"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

func newIntegrationsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "integrations",
		Short: "Put agentctl into a tool's own settings, and see what protection can be shown",
		Example: `  agentctl integrations install claude-code
  agentctl run -- claude
  agentctl integrations verify claude-code
  agentctl integrations status claude-code`,
	}
}

// A selection says which tools a command means when it is given no name.
type selection struct {
	has  func(*integrate.Integration) bool
	none error
}

var toolsOnPath = selection{
	(*integrate.Integration).OnPath,
	api.Errorf(api.Unsupported, "no harness is on PATH").
		WithHint("install one of " + strings.Join(harness.Commands(), ", ")),
}

var knownTools = selection{func(in *integrate.Integration) bool {
	return in.OnPath() || in.Installed()
}, toolsOnPath.none}

func installedTools(code rpc.Code) selection {
	return selection{
		(*integrate.Integration).Installed,
		api.Errorf(code, "no tool has agentctl installed here").WithHint("run: agentctl integrations install"),
	}
}

// toolCommand completes a command that takes a tool's name, or none for those
// in all. It goes on after one tool has failed, and ends with the first failure.
// With --json and no name, the reports are printed as one array.
func toolCommand[R any](
	cmd *cobra.Command, all selection, each func(*cobra.Command, *integrate.Integration, func(R) error) error,
	show func(io.Writer, R) error,
) *cobra.Command {
	takeTool(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tools, err := openTools(args)
		if err != nil {
			return err
		}
		var reports []R
		report := func(r R) error {
			switch {
			case !*asJSON:
				return show(cmd.OutOrStdout(), r)
			case len(args) == 1:
				return view.JSON(cmd.OutOrStdout(), r)
			}
			reports = append(reports, r)
			return nil
		}
		if len(args) == 0 {
			tools = slices.DeleteFunc(tools, func(in *integrate.Integration) bool { return !all.has(in) })
			if len(tools) == 0 {
				return all.none
			}
		}
		var first error
		for _, in := range tools {
			if err := each(cmd, in, report); first == nil {
				first = err
			} else if err != nil {
				complain(cmd, err)
			}
		}
		if *asJSON && len(args) == 0 {
			return cmp.Or(first, view.JSON(cmd.OutOrStdout(), reports))
		}
		return first
	}
	return cmd
}

func takeTool(cmd *cobra.Command) {
	cmd.Use += " [" + strings.Join(integrate.Names(), "|") + "]"
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgs = integrate.Names()
}

// openTools opens the named tools, or all of them, and settles any change that was interrupted.
func openTools(names []string) (tools []*integrate.Integration, err error) {
	if dirs.RunSocket() != "" {
		return nil, client.ErrInsideRun
	}
	layout, err := dirs.Find()
	if err != nil {
		return nil, err
	}
	workspace, err := currentWorkspace()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = integrate.Names()
	}
	for _, name := range names {
		in, err := integrate.Open(layout, name, workspace)
		if err != nil {
			return nil, err
		}
		// If it fails, the journal stays: nothing can be applied, and status says why.
		if settled, err := in.Recover(); err != nil {
			fmt.Fprintln(os.Stderr, "agentctl:", view.Text(err.Error()))
		} else if settled {
			fmt.Fprintf(os.Stderr, "agentctl: settled an interrupted change to the settings of %s\n", in.Title)
		}
		tools = append(tools, in)
	}
	return tools, nil
}

// policyServers reads the MCP allow and deny lists out of the policy. The
// project's layer is left out, since an agent can write it.
func policyServers(cmd *cobra.Command) (integrate.Servers, error) {
	file, err := userPolicy(cmd)
	if err != nil {
		return integrate.Servers{}, err
	}
	user, err := policy.Parse(file.Path, file.Text)
	if err != nil {
		return integrate.Servers{}, err
	}
	admin, err := explain.LoadPolicy(dirs.AdminPolicy)
	if err != nil {
		return integrate.Servers{}, err
	}
	return integrate.ServersOf(admin.Rules, user.Rules), nil
}

// installedProfile makes a tool's runs default to the profile that it was installed with.
func installedProfile(o *launch.Options) {
	name := o.Harness
	if h := harness.Detect(o.Command); h != nil {
		name = h.Name
	}
	if o.Profile != "" || name == "" {
		return
	}
	if layout, err := dirs.Find(); err == nil { // the launch reports the error
		o.Profile = integrate.Profile(layout, name, o.Workspace)
	}
}
