package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/harness"
	"agentctl/agentctl/internal/integrate"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/paths"
)

func init() { register("", newIntegrationsCommand) }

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

// toolCommand completes a command that takes a tool's name, or none for every
// tool on PATH. It goes on after one tool has failed, and ends with the first failure.
func toolCommand(cmd *cobra.Command, each func(*cobra.Command, *integrate.Integration) error) *cobra.Command {
	takeTool(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tools, err := openTools(args)
		if err != nil {
			return err
		}
		var first error
		found := false
		for _, in := range tools {
			if _, err := exec.LookPath(in.Command); err != nil && len(args) == 0 && !in.Installed() {
				continue
			}
			found = true
			if err := each(cmd, in); first == nil {
				first = err
			} else if err != nil {
				complain(cmd, err)
			}
		}
		if !found {
			return api.Errorf(api.Unsupported, "none of claude, codex and gemini is on PATH").WithHint("install one of them first")
		}
		return first
	}
	return cmd
}

func takeTool(cmd *cobra.Command) {
	cmd.Use += " [claude-code|codex|gemini]"
	cmd.Args = cobra.MaximumNArgs(1)
	for _, h := range harness.All() {
		cmd.ValidArgs = append(cmd.ValidArgs, h.Name)
	}
}

// openTools opens the named tools, or all of them, and settles any change that was interrupted.
func openTools(names []string) (tools []*integrate.Integration, err error) {
	if paths.RunSocket() != "" {
		return nil, client.ErrInsideRun
	}
	dirs, err := paths.Find()
	if err != nil {
		return nil, err
	}
	workspace, err := currentWorkspace()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		for _, h := range harness.All() {
			names = append(names, h.Name)
		}
	}
	for _, name := range names {
		in, err := integrate.Open(dirs, name, workspace)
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

func policyServers(context.Context) (integrate.Servers, error) { return integrate.Servers{}, nil }
