package integrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// An intent is on disk, sealed in integrations/TOOL.journal, from before a
// plan's first write until after its last. It holds no copy of any file.
type intent struct {
	Steps []step `json:"steps"`
	// Managed is set if the helper is to run: the digest of the file that it
	// places, or managed.None if it removes ours.
	Managed string `json:"managed,omitzero"`
}

// A step leads from one receipt to another. Nil stands for none.
type step struct {
	Project string   `json:"project,omitzero"`
	From    *receipt `json:"from"`
	To      *receipt `json:"to"`
}

func (in *Integration) intentFile() *Change {
	return &Change{Path: filepath.Join(in.store(), in.Name+".journal"), mode: 0o600}
}

var errBusy = api.Errorf(api.Failed, "another `agentctl integrations` command is changing settings").
	WithHint("try again when it has finished")

// lock makes this the only process that changes integrations, until the file is closed.
func (in *Integration) lock() (*os.File, error) {
	if err := os.MkdirAll(in.store(), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(in.store())
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		dir.Close()
		return nil, errBusy
	}
	return dir, nil
}

// Apply makes the changes, or none of them. If it is killed, Recover settles them.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.Refusal(); err != nil {
		return err
	}
	lock, err := p.in.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	intent := p.in.intentFile()
	for _, c := range slices.Concat(p.Changes, p.receipts, []*Change{intent}) {
		if now, _, err := readFile(c.Path); err != nil || !identical(now, c.Before) {
			return api.Errorf(api.Failed, "%s has changed since the plan was made", c.Path).
				WithHint("nothing was changed; run the command again")
		}
	}
	if err := intent.write(seal(p.intent)); err != nil {
		return p.rollBack(nil, err)
	}
	// The helper comes last but for the receipts: undoing its work would take
	// another authorization, so once it has succeeded there is only going on.
	reversible, rest := slices.Concat(p.Changes, p.receipts), []*Change(nil)
	if p.Managed != nil {
		reversible, rest = p.Changes, p.receipts
	}
	for i, c := range reversible {
		if err := c.write(c.After); err != nil {
			return p.rollBack(reversible[:i+1], err)
		}
	}
	if m := p.Managed; m != nil {
		if err := p.in.helper(ctx, m.Content, m.Arguments...); err != nil &&
			(!m.changes() || !p.in.helped(p.intent.Managed)) {
			return p.rollBack(reversible, err)
		}
	}
	return commit(append(rest, intent))
}

func commit(changes []*Change) error {
	for _, c := range changes {
		if err := c.write(c.After); err != nil {
			return api.Errorf(api.Failed, "%w", err).
				WithHint("correct that, and the next `agentctl integrations` command finishes the work")
		}
	}
	return nil
}

// rollBack gives the files their bytes back, except any that something else has written since.
func (p *Plan) rollBack(written []*Change, cause error) error {
	var undo []*Change
	for _, c := range slices.Backward(written) {
		switch now, _, _ := readFile(c.Path); {
		case identical(now, c.After):
			undo = append(undo, &Change{Path: c.Path, After: c.Before, mode: c.mode, dirs: c.dirs})
		case identical(now, c.Before):
			c.prune()
		default:
			return errors.Join(cause, p.in.settle(&p.intent))
		}
	}
	if err := commit(append(undo, p.in.intentFile())); err != nil {
		return fmt.Errorf("%w; and rolling back failed: %w", cause, err)
	}
	return api.Errorf(rpc.AsError(cause).Code, "%w", cause).WithHint("nothing was changed; correct that and try again")
}

// Recover settles a change that was interrupted, and reports whether there was one.
func (in *Integration) Recover() (bool, error) {
	if _, err := os.Stat(in.intentFile().Path); err != nil {
		return false, nil
	}
	lock, err := in.lock()
	if err != nil {
		return false, err
	}
	defer lock.Close()
	j, err := unseal[intent](in.intentFile().Path)
	if j == nil {
		return false, err
	}
	return true, in.settle(j)
}

// settle rolls an install back and finishes a removal. If the helper was to
// run, whether it did decides instead.
func (in *Integration) settle(j *intent) error {
	p := &Plan{in: in}
	for _, s := range j.Steps {
		keep, drop := s.From, s.To
		if (j.Managed == "" && s.To == nil) || (j.Managed != "" && in.helped(j.Managed)) {
			keep, drop = s.To, s.From
		}
		if err := errors.Join(p.retire(drop, keep), p.establish(keep, keep), p.record(s.Project, keep)); err != nil {
			return fmt.Errorf("an interrupted change cannot be settled: %w", err)
		}
	}
	all := slices.Concat(p.Changes, p.receipts)
	for _, c := range all {
		litter, _ := filepath.Glob(filepath.Join(filepath.Dir(c.Path), ".agentctl-*.tmp"))
		for _, name := range litter {
			_ = os.Remove(name) // half of a write; harmless if it stays
		}
	}
	all = slices.DeleteFunc(all, func(c *Change) bool { return c.After != nil && identical(c.Before, c.After) })
	return commit(append(all, in.intentFile()))
}
