// Package launch runs a command as a governed run: it makes the sandbox, has the
// broker register it, and stays until the command ends.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"agentctl/agentctl/internal/harness"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/broker/vmlink"
	"agentctl/platform/desktop"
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
	// Env (NAME or NAME=VALUE), Write, Sockets and Publish are the flags of those names.
	Env, Write, Sockets, Publish []string

	// Task and Exercise go to the broker in the run's spec.
	Task, Exercise string
	// Start says whether a broker may be started.
	Start client.Start

	// Streams, if set, are standard input, output and error. The command then has a
	// session of its own, and gets only the signals that come on Signals.
	Streams []*os.File
	Signals <-chan os.Signal
	// Serve, if set, is given the run's connection before the command starts, and
	// the paths that the command can change.
	Serve func(conn *rpc.Conn, writable []string)
}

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
}

// A launch is one run, from the launcher's side.
type launch struct {
	Options
	env     environment
	home    string
	dirs    dirs.Layout
	harness *harness.Harness
	// wired is set when Command is the harness's own command line.
	wired bool
	// inRun and inSandbox say where this process itself is.
	inRun, inSandbox bool

	// withheld are the variables that are left out, and keys those that get stand-ins.
	withheld []string
	keys     []api.ProviderKey
	roots    []byte // the extra CA certificates that the user's tools trust

	notes    *notes
	scratch  *scratch
	repo     repository
	learned  learned
	writable []string
	toolPath []string
	policy   *sandbox.Policy // nil without a sandbox
	cleanups []func()
	// notifying is read-locked while a notification is on its way, which a short
	// command would otherwise cut off.
	notifying sync.RWMutex
}

// Run runs a command until it ends, the broker ends its run, or ctx is done. It
// may be called several times at once.
func Run(ctx context.Context, o Options) (Result, error) {
	l := &launch{Options: o}
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
	}()
	result, err := l.run(ctx)
	if err != nil {
		result.Exit, err = failure(err)
	}
	return result, err
}

func (l *launch) afterwards(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *launch) run(ctx context.Context) (result Result, err error) {
	if err := l.orient(); err != nil {
		return result, err
	}
	control := newJobControl(l)
	l.afterwards(control.release) // last of all, or one Ctrl-C too many would cut the others short
	// The connection outlives ctx, so that the run can still be finished.
	conn, err := vmlink.Agent(context.WithoutCancel(ctx), l.Start)
	if err != nil {
		return result, err
	}
	l.afterwards(func() { conn.Close() })
	if l.scratch, err = newScratch(); err != nil {
		return result, fmt.Errorf("cannot make a temporary directory: %w", err)
	}
	l.afterwards(l.scratch.remove)
	if !l.NoSandbox {
		l.policy = new(sandbox.Policy)
	}
	process, err := sandbox.Start(sandbox.Options{
		Policy: l.policy, Describe: l.prepare, Socket: l.agentSocket(), Nested: l.inSandbox,
		Files: l.files(), Session: l.Streams != nil, Replace: l.replace, Stopped: control.stopped,
	})
	if err != nil {
		return result, err
	}
	l.afterwards(process.Close)
	info, ended, err := l.register(ctx, conn, process)
	if err != nil {
		return result, err
	}
	result.ID, result.Info = info.ID, info

	command, err := l.command(&info)
	if err == nil {
		err = l.openPorts(process, &info)
	}
	if err == nil {
		context.AfterFunc(ended, process.End)
		l.afterwards(control.forward(process))
		result.Exit, err = process.Run(command)
		l.notes.release()
	}
	if err != nil {
		result.Exit, _ = failure(err)
	}
	if ended.Err() != nil {
		l.notes.say("the run was ended: " + context.Cause(ended).Error())
		return result, err
	}
	if summary, unfinished := api.FinishRun.Call(ctx, conn, api.Finish{ID: info.ID, Exit: result.Exit}); unfinished == nil && err == nil {
		result.Summary = summary
		l.notes.summarise(info.Profile, summary)
	}
	return result, err
}

// orient fills in the defaults, and finds out where this process is.
func (l *launch) orient() (err error) {
	if len(l.Command) == 0 || l.Command[0] == "" {
		return api.Errorf(api.Usage, "there is no command to run")
	}
	if l.Environ == nil {
		l.Environ = os.Environ()
	}
	l.env = parseEnvironment(l.Environ)
	l.notes = &notes{out: os.Stderr, quiet: l.Streams != nil}
	if l.Streams != nil {
		l.notes.out = l.Streams[2]
	}
	if l.dirs, err = dirs.Find(); err != nil {
		return err
	}
	if l.Dir, err = existing(cmp.Or(l.Dir, ".")); err != nil {
		return fmt.Errorf("the working directory: %w", err)
	}
	if l.Workspace, err = existing(cmp.Or(l.Workspace, Workspace(l.Dir))); err != nil {
		return fmt.Errorf("the workspace: %w", err)
	}
	l.home = resolve(cmp.Or(l.env["HOME"], accountHome(), "/nonexistent"))
	l.inRun = dirs.RunSocket() != ""
	_, err = os.Stat(dirs.SandboxSocket)
	l.inSandbox = err == nil

	if l.Self == nil {
		l.harness = harness.Detect(l.Command)
	}
	if l.wired = l.harness != nil; !l.wired && l.Harness != "" {
		if l.harness = harness.Named(l.Harness); l.harness == nil {
			return api.Errorf(api.Usage, "%q is not a harness", l.Harness).WithHint("use claude-code, codex or gemini")
		}
	}
	return nil
}

// prepare gathers what the sandbox is made from.
func (l *launch) prepare() error {
	if err := l.findWritable(); err != nil {
		return err
	}
	l.toolPath = l.trustedPath()
	if err := l.readRepository(); err != nil {
		return err
	}
	if l.NoSandbox {
		l.afterwards(l.distrustNewRemotes)
		return nil
	}
	return l.confine()
}

// register has the broker create the run. The context ends when the run does.
func (l *launch) register(ctx context.Context, conn *rpc.Conn, process *sandbox.Process) (api.RunInfo, context.Context, error) {
	ended, end := context.WithCancelCause(ctx)
	stop := context.AfterFunc(conn.Context(), func() { end(errors.New("the broker has gone")) })
	l.afterwards(func() { stop(); end(nil); l.notifying.Lock() })
	client.ServeFiles(conn)
	api.Ended.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		end(errors.New(n.Text))
		return api.None{}, nil
	})
	api.Noticed.Serve(conn, func(_ context.Context, n api.Notice, _ []*os.File) (api.None, error) {
		l.notes.notice(n)
		if n.Approval != "" {
			l.notifying.RLock()
			defer l.notifying.RUnlock()
			_ = desktop.Notify("An agent needs your approval", view.Text(n.Text)) // there may be no desktop
		}
		return api.None{}, nil
	})
	if l.Serve != nil {
		l.Serve(conn, l.writable)
	}

	spec, err := l.spec() // while the keeper builds the sandbox
	if err = cmp.Or(err, process.Ready()); err != nil {
		return api.RunInfo{}, nil, err
	}
	files := slices.DeleteFunc([]*os.File{process.Gateway, process.Agent, process.Handle}, func(f *os.File) bool { return f == nil })
	spec.PID = process.PID()
	info, err := api.CreateRun.Call(ctx, conn, spec, files...)
	// From here on only the broker listens, so a run that has ended is refused at once.
	process.Gateway.Close()
	process.Agent.Close()
	if err == nil {
		l.notes.begin(&info)
		l.reportUnrouted(info.Routes)
	}
	return info, ended, err
}

func (l *launch) spec() (api.RunSpec, error) {
	spec := api.RunSpec{
		Command: l.Command, Profile: l.Profile, Workspace: l.Workspace, Dir: l.Dir, Home: l.home,
		Temp: l.temporary(), Writable: l.Write, Task: l.Task, Exercise: l.Exercise, Hooked: l.wired,
	}
	if l.harness != nil {
		spec.Harness = l.harness.Name
		spec.Bypasses = harness.Bypasses(l.harness.Name, l.Command, l.Environ)
	}
	if !l.inRun { // a nested run gets these from its parent
		if l.Task == "" && l.Exercise == "" {
			l.learned = l.learn()
		}
		l.roots = l.extraRoots()
		spec.Remotes, spec.Registries, spec.Proxy = l.trustedRemotes(), l.learned.Registries, l.parentProxy()
	}
	var err error
	spec.Given, err = l.sortCredentials()
	spec.Keys = l.keys
	return spec, err
}

func (l *launch) command(info *api.RunInfo) (sandbox.Command, error) {
	env, err := l.childEnvironment(info)
	if err != nil {
		return sandbox.Command{}, err
	}
	if l.Self != nil {
		return sandbox.Command{Args: append([]string{"agentctl"}, l.Self...), Env: env, Dir: l.Dir, Self: true}, nil
	}
	wiring := harness.Launch{Command: l.Command, Env: env, Dir: l.scratch.given(), Scratch: l.scratch.work()}
	if l.wired {
		if wiring.Hook, err = dirs.Program("agent-hook"); err == nil {
			err = l.harness.Wire(&wiring)
		}
	}
	return sandbox.Command{Args: wiring.Command, Env: wiring.Env, Dir: l.Dir}, err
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

// Workspace returns the git root of dir, which is absolute, or else dir.
func Workspace(dir string) string {
	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if isRepository(root) {
			return root
		}
	}
	return dir
}
