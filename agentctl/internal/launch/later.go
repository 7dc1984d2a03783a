package launch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"agentctl/agentctl/internal/later"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/sandbox"
	"agentctl/platform/sandbox/guard"
)

// maxShown is how much of a file's content a question shows.
const maxShown = 2 << 10

// planLater sets up the judging of what would run later. Inside another sandbox, that one's launcher does it.
func (l *launch) planLater() error {
	if l.NoSandbox || l.inSandbox {
		return nil
	}
	notes, err := later.Recover(l.dirs, l.Workspace)
	l.sayAll(notes, err)
	l.plan.Policy.Triggers = later.Named(l.Workspace, l.home, &l.repo, l.tools.Git)
	l.later = later.NewWatch(later.Facts{
		Workspace: l.Workspace, Dir: l.Dir, Common: l.repo.Common, Writable: l.plan.Writable,
		Named: l.plan.Policy.Triggers, Remotes: l.repo.TrustedRemotes(l.dirs),
	}, l.dirs, l.tools)
	l.later.Ask, l.later.Stderr = l.askWrite, l.notes.out
	l.later.Tell = func(text string) { l.notes.notice(api.Notice{Text: text}) }
	l.later.Refuse, l.later.KeepPolicy = l.refuseWrite, l.keepPolicy
	return nil
}

func (l *launch) beginLater() error {
	l.tips.Wait()
	if l.later == nil {
		return nil
	}
	l.later.ID, l.later.Keeper, l.later.Copies = l.info().ID, l.process.Ending(), l.plan.Copies
	if l.recorder.leads && l.Recording.run != nil {
		l.later.Run = l.Recording.run
	}
	if l.plan.Copy != nil || !sandbox.Supervised { // no supervisor sees a copy change
		return l.later.Arm()
	}
	return nil
}

// serveLogin lets the gateway use the login for which the harness has stand-ins.
func (l *launch) serveLogin(conn *rpc.Conn) {
	if l.plan.Copy == nil {
		return
	}
	api.ReadLogin.Serve(conn, func(context.Context, api.None, []*os.File) (api.HarnessLogin, error) {
		return l.plan.Copy.ReadLogin()
	})
	api.SaveLogin.Serve(conn, func(_ context.Context, issued api.HarnessLogin, _ []*os.File) (api.None, error) {
		return api.None{}, l.plan.Copy.SaveLogin(issued)
	})
}

func (l *launch) judge(c guard.Change) guard.Ruling {
	if l.later == nil {
		return guard.Denied
	}
	return l.later.Judge(c)
}

func (l *launch) keepPolicy(project string) error {
	l.keptPolicy.Store(true)
	_, err := api.KeepPolicy.Call(l.ctx, l.broker(), api.KeptPolicy{Run: l.info().ID, Project: project})
	return err
}

func (l *launch) refuseWrite(path, why string) {
	l.refuse(action.Refusal{What: "write", Target: path, Why: why})
}

// askWrite puts a change to the broker. Under Observe nobody is asked, so what would act at once is refused.
func (l *launch) askWrite(q later.Question, atOnce bool) (allowed, approved bool) {
	write := api.Write{Run: l.info().ID, Path: q.Path, Program: q.Program, Concern: q.Concern}
	write.Wait = l.atTerminal() && !l.notes.drawing() // an agent that draws there tries again when it is told to
	if q.Content != nil {
		write.Content = strings.ToValidUTF8(string(q.Content[:min(len(q.Content), maxShown)]), "?")
		write.Digest = fmt.Sprintf("%x", sha256.Sum256(q.Content))
	}
	answer, err := api.DecideWrite.Call(l.ctx, l.broker(), write)
	switch {
	case err != nil:
		l.refuseWrite(q.Path, err.Error())
	case answer.Verdict != action.Allow:
		why := strings.Replace(answer.Reason, " ("+q.Path+")", "", 1)
		l.noteRefusal(action.Refusal{What: "write", Target: q.Path, Why: why}, answer.Approval != "")
	case l.info().Profile != action.Observe:
		return true, true
	case atOnce:
		l.refuseWrite(q.Path, q.Concern+"; make that change outside the run")
	default:
		return true, false
	}
	return false, false
}

// holdLater takes out what would run later. At a terminal, the user may put it back at once.
func (l *launch) holdLater() {
	if l.later == nil {
		return
	}
	held, notes, err := l.later.Settle()
	l.sayAll(notes, err)
	inFront, _ := foreground()
	if len(held) == 0 || !l.atTerminal() || !inFront || l.ctx.Err() != nil {
		return
	}
	acceptance, err := later.Accept(l.dirs, l.Workspace, held, false)
	if err != nil || acceptance.Empty() {
		l.sayAll(nil, err)
		return
	}
	acceptance.Show(l.notes.out)
	if !l.pressesYes("agentctl: this can make programs run later, outside the sandbox. Keep it? [y/N] ") {
		fmt.Fprintln(l.notes.out, "no")
		return
	}
	fmt.Fprintln(l.notes.out, "yes")
	_, err = acceptance.Apply() // the last line names what is still held
	l.sayAll(nil, err)
}

func (l *launch) atTerminal() bool {
	return l.Streams == nil && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(l.notes.out.Fd()))
}

// pressesYes waits for a key. What was typed before, or sent by the terminal at the run's bidding, does not count.
func (l *launch) pressesYes(question string) bool {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return false
	}
	defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // nothing more could be done
	keys := make([]byte, 4096)
	for waiting := []unix.PollFd{{Fd: 0, Events: unix.POLLIN}}; ; {
		if n, err := unix.Poll(waiting, quietMilliseconds); n == 0 && err == nil {
			break
		} else if err != nil {
			continue
		}
		if _, err := os.Stdin.Read(keys); err != nil {
			return false
		}
	}
	fmt.Fprint(l.notes.out, question)
	n, _ := os.Stdin.Read(keys) // then there is no key
	return strings.EqualFold(strings.TrimSpace(string(keys[:n])), "y")
}

// quietMilliseconds is how long a terminal must have sent nothing before a key counts as an answer.
const quietMilliseconds = 100

func (l *launch) sayAll(notes []string, err error) {
	for _, note := range notes {
		l.notes.say(note)
	}
	if err != nil {
		l.notes.say("what would run later could not all be held; look at agentctl diff: " + err.Error())
	}
}
