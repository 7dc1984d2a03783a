package integrate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/wiring"
	"agentctl/broker/api"
	"agentctl/broker/userfs"
	"agentctl/platform/durable"
)

// MaxFile is the largest settings file that is read.
const MaxFile = 64 << 20

// A Change replaces one file's bytes. Nil stands for no file.
type Change struct {
	Path          string // with symbolic links resolved, so that they survive
	Before, After []byte

	mode fs.FileMode
	// dirs are removed with the file, if they are empty.
	dirs []string
}

// Diff is the change in unified form.
func (c *Change) Diff() string {
	label := func(data []byte) string {
		if data == nil {
			return os.DevNull
		}
		return c.Path
	}
	return udiff.Unified(label(c.Before), label(c.After), string(c.Before), string(c.After))
}

func identical(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// readFile returns nil if there is no file, with the mode that a new one gets.
func readFile(path string) ([]byte, fs.FileMode, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0o600, nil
	case err != nil:
		return nil, 0, err
	case !info.Mode().IsRegular():
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxFile:
		return nil, 0, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxFile>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, 0, err
	}
	return data, info.Mode().Perm(), nil
}

func readDocument(path string) (*settings.Document, error) {
	data, _, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return settings.Parse(path, data)
}

// missing lists path and the directories above it that do not exist, innermost first.
func missing(path string) (names []string) {
	for ; ; path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return names
		}
		names = append(names, path)
	}
}

func (c *Change) write(data []byte) error {
	dir := filepath.Dir(c.Path)
	if data != nil {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return durable.WriteFile(c.Path, data, c.mode)
	}
	err := os.Remove(c.Path)
	if err == nil {
		err = durable.SyncDir(dir)
	}
	c.prune()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (c *Change) prune() {
	for _, dir := range c.dirs {
		_ = os.Remove(dir) // one that has come to hold something stays
	}
}

// change returns the plan's working copy of a file.
func (p *Plan) change(path string) (*Change, error) {
	resolved, err := userfs.Local.Resolve(path)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(p.Changes, func(c *Change) bool { return c.Path == resolved }); i >= 0 {
		return p.Changes[i], nil
	}
	data, mode, err := readFile(resolved)
	if err != nil {
		return nil, badFile(err)
	}
	c := &Change{Path: resolved, Before: data, After: data, mode: mode, dirs: missing(filepath.Dir(resolved))}
	p.Changes = append(p.Changes, c)
	return c, nil
}

func (p *Plan) document(path string) (*settings.Document, error) {
	c, err := p.change(path)
	if err != nil {
		return nil, err
	}
	doc, err := settings.Parse(path, c.After)
	return doc, badFile(err)
}

func badFile(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.Usage, "%w", err).WithHint("nothing was changed; correct the file and try again")
}

// edit runs change on the working copy of f, and keeps f's scaffold up to date.
func (p *Plan) edit(f *file, change func(*settings.Document) error) error {
	doc, err := p.document(f.Path)
	if err != nil {
		return err
	}
	doc.Scaffold = f.Scaffold
	if err := change(doc); err != nil {
		return badFile(err)
	}
	c, err := p.change(f.Path)
	f.Scaffold = doc.Scaffold
	if err == nil && !bytes.Equal(c.After, doc.Bytes()) {
		c.After = doc.Bytes()
	}
	return err
}

// retire takes out whatever old has and keep has not. It updates old's scaffolds.
func (p *Plan) retire(old, keep *receipt) error {
	for _, f := range slices.Backward(old.files()) {
		c, err := p.change(f.Path)
		if err != nil {
			return err
		}
		kept := keep.file(f.Path)
		gone := slices.DeleteFunc(slices.Clone(f.Entries), func(e entry) bool { return kept.find(e) != nil })
		if len(gone) > 0 {
			err = p.edit(f, func(doc *settings.Document) error {
				for _, e := range slices.Backward(gone) {
					if err := e.undo(doc); err != nil {
						return err
					}
				}
				return doc.Tidy()
			})
		}
		if err != nil {
			return err
		}
		ours := f.Whole != "" || len(f.Made) > 0
		if kept == nil && ours && string(c.After) == f.Whole {
			c.After = nil
		}
		if len(f.Made) > 0 {
			c.dirs = f.Made[1:]
		}
	}
	return nil
}

// establish makes all of r hold, and completes r with what is needed to undo it.
func (p *Plan) establish(r, old *receipt) error {
	for _, f := range r.files() {
		c, err := p.change(f.Path)
		if err != nil {
			return err
		}
		prior := old.file(f.Path)
		if prior != nil {
			f.Scaffold, f.Made = prior.Scaffold, prior.Made
		} else {
			f.Made = missing(c.Path)
		}
		if f.Whole != "" {
			if prior == nil && c.After != nil && !bytes.HasPrefix(c.After, []byte(wiring.OwnFileNotice)) {
				return badFile(fmt.Errorf("%s exists, and agentctl did not write it", f.Path))
			}
			c.After = []byte(f.Whole)
			continue
		}
		err = p.edit(f, func(doc *settings.Document) error {
			for i := range f.Entries {
				if err := f.Entries[i].apply(doc, prior.find(f.Entries[i])); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
