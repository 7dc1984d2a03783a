package taskrun

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/confine"
	"agentctl/agentctl/internal/launch"
	"agentctl/broker/action"
	"agentctl/broker/harness"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

// routing names the launcher's variables that say how it reaches the network.
// A run replaces each of them, so they are no part of a pin.
var routing = []string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
}

// Host makes the run that o describes start the tasks that its agent requests.
func Host(o *launch.Options) {
	o.Recording = new(launch.Recording)
	like := launch.Options{Recording: o.Recording, Workspace: o.Workspace, Profile: o.Profile}
	o.Serve = func(conn *rpc.Conn, reach launch.Reach) {
		newLauncher(like, true, func() ([]action.Shared, []string) {
			shares, writable := reach()
			return slices.DeleteFunc(shares, func(s action.Shared) bool { return s.Mode == action.SharePublish }), writable
		}).Serve(conn)
	}
}

// ServeOwn has conn start the tasks that it requests itself, each as o describes.
// With piped, a task uses the streams given to Execute and not this process's terminal.
func ServeOwn(conn *rpc.Conn, o launch.Options, piped bool) error {
	kept, err := launch.Remembered(conn.Context(), conn, o.Workspace, func(string) {})
	shares := slices.Concat(o.Shares, kept)
	writable := []string{o.Workspace}
	for _, path := range confine.Paths(shares, action.ShareWrite) {
		writable = append(writable, filepath.Clean(path), dirs.Resolve(path))
	}
	newLauncher(o, piped, func() ([]action.Shared, []string) { return shares, writable }).Serve(conn)
	return err
}

func newLauncher(like launch.Options, piped bool, reach launch.Reach) *Launcher {
	options := func() (o launch.Options, writable []string) {
		o = like
		o.Shares, writable = reach()
		return o, writable
	}
	return &Launcher{
		Workspace: like.Workspace,
		Sandbox: func() (writable, flags []string) {
			o, writable := options()
			return writable, Flags(o)
		},
		Run: func(ctx context.Context, job Job) (int, error) {
			o, _ := options()
			result, err := launch.Run(ctx, job.options(o, piped))
			return result.Exit, err
		},
	}
}

// options completes those of a job's run. What its requester added to the environment
// reaches the command alone: the launcher and its tools never act on it.
func (job Job) options(o launch.Options, piped bool) launch.Options {
	o.Command, o.Self, o.Dir, o.Task, o.Needs = job.Command, job.Args, job.Dir, job.Ticket, job.Files
	inherited := slices.Clone(routing)
	if piped {
		o.Streams, o.Signals = job.Streams, job.Signals
	} else {
		inherited = append(inherited, "TERM", "COLORTERM", "NO_COLOR")
	}
	// A harness that the user starts as a task keeps its provider's key, as a stand-in.
	if h := cmp.Or(harness.Named(o.Harness), harness.Detect(job.Command)); h != nil && !job.Beside {
		o.Harness, inherited = h.Name, append(inherited, h.Files.Variable)
		for _, key := range h.Keys {
			inherited = append(inherited, key.Variable)
		}
	}
	o.Environ, o.Env = slices.Clone(job.Env), job.Given
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			o.Environ = append(o.Environ, name+"="+value)
		}
	}
	return o
}

// Flags returns the options that widen a sandbox, as they were typed.
func Flags(o launch.Options) (flags []string) {
	if o.NoSandbox {
		flags = append(flags, "--no-sandbox")
	}
	if o.Harness != "" {
		flags = append(flags, "--harness="+o.Harness)
	}
	for _, shared := range o.Shares {
		flags = append(flags, "--"+strings.Replace(shared.String(), " ", "=", 1))
	}
	return flags
}
