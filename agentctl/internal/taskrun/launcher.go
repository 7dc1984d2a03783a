package taskrun

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// NoCommand is the code of the error for a command that does not exist.
const NoCommand rpc.Code = 127

// A Launcher pins and starts tasks when the broker asks it to.
type Launcher struct {
	Workspace string
	// Sandbox returns what a run in the workspace can change, with links resolved, and the
	// flags that shape a task's sandbox, for a person to read.
	Sandbox func() (writable, flags []string)
	// Run runs a job in a sandbox of its own, and returns its exit status.
	Run func(context.Context, Job) (int, error)

	signals sync.Map // a chan os.Signal for each running task, by ID
}

// A Job is an approved task, ready to start.
type Job struct {
	// Args are for agentctl's own executable, which checks the pin and runs Command.
	Args, Command []string
	Ticket, Dir   string
	// Env is the pinned environment, and Given what the requester adds. Both are NAME=VALUE.
	Env, Given []string
	// Files are the programs and scripts that it starts with.
	Files []string
	// Beside is set when the requester is an agent in this launcher's sandbox.
	Beside bool
	// Streams are the requester's standard input, output and error.
	Streams []*os.File
	// Signals are the requester's, to be passed on.
	Signals <-chan os.Signal
}

// Serve answers the broker's calls on a connection that owns a run, or that is
// about to request a task.
func (l *Launcher) Serve(conn *rpc.Conn) {
	api.PinTask.Serve(conn, func(_ context.Context, launch api.TaskLaunch, _ []*os.File) (api.Pin, error) {
		pin, err := l.pin(&launch)
		switch {
		case errors.Is(err, ErrNotFound):
			return pin, api.Errorf(NoCommand, "%w", err)
		case errors.Is(err, os.ErrNotExist) && launch.Beside:
			return pin, api.Errorf(api.Usage, "%w", err).
				WithHint("a task sees the workspace, but not this run's temporary directory")
		}
		return pin, err
	})
	api.StartTask.Serve(conn, l.start)
	api.ForwardSignal.Serve(conn, func(_ context.Context, s api.TaskSignal, _ []*os.File) (api.None, error) {
		signal := os.Signal(syscall.Signal(s.Signal))
		if signals, ok := l.signals.Load(s.ID); ok && slices.Contains(forwarded, signal) {
			select {
			case signals.(chan os.Signal) <- signal:
			default:
			}
		}
		return api.None{}, nil
	})
}

// forwarded are the signals that a requester can send its task. Those that
// start a debugger or dump memory, as USR1 and QUIT can, are not among them.
var forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}

// steering begins the names of variables that make a program load other code or
// settings. An agent cannot add one to a task.
const steering = "LD_ DYLD_ GCONV_ PATH HOME XDG_ TMPDIR ENV BASH SHELLOPTS PS4 ZDOTDIR " +
	"NODE_OPTIONS NODE_PATH NPM_CONFIG_ PYTHON PERL RUBY GIT_CONFIG GIT_EXEC " +
	"GIT_SSH GIT_DIR GIT_ASKPASS GH_CONFIG CURL_HOME SSLKEYLOG OPENSSL_ AGENTCTL_"

func (l *Launcher) pin(launch *api.TaskLaunch) (api.Pin, error) {
	for _, name := range names(launch.Spec.Env) {
		upper := strings.ToUpper(name)
		steers := slices.ContainsFunc(strings.Fields(steering), func(prefix string) bool {
			return upper != "ENVIRONMENT" && strings.HasPrefix(upper, prefix)
		})
		if launch.Beside && (steers || !api.IsSecretName(name)) {
			return api.Pin{}, api.Errorf(api.Denied,
				"a task that an agent requests cannot be given %.64q, which could make it run what was not approved", name)
		}
	}
	writable, flags := l.Sandbox()
	p := pinner{
		getenv: os.Getenv, writable: writable, forAgent: launch.Beside,
		pin: api.Pin{Workspace: l.Workspace, Options: flags},
	}
	return p.make(&launch.Spec)
}

func names(env []string) (names []string) {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	return names
}

func (l *Launcher) start(ctx context.Context, launch api.TaskLaunch, streams []*os.File) (api.TaskExit, error) {
	now, err := l.pin(&launch)
	if err == nil && !reflect.DeepEqual(now, launch.Pin) {
		err = changed(firstChange(&launch.Pin, &now))
	}
	if err != nil {
		return api.TaskExit{}, api.Errorf(api.Denied, "%w", err).WithHint("nothing was run; request the task again")
	}
	args, err := execArgs(&now)
	if err != nil {
		return api.TaskExit{}, err
	}
	if launch.Spec.Service { // the mediator runs inside the task, where its requester cannot go around it
		args = append([]string{"mcp", "wrap", "--pinned", "--"}, args...)
	}
	signals := make(chan os.Signal, len(forwarded))
	l.signals.Store(launch.ID, signals)
	defer l.signals.Delete(launch.ID)
	status, err := l.Run(ctx, Job{
		Args: args, Command: launch.Spec.Command, Ticket: launch.Ticket, Dir: now.Dir,
		Env: now.Env, Given: launch.Spec.Env, Files: started(&now),
		Beside: launch.Beside, Streams: streams, Signals: signals,
	})
	return api.TaskExit{Status: status}, err
}

func firstChange(was, now *api.Pin) string {
	for _, file := range files(was) {
		if !slices.Contains(files(now), file) {
			return file.Path
		}
	}
	return "what the command would run"
}

// started lists the files that a pinned command is started from, and the names that lead to them.
func started(pin *api.Pin) (paths []string) {
	paths = []string{pin.Executable.Path, pin.Argv[0]}
	for _, script := range pin.Scripts {
		paths = append(paths, script.Path, pin.Argv[script.Arg])
	}
	return paths
}
