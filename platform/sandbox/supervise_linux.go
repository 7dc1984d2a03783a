package sandbox

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sandbox/network"
	"agentctl/platform/undo"
)

const (
	// maxRefusals is how many different refusals of one step the launcher hears of, and as many missing paths.
	maxRefusals = 1000
	// maxRecorded is how many bytes of a program's arguments go to the launcher, unless it is to judge them.
	maxRecorded = 1024
)

// supervision is what a keeper keeps for its guard.
type supervision struct {
	view  *view
	guard *guard.Guard
	saver *undo.Saver
	// gateway is where its listener is.
	gateway netip.AddrPort
	network *network.Network

	mu      sync.Mutex
	refused map[bool]map[guard.Refusal]bool // in this step, by whether they are Missing
}

// supervise puts this thread, and so the command, under a guard.
func (k *keeper) supervise(v *view) (err error) {
	k.view = v
	k.forgetRefusals()
	config := guard.Config{
		Nested: k.Nested,
		Watch: v.screen(k.watch, func(c guard.Change) bool {
			return k.ask(event{Name: &c}).Ruling == guard.Allowed
		}),
		Judge:   func(c guard.Change) guard.Ruling { return k.ask(event{Change: &c}).Ruling },
		Refused: k.refuse,
		Starts:  k.starts,
		Made:    v.isMade,
		Granted: v.isGranted,
		Settled: v.settled,
	}
	for fd := range k.files {
		if k.passes(fd) {
			config.Inherited = append(config.Inherited, fd)
		}
	}
	if err := k.connectNetwork(&config); err != nil {
		return err
	}
	k.guard, err = guard.Start(config)
	return err
}

func (k *keeper) forgetRefusals() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refused = map[bool]map[guard.Refusal]bool{false: {}, true: {}}
}

func (k *keeper) refuse(r guard.Refusal) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if told := k.refused[r.Missing]; !told[r] && len(told) < maxRefusals {
		told[r] = true
		k.send(event{Refusal: &r})
	}
}

func (k *keeper) starts(p guard.Program) string {
	if k.Policy.JudgePrograms {
		if a := k.ask(event{Program: &p}); a.Ruling != guard.Allowed {
			return cmp.Or(a.Text, "agentctl: "+p.Path+" could not be decided")
		}
		return ""
	}
	size := 0
	for i, argument := range p.Args {
		size += len(argument) + 1
		if size > maxRecorded { // a part of an argument could be a part of a secret, which nothing would mask
			p.Args = append(p.Args[:i], "...")
			break
		}
	}
	k.send(event{Program: &p})
	return ""
}

// serve does what the launcher has called for. The file, if any, is its to close.
func (k *keeper) serve(r request, file *os.File) (err error) {
	switch {
	case r.Save != nil:
		defer file.Close()
		k.saver, err = undo.NewSaver(file, undo.Options{
			Step: r.Save.Step, MaxCopy: r.Save.MaxCopy,
			Ask: func(path string, size int64) bool {
				return k.ask(event{Unsaved: path, Size: size}).Ruling == guard.Allowed
			},
			Failed: func(path string, err error) {
				errno, _ := errors.AsType[unix.Errno](err)
				k.send(event{Unsaved: path, Error: err.Error(), Errno: errno})
			},
		})
		return err
	case r.Root != "" && k.saver != nil:
		k.saver.AddRoot(r.Root, file)
		return k.guard.Save(k.saver)
	case r.Login != "" && k.network != nil:
		k.network.LogIn(r.Login)
		return nil
	case r.Show != nil:
		return k.view.share(r.Show)
	case r.Withdraw != nil:
		return k.view.withdraw(r.Withdraw)
	case r.Step != nil:
		k.forgetRefusals()
		return k.saver.Step(r.Step.Step)
	}
	file.Close()
	return errors.ErrUnsupported
}

// tidy runs once nothing of the command's is left.
func (k *keeper) tidy() {
	if k.guard != nil {
		k.guard.Close()
		k.view.saveLayers()
	}
	_ = k.saver.Close() // the log is whole without the last stamps
}

// Save has every change of the command's saved in a run's directory, in the paths that SaveRoot adds.
// A copy of more than maxCopy bytes needs AskCopy's consent.
func (p *Process) Save(run *os.File, step int, maxCopy int64) error {
	return p.call(request{Save: &saving{Step: step, MaxCopy: maxCopy}}, run)
}

// SaveRoot has changes to a path, and to all below it, saved from now on.
func (p *Process) SaveRoot(path string) error {
	root, err := os.OpenFile(path, unix.O_PATH, 0) // on the machine's own mount, from which files can be linked
	if err != nil {
		return err
	}
	defer root.Close()
	return p.call(request{Root: path}, root)
}

// Step begins a step. When it returns, the callbacks that do not wait have had all of the last one's events.
func (p *Process) Step(n int) error { return p.call(request{Step: &saving{Step: n}}, nil) }

func (k *keeper) privateChanges() []PrivateChange {
	if k.view == nil {
		return nil
	}
	return k.view.kept.list()
}

// ask waits for the launcher's answer, which is the zero one if it has gone.
func (k *keeper) ask(e event) answer {
	a, _ := k.questions.await(k.gone, func(id uint64) {
		e.ID = id
		k.send(e)
	})
	return a
}
