// Package launch runs a command as a governed run: it makes the sandbox, has the
// broker register it, and stays until the command ends.
package launch

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"agentctl/agentctl/internal/confine"
	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/later"
	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/policy"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// A launch is one run, from the launcher's side. Whatever joins a run has a file of
// its own, and a line in one of the stages: prepare, serve, begin or conclude.
type launch struct {
	Options
	home    string
	dirs    dirs.Layout
	harness *harness.Harness
	// wired is set when Command is the harness's own command line.
	wired bool
	// inRun and inSandbox say where this process itself is.
	inRun, inSandbox bool
	vars             toolenv.Variables

	notes   *notes
	scratch *rundir.Scratch
	repo    gitrepo.Repository
	tools   *toolenv.Tools
	plan    *confine.Plan
	env     *toolenv.Env
	process *sandbox.Process
	later   *later.Watch // nil without a sandbox of its own
	tips    sync.WaitGroup
	// javaStores are the files of certificates that the sandbox replaces.
	javaStores []string
	recorder   recorder
	programs   programs
	// limits are the rules that bind the run's scripts. They are set by prepare, for a confined run.
	limits *policy.Limits

	editor   *net.TCPListener // the relay's, if the editor is shared
	sharing  sharing
	refusals refusals

	spec       api.RunSpec
	registered atomic.Pointer[registration]
	// ctx lasts as long as the run may go on, and end ends it, with the reason.
	ctx context.Context
	end context.CancelCauseFunc

	// resuming is held while the run is registered again. Once concluding is set, it no longer is.
	resuming   sync.Mutex
	concluding bool
	// keptPolicy says that the broker has rules in force which are no longer on disk.
	keptPolicy atomic.Bool

	cleanups []func()
	// notifying is read-locked while a notification is on its way, which a short
	// command would otherwise cut off.
	notifying sync.RWMutex
}

// Run runs a command until it ends, the broker ends its run, or ctx is done. It
// may be called several times at once.
func Run(ctx context.Context, o Options) (Result, error) {
	l := &launch{Options: o}
	l.ctx, l.end = context.WithCancelCause(ctx)
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
		l.end(nil)
	}()
	result, err := l.run()
	if err != nil {
		result.Exit, err = failure(err)
	}
	if o.Report != nil {
		return o.Report(result, err)
	}
	return result, err
}

// afterwards has cleanup called when Run returns, before those that were added earlier.
func (l *launch) afterwards(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// inOrder takes steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// together makes one step of two that share nothing, and takes them side by side.
func together(first, second func() error) func() error {
	return func() error {
		done := make(chan error, 1)
		go func() { done <- second() }()
		err := first()
		return cmp.Or(err, <-done)
	}
}

// run is the life cycle.
func (l *launch) run() (result Result, err error) {
	if err := l.orient(); err != nil {
		return result, err
	}
	control := newJobControl(l)
	l.afterwards(control.release) // last of all, or one Ctrl-C too many would cut the others short
	conn, err := l.connect()
	if err != nil {
		return result, err
	}
	if err := l.startKeeper(conn, control); err != nil {
		return result, err
	}
	if err := l.enter(conn); err != nil {
		return result, err
	}
	result.ID, result.Info = l.info().ID, *l.info()

	command, err := l.command()
	if err == nil {
		err = l.begin()
	}
	if err == nil {
		go l.outlive()
	}
	if err == nil && l.Fixed != nil {
		err = l.holdFixed(command.Env)
	} else if err == nil {
		stop := context.AfterFunc(l.ctx, l.process.End)
		l.afterwards(func() { stop() })
		l.afterwards(control.forward(l.process))
		result.Exit, err = l.process.Run(command)
		l.notes.release()
	}
	if err != nil {
		result.Exit, _ = failure(err)
	}
	l.conclude(&result, err == nil)
	return result, err
}

// prepare gathers what the sandbox is made from, while the keeper is starting.
func (l *launch) prepare(conn *rpc.Conn) error {
	return inOrder(
		func() error { return l.fetchLimits(conn) },
		func() error { return l.gatherShares(conn) },
		l.plan.FindWritable,
		together(l.readRepository, l.survey),
		l.planLater,
		l.confine,
		l.prepareNetwork,
	)
}

// serve answers what a broker asks of the run's owner. It is called for each
// connection, before the run is registered on it.
func (l *launch) serve(conn *rpc.Conn) {
	l.serveNotices(conn)
	l.serveSteps(conn)
	l.serveLogin(conn)
	l.serveShares(conn)
	api.StartSSH.Serve(conn, l.startSSH)
	if l.Serve != nil {
		l.Serve(conn, func() ([]action.Shared, []string) { return l.shares(), l.plan.Written() })
	}
}

// begin is the last stage before the command starts. The sandbox stands, and the
// broker knows the run.
func (l *launch) begin() error {
	return inOrder(
		together(l.beginUndo, l.openNetwork),
		l.beginLater,
		l.openShares,
		l.offerDependencies,
	)
}

// conclude follows every run that was registered. Ran says that its command was
// started, and has ended with all that it started in the sandbox.
func (l *launch) conclude(result *Result, ran bool) {
	conn := l.stopResuming()
	l.reportPrograms()
	l.settleChanges()
	l.holdLater()
	changed := l.endUndo(result)
	l.explainEnding(result.Exit)
	refusals := l.settleRefusals()
	if l.ctx.Err() != nil {
		result.Ended = context.Cause(l.ctx)
		l.notes.say("the run was ended: " + result.Ended.Error() + changed)
		return
	}
	summary, err := api.FinishRun.Call(l.ctx, conn, api.Finish{ID: l.info().ID, Exit: result.Exit})
	if err == nil && ran {
		summary.Refusals = append(summary.Refusals, refusals...)
		result.Summary = summary
		l.notes.summarise(l.info().Profile, summary, changed)
	}
}
