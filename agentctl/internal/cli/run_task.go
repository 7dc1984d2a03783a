package cli

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/taskrun"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/platform/desktop"
	"agentctl/platform/dirs"
)

func newTaskExecCommand() *cobra.Command {
	return &cobra.Command{
		Use: taskrun.ExecCommand, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return exitStatus{launch.ExitDenied, api.Errorf(api.Denied, "%w", taskrun.Exec(args)).
				WithHint("nothing was run; request the task again")}
		},
	}
}

// runTask requests the command as a task, waits for its approval, and runs it.
func runTask(cmd *cobra.Command, o launch.Options, secrets []string, direct bool) error {
	if len(secrets) == 0 {
		return api.Errorf(api.Usage, "--direct needs a secret to deliver").WithHint("add: --secret NAME")
	}
	var reported atomic.Bool
	report := o.Report
	if report != nil {
		o.Report = func(result launch.Result, err error) (launch.Result, error) {
			reported.Store(true)
			return report(result, err)
		}
	}
	status, err := requestTask(cmd, o, api.TaskSpec{Secrets: secrets, Direct: direct}, dirs.RunSocket() != "")
	switch {
	case err == nil:
	case api.Is(err, api.Denied), api.Is(err, api.Aborted):
		status = launch.ExitDenied
	case api.Is(err, taskrun.NoCommand):
		status = launch.ExitNotFound
	default:
		status = launch.ExitSetup
	}
	if report != nil && !reported.Load() { // it was refused, or another launcher ran it
		result, err := report(launch.Result{Exit: status}, err)
		return exitStatus{result.Exit, err}
	}
	return exitStatus{status, err}
}

func requestTask(cmd *cobra.Command, o launch.Options, spec api.TaskSpec, inRun bool) (int, error) {
	conn, id, err := approvedTask(cmd, o, spec, inRun)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if inRun {
		return taskrun.ExecuteBeside(cmd.Context(), conn, id)
	}
	return taskrun.ExecuteHere(cmd.Context(), conn, id)
}

// approvedTask asks to run o's command with spec's secrets. It returns once that
// is approved, with the only connection that can execute the task. With piped,
// the task's streams are those given to task.Execute, and nothing is asked on
// the terminal.
func approvedTask(
	cmd *cobra.Command, o launch.Options, spec api.TaskSpec, piped bool,
) (_ *rpc.Conn, id string, err error) {
	inRun := dirs.RunSocket() != ""
	if flags := taskrun.Flags(o); inRun && len(flags) > 0 {
		return nil, "", api.Errorf(api.Usage, "a task that is requested inside a run cannot have %s", flags[0]).
			WithHint("leave it out: the task gets a sandbox like this run's")
	}
	spec.Command, spec.Dir = o.Command, o.Dir
	for _, variable := range o.Env {
		if value, set := os.LookupEnv(variable); set {
			variable += "=" + value
		} else if !strings.Contains(variable, "=") {
			return nil, "", api.Errorf(api.Usage, "--env %s: no such variable is set", variable)
		}
		spec.Env = append(spec.Env, variable)
	}
	conn, err := client.Agent(cmd.Context(), o.Start)
	if err != nil {
		return nil, "", err
	}
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	o.Serve = nil
	if err := taskrun.ServeOwn(conn, o, piped); err != nil {
		return nil, "", err
	}
	client.ServeFiles(conn)

	person := &requester{cmd: cmd}
	canBeAsked := atTerminal() && !piped
	if !inRun && (canBeAsked || cmd.Flags().Changed(passphraseFlag)) {
		if err := person.connect(); err != nil {
			return nil, "", err
		}
		defer person.operator.Close()
	}
	if id, err = taskrun.Request(cmd.Context(), conn, spec, person.waiting); err == nil {
		err = person.unlock()
	}
	return conn, id, err
}

func atTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) || term.IsTerminal(int(os.Stderr.Fd()))
}

// A requester is whoever asked for a task. One outside every run, with a
// terminal or the passphrase, is an operator too.
type requester struct {
	cmd      *cobra.Command
	operator *rpc.Conn
	// proven is set once the passphrase, if there is one, has been presented.
	proven bool
}

func (r *requester) connect() (err error) {
	r.proven = r.cmd.Flags().Changed(passphraseFlag)
	if r.proven {
		r.operator, err = operator(r.cmd, client.IfRunning)
	} else {
		r.operator, err = client.Operator(r.cmd.Context(), client.IfRunning)
	}
	return err
}

// waiting answers the task's question if it can, or else says who must.
func (r *requester) waiting(w api.Waiting) error {
	ctx, out := r.cmd.Context(), r.cmd.ErrOrStderr()
	if r.operator == nil {
		fmt.Fprintf(out, "agentctl: this task waits %v for a person to run, in another terminal: agentctl approve %s\n",
			time.Until(w.Until).Round(time.Minute), w.Approval)
		if dirs.RunSocket() == "" { // inside a run, its launcher does this
			_ = desktop.Notify(desktop.Notification{
				Title: "agentctl", Text: "A task needs approval: agentctl approve " + w.Approval,
			})
		}
		return nil
	}
	question, err := api.GetPending.Call(ctx, r.operator, api.Target{ID: w.Approval})
	if api.Is(err, api.Usage) {
		return nil // someone else has answered
	} else if err != nil {
		return err
	}
	fmt.Fprintln(out, view.Block("  | ", question.Action.Text))
	if err := r.consent(); err != nil {
		return err
	}
	_, err = api.Approve.Call(ctx, r.operator, api.Answer{ID: question.ID, Digest: question.Digest})
	if api.Is(err, api.Usage) {
		return nil
	}
	return err
}

// consent is the person's one step: the passphrase if there is one, or else a yes.
func (r *requester) consent() error {
	if r.proven {
		return nil
	}
	status, err := api.Status.Call(r.cmd.Context(), r.operator, api.None{})
	if err != nil {
		return err
	}
	r.proven = true
	if status.Passphrase {
		fmt.Fprintln(r.cmd.ErrOrStderr(), "Your passphrase approves this task; Ctrl-C declines it.")
		return authenticate(r.cmd, r.operator)
	}
	if answer, _ := askVisible("Run this task? [y/N] "); !strings.EqualFold(answer, "y") &&
		!strings.EqualFold(answer, "yes") {
		return api.Errorf(api.Aborted, "the task was not approved").WithHint("nothing was run; answer y to run it")
	}
	return nil
}

// unlock opens the vault for a task that an earlier approval covers.
func (r *requester) unlock() error {
	if r.operator == nil {
		return nil
	}
	vault, err := api.GetVault.Call(r.cmd.Context(), r.operator, api.None{})
	if err != nil || vault.Unlocked || r.proven || !vault.Passphrase {
		return err
	}
	return authenticate(r.cmd, r.operator)
}
