package sandbox

import (
	"cmp"
	"errors"
	"os"
	"syscall"

	"agentctl/platform/sandbox/guard"
)

// hear hands each of the keeper's events to whoever it is for.
func (p *Process) hear() {
	defer close(p.life)
	defer close(p.gone)
	for {
		var e event
		if p.events.Decode(&e) != nil {
			return
		}
		switch {
		case e.Done != 0:
			p.calls.deliver(e.Done, e)
		case e.ID != 0:
			go func() { p.send(request{Answer: p.answer(e)}) }()
		case e.Program != nil:
			p.started(e)
		case e.Serving != 0:
			tell(p.options.Serving, e.Serving)
		case e.Refusal != nil:
			tell(p.options.Refused, *e.Refusal)
		case e.Unsaved != "" && p.options.SaveFailed != nil:
			p.options.SaveFailed(e.Unsaved, keeperError{e.Error, e.Errno})
		case e.Unsaved == "":
			p.life <- e
		}
	}
}

func (p *Process) started(e event) {
	if p.options.Started != nil {
		p.options.Started(int(p.step.Load()), *e.Program)
	}
}

func tell[T any](listener func(T), news T) {
	if listener != nil {
		listener(news)
	}
}

// A keeperError is an error as it has come from the keeper.
type keeperError struct {
	text  string
	errno syscall.Errno
}

func (e keeperError) Error() string { return e.text }
func (e keeperError) Unwrap() error { return e.errno }

func (p *Process) answer(question event) *answer {
	a, o := &answer{ID: question.ID}, p.options
	switch {
	case question.Change != nil && o.Judge != nil:
		a.Ruling = o.Judge(*question.Change)
	case question.Name != nil && o.JudgeName != nil && o.JudgeName(*question.Name):
		a.Ruling = guard.Allowed
	case question.Program != nil && o.JudgeProgram != nil:
		a.Text = o.JudgeProgram(*question.Program)
		if a.Text == "" {
			p.started(question)
			a.Ruling = guard.Allowed
		}
	case question.Unsaved != "" && o.AskCopy != nil && o.AskCopy(question.Unsaved, question.Size):
		a.Ruling = guard.Allowed
	}
	return a
}

// call has the keeper serve a request, with a file if that is not nil. It may be used once Ready has returned.
func (p *Process) call(r request, file *os.File) error {
	done, ok := p.calls.await(p.gone, func(id uint64) {
		p.sending.Lock()
		defer p.sending.Unlock()
		r.ID, r.File = id, file != nil
		if r.File {
			if err := sendFile(p.sockets, file); err != nil {
				p.calls.deliver(id, event{Error: err.Error()})
				return
			}
		}
		p.send(r)
	})
	switch {
	case !ok:
		return errKeeperGone
	case done.Error != "":
		return errors.New(done.Error)
	case cmp.Or(r.Save, r.Step) != nil:
		p.step.Store(int64(cmp.Or(r.Save, r.Step).Step))
	}
	return nil
}
