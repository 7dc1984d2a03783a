package mcpwrap

import (
	"cmp"
	"context"
	"os"
	"slices"

	"agentctl/agentctl/internal/launch"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/policy"
	"agentctl/broker/vmlink"
	"agentctl/platform/dirs"
)

// MustConfine reports whether policy requires a server that starts outside any run to be confined.
func MustConfine(ctx context.Context, o Options) (bool, error) {
	if dirs.RunSocket() != "" {
		return false, nil
	}
	conn, err := vmlink.Agent(ctx, client.StartBroker)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	client.ServeFiles(conn)
	home, _ := os.UserHomeDir()
	limits, err := policy.FetchLimits(ctx, conn, api.LimitsFor{
		Workspace: cmp.Or(o.Workspace, workspaceOf(o.Dir, home)), Home: home, Profile: o.Profile,
	})
	return err == nil && limits.Confined, err
}

// Confine is Wrap inside a confined run of its own. The server can read what its command
// line names, other than the whole home. Without a workspace, the first such directory
// becomes it, or else an empty one.
func Confine(ctx context.Context, o Options, shares []action.Shared, env []string) (int, error) {
	home, _ := os.UserHomeDir()
	words, named, files := locate(o.Command, o.Dir)
	named = slices.DeleteFunc(named, func(dir string) bool { return dirs.Within(dirs.Resolve(dir), dirs.Resolve(home)) })
	run := launch.Options{
		Command: o.Command, Dir: o.Dir, Workspace: cmp.Or(o.Workspace, workspaceOf(o.Dir, home)),
		Profile: o.Profile, Env: env, Needs: files, Shares: shares, Start: client.StartBroker,
	}
	switch {
	case run.Workspace != noWorkspace:
	case len(named) > 0:
		run.Workspace = dirs.Resolve(named[0])
	default:
		empty, err := os.MkdirTemp("", "agentctl-mcp-")
		if err != nil {
			return launch.ExitSetup, err
		}
		defer os.RemoveAll(empty)
		run.Workspace = dirs.Resolve(empty)
	}
	if !dirs.Within(run.Workspace, run.Dir) {
		run.Dir, run.Command = run.Workspace, words
	}
	for _, dir := range named {
		if !dirs.Within(run.Workspace, dirs.Resolve(dir)) {
			run.Shares = append(run.Shares, action.Shared{Mode: action.ShareRead, Path: dir})
		}
	}
	run.Self = append([]string{"mcp", "wrap", "--"}, run.Command...)
	result, err := launch.Run(ctx, run)
	return result.Exit, err
}
