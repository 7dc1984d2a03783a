package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"agentctl/agentctl/internal/confine"
	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/later"
	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// orient fills in the defaults, and finds out where this process is.
func (l *launch) orient() (err error) {
	if len(l.Command) == 0 || l.Command[0] == "" {
		return api.Errorf(api.Usage, "there is no command to run")
	}
	if l.Environ == nil {
		l.Environ = os.Environ()
	}
	if l.Self == nil {
		l.harness = harness.Detect(l.Command)
	}
	l.wired = l.harness != nil
	if l.wired {
		l.Command, l.Environ = wiring.For(l.harness).Lift(l.Command, l.Environ)
	}
	l.vars = toolenv.Parse(l.Environ)
	l.notes = &notes{out: os.Stderr, quiet: l.Streams != nil}
	if l.Streams != nil {
		l.notes.out = l.Streams[2]
	}
	if l.dirs, err = dirs.Find(); err != nil {
		return err
	}
	if l.Dir, err = dirs.Existing(cmp.Or(l.Dir, ".")); err != nil {
		return fmt.Errorf("the working directory: %w", err)
	}
	if l.Workspace, err = dirs.Existing(cmp.Or(l.Workspace, Workspace(l.Dir))); err != nil {
		return fmt.Errorf("the workspace: %w", err)
	}
	l.home = dirs.Resolve(cmp.Or(l.vars["HOME"], dirs.AccountHome(), "/nonexistent"))
	l.inRun = dirs.RunSocket() != ""
	l.inSandbox = dirs.InSandbox()
	l.shareParentsSandbox()

	if l.harness == nil && l.Harness != "" {
		l.harness = harness.Named(l.Harness)
		if l.harness == nil {
			return api.Errorf(api.Usage, "%q is not a harness", l.Harness).
				WithHint("use one of " + strings.Join(harness.Names(), ", "))
		}
	}
	return nil
}

// startKeeper starts the command's parent, which makes the sandbox from what
// prepare gathers.
func (l *launch) startKeeper(conn *rpc.Conn, control *jobControl) (err error) {
	if l.scratch, err = rundir.New(); err != nil {
		return fmt.Errorf("cannot make a temporary directory: %w", err)
	}
	l.afterwards(l.scratch.Remove)
	if l.wired {
		if err := os.Mkdir(l.scratch.Work(), 0o700); err != nil {
			return err
		}
	}
	l.repo = gitrepo.Find(l.Workspace)
	l.plan = &confine.Plan{
		Program: l.Command[0], Workspace: l.Workspace, Dir: l.Dir, Home: l.home, Dirs: l.dirs,
		Vars: l.vars, Given: l.Env, Needs: l.Needs,
		Harness: l.harness, Wired: l.wired, Nested: l.inSandbox,
		Repo: &l.repo, Scratch: l.scratch, Afterwards: l.afterwards,
	}
	if l.wired {
		l.plan.Program, l.plan.Starters = l.Command[l.harness.Position(l.Command)], l.Command[:l.harness.Position(l.Command)]
	}
	if l.Task != "" {
		l.plan.Task = l.Command
	}
	if !l.NoSandbox {
		l.plan.Policy = new(sandbox.Policy)
	}
	files, pipes, err := l.screenACP()
	if err != nil {
		return err
	}
	for _, pipe := range pipes {
		defer pipe.Close()
	}
	l.process, err = sandbox.Start(sandbox.Options{
		Policy: l.plan.Policy, Describe: func() error { return l.prepare(conn) },
		Socket: l.plan.AgentSocket(), Nested: l.inSandbox,
		Files: files, Session: l.Streams != nil, Judge: l.judge, Stopped: control.stopped,
		AskCopy: l.askCopy, SaveFailed: l.saveFailed, JudgeProgram: l.judgeProgram, Started: l.started,
		JudgeName: l.mayMake, Serving: l.offerServer, Refused: l.refused,
	})
	if err == nil {
		l.afterwards(l.process.Close)
	}
	return err
}

// readRepository finds the user's tools, and asks git for its settings if any of
// them could be in reach.
func (l *launch) readRepository() error {
	l.tools = toolenv.NewTools(l.Environ, l.plan.Written)
	l.plan.Git = l.tools.Git
	inReach := gitrepo.IsRoot(l.Workspace) || dirs.WithinAny(l.plan.Writable, l.home)
	if !inReach || l.tools.Find("git") == "" {
		return nil
	}
	return l.repo.ReadSettings(l.tools.Git, l.Workspace, l.home)
}

func (l *launch) survey() error {
	if l.NoSandbox {
		return nil
	}
	return l.plan.Survey()
}

func (l *launch) confine() error {
	if l.NoSandbox {
		l.afterwards(l.distrustNewRemotes)
		return nil
	}
	l.plan.Limits = l.limits
	return inOrder(l.plan.Confine, l.sayUnsupervised, l.allowPorts)
}

// distrustNewRemotes marks the remotes that an unconfined run added, since nothing
// saw it make its changes.
func (l *launch) distrustNewRemotes() {
	old := l.repo.Settings
	if !l.inSandbox && l.readRepository() == nil {
		_ = gitrepo.Distrust(l.dirs, old, l.repo.Settings) // such a run could remove the marks anyway
	}
}

// describe writes the spec with which the run is registered.
func (l *launch) describe() error {
	l.spec = api.RunSpec{
		Command: l.Command, Profile: l.Profile, Workspace: l.Workspace, Dir: l.Dir, Home: l.home, PID: l.process.PID(),
		Temp: l.plan.Temporary(), Shares: l.shares(), TakesShares: true,
		Task: l.Task, Exercise: l.Exercise, Hooked: l.wired && l.harness.Hooked(),
	}
	if l.harness != nil {
		l.spec.Harness, l.spec.Login = l.harness.Name, l.plan.Copy != nil
		l.spec.Bypasses = wiring.For(l.harness).Bypasses(l.Command, l.Environ)
	}
	l.planUndo()
	l.env = &toolenv.Env{
		Vars: l.vars, Given: l.Env, Home: l.home, Dir: l.Dir, Dirs: l.dirs, Harness: l.harness,
		InRun: l.inRun, Task: l.Task != "", Tools: l.tools, Repo: &l.repo, Scratch: l.scratch, Say: l.notes.say,
	}
	if !l.NoSandbox {
		l.env.Sandbox = &toolenv.Sandbox{
			AgentSocket: l.plan.AgentSocket(), Temp: l.plan.PrivateTemp(), Sockets: l.plan.Policy.Sockets,
			Signs: slices.Contains(l.shares(), action.Shared{Mode: action.ShareSigning}),
		}
	}
	return l.env.Describe(&l.spec)
}

func (l *launch) command() (sandbox.Command, error) {
	if err := l.offerBrowser(); err != nil {
		return sandbox.Command{}, fmt.Errorf("preparing for a login: %w", err)
	}
	if err := inOrder(l.offerEditor, l.offerClipboard); err != nil {
		return sandbox.Command{}, fmt.Errorf("preparing for the editor and the clipboard: %w", err)
	}
	if !l.NoSandbox && !l.inSandbox {
		l.vars[WhyVariable] = l.whyFile()
	}
	env, err := l.env.Child(l.info())
	if err != nil {
		return sandbox.Command{}, err
	}
	if l.Self != nil {
		return sandbox.Command{Args: append([]string{"agentctl"}, l.Self...), Env: env, Dir: l.Dir, Self: true}, nil
	}
	start := wiring.Launch{Command: l.Command, Env: env, Dir: l.scratch.Given(), Scratch: l.scratch.Work()}
	start.Seatbelt = l.underSeatbelt()
	if start.Seatbelt {
		start.Briefing = fixedBriefing
	} else if !l.NoSandbox {
		start.Briefing = Briefing
	}
	if l.plan.Copy != nil {
		start.Own, start.Copy = l.plan.Copy.Dir, l.plan.Copy.Path()
		start.Allowances, err = later.Allowances(l.dirs, l.Workspace, l.harness)
	}
	if l.wired && err == nil {
		if start.Hook, err = dirs.Program("agent-hook"); err == nil {
			err = wiring.For(l.harness).Wire(&start)
		}
	}
	return sandbox.Command{Args: start.Command, Env: start.Env, Dir: l.Dir}, err
}
