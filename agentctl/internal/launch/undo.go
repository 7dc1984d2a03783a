package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"agentctl/agentctl/internal/changes"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/sandbox"
	"agentctl/platform/undo"
)

// A Recording is a run's part of the store for undo. The tasks that a run starts share it, and so its steps.
// The zero Recording has not begun.
type Recording struct {
	mu      sync.Mutex
	run     *changes.Run
	keepers []*sandbox.Process
	// mirror takes the keepers' place where they cannot supervise. With whole, it is compared only at the end.
	mirror *undo.Mirror
	whole  bool
	step   int
	// calls are the records of the tool calls that began each step from 1 on, and steps the other way round.
	calls []uint64
	steps map[uint64]int
}

// A recorder is a launch's own state for undo.
type recorder struct {
	// leads says that the Recording is this run's, and not that of the run whose task it is.
	leads bool
	// stop ends the goroutine that follows the log, which closes stopped when it has read all.
	stop, stopped chan struct{}
}

// saves reports whether this launch saves changes. A nested run's are saved by the run around it.
func (l *launch) saves() bool { return !l.NoSandbox && !l.inSandbox }

// planUndo comes before the run is registered.
func (l *launch) planUndo() {
	l.Recording = cmp.Or(l.Recording, new(Recording))
	l.Recording.mu.Lock()
	defer l.Recording.mu.Unlock()
	l.recorder.leads = l.Recording.run == nil && !l.inSandbox
	l.spec.Steps = l.recorder.leads && l.saves()
}

// beginUndo puts the run in the store, and has the keeper save what the command changes.
func (l *launch) beginUndo() (err error) {
	r := l.Recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.recorder.leads {
		r.run, err = changes.Open(l.dirs).Begin(changes.Info{
			ID: l.info().ID, Kind: changes.KindRun, Workspace: l.Workspace, Unsaved: !l.saves(),
			Command: l.info().Command, Compared: !sandbox.Supervised,
		})
	}
	switch {
	case !l.saves():
		if l.recorder.leads && !l.notes.quiet {
			l.notes.say("there is no undo for this run: only the sandbox can save what a command changes")
		}
		return nil // such a run needs no store
	case err == nil:
		err = l.save(r)
	}
	if err != nil {
		return api.Errorf(api.Failed, "cannot keep this run's changes for undo: %w", err).
			WithHint("make room in " + l.dirs.UserState + ", or check its permissions")
	}
	return nil
}

func (l *launch) save(r *Recording) error {
	roots := append([]string{l.Workspace}, l.plan.Write...)
	if l.repo.Common != "" && !strings.HasPrefix(l.repo.Common, l.Workspace+"/") {
		roots = append(roots, l.repo.Common)
	}
	begin := l.supervise
	if !sandbox.Supervised {
		begin = l.clone
	}
	if err := begin(r, roots); err != nil {
		return err
	}
	if l.recorder.leads {
		l.recorder.stop, l.recorder.stopped = make(chan struct{}), make(chan struct{})
		go l.follow(r.run.Watch())
	}
	return nil
}

// supervise has the keeper save each file before it changes.
func (l *launch) supervise(r *Recording, roots []string) error {
	dir, err := r.run.Directory()
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := l.process.Save(dir, r.step, l.info().Undo.CopyBytes); err != nil {
		return err
	}
	for _, root := range roots {
		if err := l.saveRoot(root); err != nil {
			return err
		}
	}
	r.keepers = append(r.keepers, l.process)
	return nil
}

// saveRoot has changes to a path saved. It must come before the command can write there.
func (l *launch) saveRoot(path string) error {
	if !l.saves() {
		return nil
	}
	return cmp.Or(l.later.AddRoot(path), l.process.SaveRoot(path))
}

func (l *launch) serveSteps(conn *rpc.Conn) {
	api.BeginStep.Serve(conn, func(_ context.Context, call api.Step, _ []*os.File) (api.None, error) {
		err := l.Recording.begin(call)
		if err != nil {
			l.notes.notice(api.Notice{Text: "a tool call was denied: " + err.Error()})
		}
		return api.None{}, err
	})
}

// begin starts a call's step. Calls that a model proposes together are allowed together, and then begun again one by
// one, as the harness's hook reports each.
func (r *Recording) begin(call api.Step) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.run == nil {
		return errors.New("the run has not begun")
	}
	if r.whole {
		return nil
	}
	number := r.steps[call.Seq]
	if number == 0 {
		number = len(r.calls) + 1
		step := changes.Step{Number: number, Time: time.Now(), Tool: call.Tool, Text: call.Text, Seq: call.Seq}
		if err := r.run.AddStep(step); err != nil {
			return fmt.Errorf("cannot record the step for undo: %w", err)
		}
		if r.steps == nil {
			r.steps = map[uint64]int{}
		}
		r.calls, r.steps[call.Seq] = append(r.calls, call.Seq), number
	}
	if number == r.step {
		return nil
	}
	if r.mirror != nil {
		if err := r.mirror.Compare(r.step, false); err != nil {
			return err
		}
	}
	r.step = number
	for i, keeper := range r.keepers {
		// Any but the first is a task's, which may have just ended.
		if err := keeper.Step(number); err != nil && i == 0 {
			return err
		}
	}
	return nil
}

// askCopy is for a file that is too large to be copied unasked.
func (l *launch) askCopy(path string, size int64) bool {
	answer, err := api.DecideCopy.Call(l.ctx, l.broker(), api.Copy{Run: l.info().ID, Path: path, Bytes: size})
	return err == nil && answer.Verdict == action.Allow
}

func (l *launch) saveFailed(path string, err error) {
	l.notes.notice(api.Notice{
		Text: fmt.Sprintf("%s was not changed, since it could not be saved for undo: %v", path, err),
	})
}

// settleChanges follows the command's end. From then on the run's log is whole, and all of it has been reported.
func (l *launch) settleChanges() {
	r := l.Recording
	r.mu.Lock()
	r.keepers = slices.DeleteFunc(r.keepers, func(p *sandbox.Process) bool { return p == l.process })
	l.compareLast(r)
	r.mu.Unlock()
	if l.recorder.stop != nil {
		close(l.recorder.stop)
		r.run.ReadAhead()
		<-l.recorder.stopped
	}
}

// endUndo records how the run ended, and returns what its last line says of its changes.
func (l *launch) endUndo(result *Result) string {
	if !l.recorder.leads || l.Recording.run == nil {
		return ""
	}
	run := l.Recording.run
	run.Private = l.privateChanges()
	all, err := run.End(result.Exit)
	if err != nil && l.saves() {
		l.notes.say("cannot record the end of the run for undo: " + err.Error())
	}
	limits := changes.Limits{Age: time.Duration(l.info().Undo.Days) * 24 * time.Hour, Bytes: l.info().Undo.Bytes}
	l.afterwards(func() { _ = run.Tidy(limits) }) // the next run tries again
	result.Changes, result.Saved = run.List(all), l.saves()
	if len(all) == 0 {
		return ""
	}
	var held []string
	for _, c := range result.Changes {
		if c.Held {
			held = append(held, c.Path)
		}
	}
	text := fmt.Sprintf("; files: %s (agentctl diff, agentctl undo)", changes.Count(all))
	if len(held) > 0 {
		text += "; held: " + some(held) + " (agentctl accept PATH)"
	}
	return text
}
