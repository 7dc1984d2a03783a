package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/taskrun"
	"agentctl/broker/client"
)

func newRunCommand() *cobra.Command {
	o := launch.Options{Start: client.StartBroker}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command confined, with the gateway as its only way out",
		Long: `Run a command confined, with the gateway as its only way out.

It can write the workspace (the git root, or else this directory), and agentctl undo
takes that back. It sees the system and your toolchains, but not your other files,
keys or logins. The exit status is the command's; 125 if the run could not be
set up, 126 if it was denied, 127 if there is no such command.`,
		Example: `  agentctl run -- claude
  agentctl run --publish 3000 --write ../lib -- codex
  agentctl run --read ../docs --port 5432 -- make test`,
		Args: cobra.MinimumNArgs(1),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	profileFlag(cmd, &o.Profile, "`PROFILE`: recommended (the default), strict or observe-only")
	flags.BoolVar(&o.NoSandbox, "no-sandbox", false, "do not confine the command; it can then go around the gateway")
	flags.StringArrayVar(&o.Env, "env", nil, "pass on the variable `NAME`, although it holds a credential")
	shares := shareFlags(cmd)
	flags.StringVar(&o.Harness, "harness", "", "give a script or a shell the logins and history of the harness `NAME`")
	summary := flags.String("summary", "", "write the run's counts, refusals and changes to `FILE`, as JSON")
	secrets := flags.StringArray("secret", nil, "run it as a task that can use the vault's secret `NAME`")
	direct := flags.Bool("direct", false, "put the secrets themselves in the task's environment")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		debug.SetGCPercent(200) // which puts the first collection after the launch
		o.Command = args
		dir, err := os.Getwd()
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return exitStatus{launch.ExitSetup, fmt.Errorf("the working directory: %w", err)}
		}
		if o.Shares, err = shares(); err != nil {
			return exitStatus{launch.ExitSetup, err}
		}
		o.Dir, o.Workspace = dir, launch.Workspace(dir)
		installedProfile(&o)
		taskrun.Host(&o)
		if *summary != "" {
			if o.Report, err = openSummary(*summary); err != nil {
				return exitStatus{launch.ExitSetup, err}
			}
		}
		if len(*secrets) > 0 || *direct {
			return runTask(cmd, o, *secrets, *direct)
		}
		o.Offer = offerShare(cmd)
		result, err := launch.Run(cmd.Context(), o)
		return exitStatus{result.Exit, err}
	}
	return cmd
}
