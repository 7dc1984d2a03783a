package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/mcpwrap"
	"agentctl/agentctl/internal/taskrun"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

func newMCPWrapCommand() *cobra.Command {
	var o mcpwrap.Options
	spec := api.TaskSpec{Service: true}
	cmd := &cobra.Command{
		Use:   "wrap [flags] -- SERVER [ARG...]",
		Short: "Relay a stdio MCP server, deciding each call before it is forwarded",
		Long: `Wrap starts an MCP server and relays its standard input and output. Each tools/call and
resources/read is decided first; everything else passes unchanged. It works inside a run,
or on its own for a desktop client or an editor. The exit status is the server's.

With --secret the server runs as a task: confined, with a clean environment, once a
person has approved it.`,
		Example: `  agentctl mcp wrap -- npx -y @modelcontextprotocol/server-filesystem .
  agentctl mcp wrap --secret GITHUB_PERSONAL_ACCESS_TOKEN -- github-mcp-server stdio`,
		Args: cobra.MinimumNArgs(1),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	profileFlag(cmd, &o.Profile, "`PROFILE`: recommended (the default), strict or observe-only")
	flags.StringVar(&o.Workspace, "workspace", "", "take `DIR` as the workspace")
	flags.StringArrayVar(&spec.Secrets, "secret", nil, "give the server the vault's secret `NAME`")
	flags.BoolVar(&spec.Direct, "direct", false, "put the secrets themselves in its environment")
	env := flags.StringArray("env", nil, "with --secret, also pass on the variable `NAME`")
	pinned := flags.Bool("pinned", false, "the arguments are those of "+taskrun.ExecCommand)
	_ = flags.MarkHidden("pinned")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		wiring.RestoreRouting()
		if len(spec.Secrets) == 0 && (spec.Direct || len(*env) > 0) {
			return api.Errorf(api.Usage, "--direct and --env are for a server that is given a secret").
				WithHint("add: --secret NAME")
		}
		if o.Dir, err = resolvedDir("."); err != nil {
			return err
		}
		if o.Workspace != "" {
			if o.Workspace, err = resolvedDir(o.Workspace); err != nil {
				return err
			}
		}
		o.Command = args
		if *pinned && len(args) > 2 && args[0] == taskrun.ExecCommand {
			o.Self, o.Command = args, args[2:]
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		// A client that has stopped reading, or a stuck broker, must not make a signal useless.
		context.AfterFunc(ctx, func() { time.AfterFunc(2*mcpwrap.Grace, func() { os.Exit(int(api.Aborted)) }) })
		var status int
		if len(spec.Secrets) == 0 {
			status, err = mcpwrap.Wrap(ctx, o)
		} else {
			cmd.SetContext(ctx)
			status, err = wrapTask(cmd, taskOptions(o.Command, o.Dir, o.Workspace, o.Profile, *env), spec)
		}
		if status == 0 {
			return err
		}
		return exitStatus{status, err}
	}
	return cmd
}

func resolvedDir(dir string) (string, error) {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return "", api.Errorf(api.Usage, "the directory %s: %w", dir, err).WithHint("name one that exists")
	}
	return resolved, nil
}

// taskOptions starts a task in its workspace, if that is not where this process is.
func taskOptions(command []string, dir, workspace string, profile action.Profile, env []string) launch.Options {
	if workspace == "" {
		workspace = launch.Workspace(dir)
	} else if !dirs.Within(workspace, dir) {
		dir = workspace
	}
	return launch.Options{
		Command: command, Dir: dir, Workspace: workspace, Profile: profile, Env: env, Start: client.StartBroker,
	}
}

// wrapTask runs a server as a task. Its launcher puts the mediator inside the
// task, where an agent that requests the same one cannot go around it. The
// relay here only answers the calls in flight if the task is ended.
func wrapTask(cmd *cobra.Command, o launch.Options, spec api.TaskSpec) (int, error) {
	conn, id, err := approvedTask(cmd, o, spec, true)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return mcpwrap.Relay(cmd.Context(), mcpwrap.Downstream{}, os.Stdin, os.Stdout,
		func(ctx context.Context, stdin, stdout *os.File) (int, error) {
			log, stderr, err := os.Pipe() // the client may have given this process a socket or a file
			if err != nil {
				return 0, err
			}
			var copying sync.WaitGroup
			copying.Go(func() { _, _ = io.Copy(os.Stderr, log) })
			defer log.Close()
			defer copying.Wait()
			defer func() { _ = log.SetReadDeadline(time.Now().Add(mcpwrap.Linger)) }()
			defer stderr.Close()
			for _, f := range []*os.File{stdin, stdout, stderr} {
				if err := syscall.SetNonblock(int(f.Fd()), false); err != nil {
					return 0, err
				}
			}
			return taskrun.Execute(ctx, conn, id, stdin, stdout, stderr)
		})
}
