package task

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/engine"
	"agentctl/broker/internal/grant"
	"agentctl/broker/rpc"
)

// MaxSpec bounds a task's arguments and variables together, in bytes.
const MaxSpec = 256 << 10

// Vault is what tasks need of the vault. They never see a value.
type Vault interface {
	List() ([]api.SecretInfo, error)
	// Ready opens the vault if it can, or says why it cannot.
	Ready() error
}

// pinPatience is how long a launcher has to say what a task would run.
const pinPatience = 20 * time.Second

// A Service serves the task methods. It is safe for concurrent use.
type Service struct {
	Broker *core.Broker
	Vault  Vault
	Grants *grant.Table

	table table
}

// A Requester is a connection that asks for a task.
type Requester struct {
	// Context ends with the connection, the process that opened it, or Run.
	Context context.Context
	Conn    *rpc.Conn
	PID     int
	// Run is the run that the broker places the connection in, if any.
	Run *authority.Run
}

// Request returns the ID of a task once a person has approved it.
func (s *Service) Request(from Requester, spec api.TaskSpec) (id string, err error) {
	t := &task{owner: from.Conn, launcher: from.Conn, requester: from.Run}
	for run := range from.Run.Lineage() {
		if run.Confined { // the last is the outermost sandbox, and its owner is in none
			t.launcher, t.launch.Beside = run.Owner, true
		}
	}
	if t.terms, err = s.terms(&spec); err != nil {
		return "", err
	}
	if err := s.table.add(from.Context, t); err != nil {
		return "", err
	}
	t.launch.ID, t.launch.Spec = t.id, spec
	if from.Run != nil {
		detach := context.AfterFunc(from.Run.Context(), func() { s.table.end(t, errRequesterGone) })
		context.AfterFunc(t.ctx, func() { detach() })
	}
	if err := s.ask(from, t); err != nil {
		if t.ctx.Err() != nil {
			err = t.ended()
		}
		s.table.end(t, err)
		return "", err
	}
	return t.id, nil
}

// terms checks a spec, and says what each of its secrets would be granted for.
func (s *Service) terms(spec *api.TaskSpec) (terms []grant.Terms, _ error) {
	text := strings.Join(slices.Concat(spec.Command, spec.Env, spec.Secrets, []string{spec.Dir}), " ")
	switch {
	case len(spec.Command) == 0 || len(spec.Secrets) == 0 || !filepath.IsAbs(spec.Dir) || strings.Contains(text, "\x00"):
		return nil, api.Errorf(api.Usage, "a task needs a command, a secret and an absolute directory")
	case len(text) > MaxSpec:
		return nil, api.Errorf(api.Usage, "the task's arguments are over the limit of %d KiB", MaxSpec>>10)
	}
	index, err := s.Vault.List()
	if err != nil {
		return nil, err
	}
	spec.Secrets = slices.Compact(slices.Sorted(slices.Values(spec.Secrets)))
	for _, name := range spec.Secrets {
		i := slices.IndexFunc(index, func(info api.SecretInfo) bool { return info.Name == name })
		if i < 0 {
			return nil, api.Errorf(api.Usage, "the vault has no secret named %.128q", name).
				WithHint("add it, in your own terminal, with: agentctl secret set NAME --host HOST")
		}
		term := grant.Terms{Secret: index[i], Scope: index[i].SecretScope}
		if len(term.Scope.Hosts) == 0 && !spec.Direct {
			return nil, api.Errorf(api.Usage, "%s is bound to no host, so the gateway has nowhere to send it", name).
				WithHint("set it again with --host HOST, or give the command the real value with --direct")
		}
		if !spec.Service {
			term.Scope = grant.WithDefaults(term.Scope)
		}
		terms = append(terms, term)
	}
	return terms, nil
}

// ask has the task pinned, and then decided.
func (s *Service) ask(from Requester, t *task) (err error) {
	ctx, cancel := context.WithTimeout(t.ctx, pinPatience)
	defer cancel()
	t.launch.Pin, err = api.PinTask.Call(ctx, t.launcher, t.launch)
	unanswered := api.Is(err, rpc.MethodNotFound) || (err != nil && ctx.Err() != nil)
	switch {
	case unanswered && t.launch.Beside:
		return api.Errorf(api.Unsupported, "the launcher of this run does not start tasks").
			WithHint("request it from outside this run")
	case unanswered:
		return api.Errorf(api.Unsupported,
			"outside a confined run a requester starts its own task, and this one did not answer %s",
			api.PinTask.Name).WithHint("start the requester with agentctl run, or see Tasks in the protocol's manual")
	case err != nil:
		return err
	}
	question, err := t.action()
	if err != nil {
		return err
	}
	run := from.Run
	if run == nil { // a question needs a run, and the task's own does not exist yet
		origin := core.Origin{Context: t.ctx, Owner: from.Conn, OwnerPID: from.PID}
		if run, err = s.Broker.NewRun(origin,
			api.RunSpec{Command: t.launch.Spec.Command, Workspace: t.launch.Pin.Workspace}); err != nil {
			return err
		}
		defer run.End(authority.ErrFinished)
	}
	until := time.Now().Add(Wait)
	out := s.Broker.Engine.Decide(t.ctx, run,
		engine.Question{Action: question, Via: engine.ViaSocket, Wait: Wait, Held: func(id string) {
			// a lost owner ends the wait
			_ = api.TaskWaiting.Notify(t.owner, api.Waiting{Task: t.id, Approval: id, Until: until})
		}})
	switch {
	case !out.Allowed():
		return api.Errorf(api.Denied, "the task was denied (rule %s): %s", out.Rule, out.Reason).
			WithHint("see what happened with: agentctl audit log")
	case out.Approval == "":
		return api.Errorf(api.Denied, "rule %s allowed the task, but only a person can release a secret", out.Rule)
	}
	return s.table.approve(t, out.Approval)
}

// Execute has the launcher run an approved task on the given standard streams,
// and returns its exit status. The task is over when it returns.
func (s *Service) Execute(owner *rpc.Conn, id string, files []*os.File) (api.TaskExit, error) {
	t, err := s.table.owned(owner, id)
	if err != nil {
		return api.TaskExit{}, err
	}
	ticket, err := s.table.begin(t)
	if err != nil {
		return api.TaskExit{}, err
	}
	defer s.table.end(t, errFinished)
	if err := s.Vault.Ready(); err != nil {
		return api.TaskExit{}, err
	}
	streams, drain, err := t.streams(files, func(r io.Reader) io.Reader { return s.table.hidden(t, r) })
	if err != nil {
		return api.TaskExit{}, err
	}
	defer drain()
	launch := t.launch
	launch.Ticket = ticket
	// Not under the task's context: once it is ended, the launcher still has to
	// stop the command before its requester goes on.
	exit, err := api.StartTask.Call(owner.Context(), t.launcher, launch, streams...)
	if cause := s.table.interruption(t); cause != nil {
		return api.TaskExit{}, ended(cause)
	}
	return exit, err
}

// Signal passes a signal from a task's owner to its launcher.
func (s *Service) Signal(owner *rpc.Conn, signal api.TaskSignal) error {
	t, err := s.table.owned(owner, signal.ID)
	if err == nil {
		_, err = api.ForwardSignal.Call(t.ctx, t.launcher, signal)
	}
	return err
}

// Finish ends a task at its owner's request.
func (s *Service) Finish(owner *rpc.Conn, id string) error {
	t, err := s.table.owned(owner, id)
	if err == nil {
		s.table.end(t, errFinished)
	}
	return err
}

// Revoke ends the task with the ID, or all those that an approval let run.
func (s *Service) Revoke(id string) (found bool) {
	return id != "" && s.table.endEach(errRevoked, func(t *task) bool { return t.id == id || t.approval == id }) > 0
}

// EndAll ends every task, whatever its state.
func (s *Service) EndAll(cause error) { s.table.endEach(cause, func(*task) bool { return true }) }

// Parent returns the run that requested the task with this ticket, or nil.
func (s *Service) Parent(ticket string) (*authority.Run, error) {
	t, err := s.table.redeem(ticket, nil)
	if err != nil {
		return nil, err
	}
	return t.requester, nil
}

// Grant spends the ticket in a new run's spec, and returns that run's grants.
func (s *Service) Grant(run *authority.Run, holder grant.Holder) (*grant.Set, error) {
	t, err := s.table.redeem(run.Spec.Task, run)
	if err != nil {
		return nil, err
	}
	if t.launch.Beside && (!run.Confined || run.Entry != run) {
		return nil, api.Errorf(api.Denied, "a task that an agent requests needs a sandbox of its own")
	}
	set, err := s.Grants.ForTask(holder, t.terms, run.Spec.Keys, t.launch.Spec.Direct, func(cause error) {
		if run.Alive() { // otherwise it is the run's end that ended the grant
			s.table.end(t, cause)
		}
	})
	if err != nil {
		return nil, api.Errorf(api.Denied, "%w", err)
	}
	return set, nil
}
