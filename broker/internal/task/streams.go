package task

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/panics"
)

// streams returns what the task gets as standard input, output and error, and a
// function that waits for the last of its output.
//
// An agent's must be pipes: on a terminal a task would start a pager or an
// editor, and the agent could type commands into that. And since the output of
// a direct task goes to the agent, it passes through the broker, which takes
// the values out.
//
// A requester that is its own launcher may send none, and keep its terminal or
// its files out of the broker's hands.
func (t *task) streams(files []*os.File, hide func(io.Reader) io.Reader) (_ []*os.File, drain func(), _ error) {
	if len(files) != 3 && (len(files) > 0 || t.launch.Beside) {
		return nil, nil, api.Errorf(api.Usage, "a task needs three descriptors: standard input, output and error")
	}
	for _, f := range files {
		if info, err := f.Stat(); t.launch.Beside && (err != nil || info.Mode()&fs.ModeNamedPipe == 0) {
			return nil, nil, api.Errorf(api.Usage, "the standard streams of a task that an agent requests must be pipes")
		}
	}
	if !t.launch.Beside || !t.launch.Spec.Direct {
		return files, func() {}, nil
	}
	var copying sync.WaitGroup
	given := files[:1:1]
	drain = func() {
		for _, w := range given[1:] {
			w.Close()
		}
		copying.Wait()
	}
	for _, out := range files[1:] {
		r, w, err := os.Pipe()
		if err == nil {
			given = append(given, w)
			copying.Go(func() {
				defer r.Close()
				_, _ = io.Copy(out, panics.Reader(hide(r)))
			})
			err = syscall.SetNonblock(int(w.Fd()), false)
		}
		if err != nil {
			drain()
			return nil, nil, fmt.Errorf("cannot relay the task's output: %w", err)
		}
	}
	return given, drain, nil
}
