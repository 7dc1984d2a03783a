package taskrun

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"agentctl/agentctl/internal/launch"
	"agentctl/broker/rpc"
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
	like := *o
	o.Serve = func(conn *rpc.Conn, writable []string) {
		like := launch.Options{
			Recording: like.Recording, Workspace: like.Workspace, Profile: like.Profile, Write: like.Write,
			Sockets: like.Sockets,
		}
		newLauncher(like, writable, true).Serve(conn)
	}
}

// ServeOwn has conn start the tasks that it requests itself, each as o describes.
// With piped, a task uses the streams given to Execute and not this process's terminal.
func ServeOwn(conn *rpc.Conn, o launch.Options, piped bool) {
	writable := []string{o.Workspace}
	for _, path := range o.Write {
		if path, err := filepath.Abs(path); err == nil {
			resolved, _ := filepath.EvalSymlinks(path) // the launch refuses one that is missing
			writable = append(writable, path, resolved)
		}
	}
	newLauncher(o, slices.DeleteFunc(writable, func(path string) bool { return path == "" }), piped).Serve(conn)
}

func newLauncher(like launch.Options, writable []string, piped bool) *Launcher {
	return &Launcher{Workspace: like.Workspace, Writable: writable, Options: Flags(like),
		Run: func(ctx context.Context, job Job) (int, error) {
			o := like
			o.Command, o.Self, o.Dir, o.Task = job.Command, job.Args, job.Dir, job.Ticket
			inherited := routing
			if piped {
				o.Streams, o.Signals = job.Streams, job.Signals
			} else {
				inherited = append(slices.Clip(routing), "TERM", "COLORTERM", "NO_COLOR")
			}
			o.Environ, o.Env = nil, job.Given
			for _, name := range inherited {
				if value := os.Getenv(name); value != "" {
					o.Environ = append(o.Environ, name+"="+value)
				}
			}
			o.Environ = append(o.Environ, job.Env...)
			result, err := launch.Run(ctx, o)
			return result.Exit, err
		}}
}

// Flags returns the options that widen a sandbox, as they were typed.
func Flags(o launch.Options) (flags []string) {
	if o.NoSandbox {
		flags = append(flags, "--no-sandbox")
	}
	if o.Harness != "" {
		flags = append(flags, "--harness="+o.Harness)
	}
	for _, list := range []struct {
		flag   string
		values []string
	}{{"--write=", o.Write}, {"--socket=", o.Sockets}, {"--publish=", o.Publish}} {
		for _, value := range list.values {
			flags = append(flags, list.flag+value)
		}
	}
	return flags
}
