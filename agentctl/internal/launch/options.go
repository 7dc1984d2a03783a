package launch

import (
	"errors"
	"os"
	"syscall"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/gitrepo"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// The statuses of a run whose command never ran, as in a shell.
const (
	ExitSetup    = 125
	ExitDenied   = 126
	ExitNotFound = 127
)

// Options describe a run. Only Command is needed.
type Options struct {
	Command []string
	// Self, if set, are arguments with which agentctl's own executable is run in
	// Command's place.
	Self []string
	// Dir defaults to the current directory, and Workspace to Dir's.
	Dir, Workspace string
	// Environ is the environment before credentials are left out. Nil means this process's.
	Environ []string

	Profile   action.Profile
	NoSandbox bool
	// Harness names the harness that Command starts in some roundabout way. It gets
	// its logins and its key, but no arguments.
	Harness string
	// Env are the --env flags: NAME or NAME=VALUE.
	Env []string
	// Needs are programs and scripts that must be in sight, besides Command's own.
	Needs []string
	// Shares have absolute paths, which may lead through links.
	Shares []action.Shared

	// Fixed, if set, is held open in Command's place. It needs NoSandbox.
	Fixed *Fixed

	// Task and Exercise go to the broker in the run's spec.
	Task, Exercise string
	// Start says whether a broker may be started.
	Start client.Start

	// Streams, if set, are standard input, output and error. The command then has a
	// session of its own, and gets only the signals that come on Signals.
	Streams []*os.File
	Signals <-chan os.Signal
	// Recording, if set, is shared by a run and the tasks that it starts.
	Recording *Recording
	// Report, if set, is given Run's results, and returns those that Run does.
	Report func(Result, error) (Result, error)
	// Offer, if set, asks the user at the terminal whether to make a share, and makes it. It
	// reports whether they never want to be asked about it again.
	Offer func(need string, change api.ShareChange) (never bool, err error)
	// Serve, if set, is given the run's connection before the command starts.
	Serve func(conn *rpc.Conn, reach Reach)
}

// A Reach returns what is shared with a run now, and every path that it has been able to change.
type Reach func() (shares []action.Shared, writable []string)

// A Result is how a run ended.
type Result struct {
	// Exit is the command's status, or with an error one of the Exit constants.
	Exit int
	// ID and Summary are empty if the run never began, and Summary also if its
	// command never did, or it was ended from outside.
	ID      string
	Summary api.Summary
	// Info is what the broker made of the run.
	Info api.RunInfo
	// Ended is why the run was ended from outside, if it was.
	Ended error
	// Changes are the files that it changed, if Saved says that they are known.
	Changes []changes.Listed
	Saved   bool
}

// failure gives an error its exit status and its next step.
func failure(err error) (int, error) {
	if e, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
		return ExitSetup, api.Errorf(api.Unsupported, "cannot confine the run: %w", e).
			WithHint(e.Fix + "\nor go without confinement: agentctl run --no-sandbox -- COMMAND")
	}
	if e, ok := errors.AsType[*sandbox.StartError](err); ok {
		if e.Errno == syscall.ENOENT {
			return ExitNotFound, api.Errorf(api.Usage, "%w", e).WithHint("check its name, and that it is on your PATH")
		}
		return ExitDenied, api.Errorf(api.Usage, "%w", e).WithHint("check that it is an executable file")
	}
	if api.Is(err, api.Denied) {
		return ExitDenied, err
	}
	return ExitSetup, err
}

// Workspace returns the git root of dir, which is absolute, or else dir. A repository that
// holds the whole home keeps dot-files, and is no project's.
func Workspace(dir string) string {
	root := gitrepo.Root(dir)
	if home, err := os.UserHomeDir(); err == nil && dirs.Within(root, dirs.Resolve(home)) {
		return dir
	}
	return root
}
