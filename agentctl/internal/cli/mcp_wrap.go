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

With --confine, or when policy requires it, a server on its own gets a sandbox as in agentctl run.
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
	env := flags.StringArray("env", nil, "pass the variable `NAME` on to a confined server")
	confine := flags.Bool("confine", false, "run the server in a sandbox, which a share also implies")
	readShares := shareFlags(cmd)
	pinned := flags.Bool("pinned", false, "the arguments are those of "+taskrun.ExecCommand)
	_ = flags.MarkHidden("pinned")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		wiring.RestoreRouting()
		if len(spec.Secrets) == 0 && spec.Direct {
			return api.Errorf(api.Usage, "--direct is for a server that is given a secret").WithHint("add: --secret NAME")
		}
		shares, err := readShares()
		if err != nil {
			return err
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
		*confine = *confine || len(shares) > 0
		if len(spec.Secrets) == 0 && o.Self == nil && !*confine {
			if *confine, err = mcpwrap.MustConfine(cmd.Context(), o); err != nil {
				return err
			}
		}
		if len(spec.Secrets) == 0 && *confine {
			status, err := mcpwrap.Confine(cmd.Context(), o, shares, *env)
			return exitStatus{status, err}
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
			task := taskOptions(o.Command, o.Dir, o.Workspace, o.Profile, *env)
			task.Shares = shares
			status, err = wrapTask(cmd, task, spec)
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
