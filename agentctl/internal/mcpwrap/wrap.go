package mcpwrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/userfs"
	"agentctl/broker/vmlink"
	"agentctl/platform/desktop"
	"agentctl/platform/dirs"
)

const (
	// Grace is how long a server has after SIGTERM. Clients give the wrapper two seconds.
	Grace = 1500 * time.Millisecond
	// noWorkspace holds no file, so that every path is outside it.
	noWorkspace = "/nonexistent"
)

// Options describe a server to wrap. Only Command and Dir are needed.
type Options struct {
	Command []string
	// Self, if set, are arguments with which agentctl's own executable is run in
	// Command's place.
	Self []string
	Dir  string
	// Workspace and Profile, if set, give the server a run of its own even inside another.
	Workspace string
	Profile   action.Profile
}

// Wrap runs a server for the client on this process's standard streams, with
// its calls decided by the broker. It returns the status to exit with.
func Wrap(ctx context.Context, o Options) (int, error) {
	// The connection outlives ctx, so that calls that are waiting can be withdrawn.
	conn, err := vmlink.Agent(context.WithoutCancel(ctx), client.StartBroker)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	api.Ended.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		end(api.Errorf(api.Denied, "the run was ended: %s", n.Text).WithHint("have the client start this server again"))
		return api.None{}, nil
	})
	judge := newBrokerJudge(conn)
	if dirs.InSandbox() && o.Workspace == "" && o.Profile == "" {
		// The run that it has joined outlives its broker, and ends this process when it ends.
		judge.rejoin = func() (*rpc.Conn, error) { return o.rejoin(context.WithoutCancel(ctx)) }
	} else {
		context.AfterFunc(conn.Context(), func() {
			end(api.Errorf(api.Unavailable, "the broker has gone, or the run has ended").
				WithHint("have the client start this server again"))
		})
	}
	if err := o.open(ctx, conn); err != nil {
		return 0, err
	}
	status, err := Relay(ctx, judge, os.Stdin, os.Stdout, o.run)
	if ended, ok := errors.AsType[*api.Error](context.Cause(ctx)); ok {
		return 0, ended
	}
	return status, err
}

func (o *Options) rejoin(ctx context.Context) (*rpc.Conn, error) {
	conn, err := client.Agent(ctx, client.IfRunning)
	if err != nil {
		return nil, err
	}
	if _, err := api.OpenMCP.Call(ctx, conn, describe(o.Command, o.Dir)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// open joins the run that this process is inside, or else starts one.
func (o *Options) open(ctx context.Context, conn *rpc.Conn) error {
	server := describe(o.Command, o.Dir)
	if o.Workspace == "" && o.Profile == "" {
		if _, err := api.OpenMCP.Call(ctx, conn, server); !api.Is(err, api.Denied) || dirs.RunSocket() != "" {
			return err
		}
	}
	client.ServeFiles(conn)
	api.Noticed.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		fmt.Fprintln(os.Stderr, "agentctl:", view.Text(n.Text))
		if n.Approval != "" { // a desktop client keeps standard error in a log
			text := "An MCP call needs approval: agentctl approve " + n.Approval
			go desktop.Notify(desktop.Notification{Title: "agentctl", Text: text}) //nolint:errcheck // there may be no desktop
		}
		return api.None{}, nil
	})
	home, _ := os.UserHomeDir()
	info, err := api.CreateRun.Call(ctx, conn, api.RunSpec{
		Command: o.Command, Profile: o.Profile, Workspace: cmp.Or(o.Workspace, workspaceOf(o.Dir, home)), Dir: o.Dir,
		Home: home,
		Temp: []string{"/tmp", os.TempDir()},
	})
	if err != nil {
		return err
	}
	server.Run = info.ID
	_, err = api.OpenMCP.Call(ctx, conn, server)
	return err
}

// workspaceOf gives no workspace to a server that starts in the home directory or
// above it. Desktop clients start theirs there, and mean nothing by it.
func workspaceOf(dir, home string) string {
	workspace := launch.Workspace(dir)
	if home, err := userfs.Local.Resolve(cmp.Or(home, "/")); err != nil || dirs.Within(workspace, home) {
		return noWorkspace
	}
	return workspace
}

// describe names a server by its command line, with the files in it made
// absolute: "node server.js" is another server in each project. A server that is
// given a directory may well take relative paths to be in that one.
func describe(command []string, dir string) api.MCPServer {
	words, named, _ := locate(command, dir)
	for i, word := range words {
		if strings.ContainsAny(word, " \"") && (i > 0 || strings.Contains(word, "/")) {
			words[i] = strconv.Quote(word)
		}
	}
	others := slices.DeleteFunc(named, func(other string) bool { return other == dir })
	return api.MCPServer{Command: strings.Join(words, " "), Dirs: append([]string{dir}, others...)}
}

// locate returns the command with each path that exists made absolute, and those paths.
func locate(command []string, dir string) (words, directories, files []string) {
	words = slices.Clone(command)
	for i, word := range command {
		flag, path := "", word
		if name, value, found := strings.Cut(word, "="); found {
			flag, path = name+"=", value
		}
		if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
			path = home + path[1:]
		}
		if path == "" || (i == 0 && !strings.Contains(word, "/")) {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		words[i] = flag + path
		if !info.IsDir() {
			files = append(files, path)
		} else if !slices.Contains(directories, path) {
			directories = append(directories, path)
		}
	}
	return words, directories, files
}

// run is the Server that the options describe.
func (o *Options) run(ctx context.Context, stdin, stdout *os.File) (int, error) {
	command := o.Command
	if o.Self != nil {
		self, err := os.Executable()
		if err != nil {
			return 0, err
		}
		command = append([]string{self}, o.Self...)
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, Grace
	if err := cmd.Start(); err != nil {
		status := launch.ExitDenied
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = launch.ExitNotFound
		}
		return status, api.Errorf(api.Usage, "cannot start the server: %w", err).
			WithHint("check its name, and that it is on the client's PATH")
	}
	stdin.Close()
	stdout.Close()
	_ = cmd.Wait() // the status says what happened
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
