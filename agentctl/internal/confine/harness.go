package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"agentctl/agentctl/internal/homecopy"
	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/harness"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
)

// elsewhere is where a copy is shown when the run can write the harness's real directory too.
const elsewhere = "/run/agentctl-home"

// copyHarnesses gives the run's harness a copy of its directory. Any run may write another's name in its own home, so
// those are looked at afterwards too.
func (c *Plan) copyHarnesses() error {
	if c.Nested || c.Task != nil {
		return nil // the one has its parent's, and the other is to have nothing that an agent wrote
	}
	for _, h := range harness.All() {
		moved := c.Vars[h.Files.Variable]
		if moved != "" && !filepath.IsAbs(moved) {
			moved = filepath.Join(c.Dir, moved)
		}
		copied := &homecopy.Copy{Harness: h.Name, Root: c.PrivateHome, Folders: []string{c.Workspace}, Linked: !layered}
		copied.Dir, copied.Beside = h.Files.Locate(c.Home, moved)
		if runtime.GOOS == "darwin" {
			copied.Keychain = homecopy.KeychainOf(h, c.Vars["USER"], c.Vars[h.Files.Variable])
		}
		if c.Repo.Common != "" {
			copied.Folders = append(copied.Folders, filepath.Dir(c.Repo.Common))
		}
		copied.InHome = layered && moved == "" && !dirs.WithinAny(c.Writable, copied.Dir)
		name := h.Name
		if !copied.InHome {
			name += "-" + rundir.Digest(copied.Dir)
			copied.Root = filepath.Join(c.store, "harnesses", name, h.Files.Dir)
		}
		copied.State = filepath.Join(homecopy.StateDir(c.Dirs, c.Workspace), name+".json")
		if h == c.Harness {
			c.Copy = copied
			if err := c.showCopy(copied); err != nil {
				return fmt.Errorf("cannot copy %s's settings for the run: %w", h.Title, err)
			}
		}
		if h == c.Harness || copied.InHome {
			c.Copies = append(c.Copies, copied)
		}
	}
	return nil
}

func (c *Plan) showCopy(copied *homecopy.Copy) error {
	mounts, err := copied.Renew()
	if err != nil {
		return err
	}
	p, files, at := c.Policy, &c.Harness.Files, copied.Dir
	switch {
	case copied.InHome:
	case !layered:
		at = copied.Root
		p.Writable = append(p.Writable, at)
	default:
		at = dirs.Resolve(at)
		if dirs.WithinAny(c.Writable, at) {
			at = filepath.Join(elsewhere, files.Dir)
		}
		p.Kept = append(p.Kept, sandbox.Kept{Path: at, Source: copied.Root})
	}
	if !copied.InHome {
		c.Vars[files.Variable] = at
		if files.VariableIsHome {
			c.Vars[files.Variable] = filepath.Dir(at)
		}
	}
	for _, name := range mounts.Shared {
		real := dirs.Resolve(filepath.Join(copied.Dir, name))
		if layered {
			p.Kept = append(p.Kept, sandbox.Kept{Path: filepath.Join(at, name), Source: real})
			p.Plain = append(p.Plain, filepath.Join(at, name))
		} else {
			p.Writable = append(p.Writable, real)
		}
	}
	for _, name := range mounts.Private {
		if !layered {
			p.ReadOnly = append(p.ReadOnly, dirs.Resolve(filepath.Join(copied.Dir, name)))
			continue
		}
		path := filepath.Join(at, name)
		if top, _, _ := strings.Cut(name, "/"); slices.Contains(mounts.Shown, top) {
			path = dirs.Resolve(filepath.Join(copied.Dir, name))
		}
		own := filepath.Join(c.store, "harnesses", rundir.Digest(path))
		p.Kept = append(p.Kept, sandbox.Kept{Path: path, Source: own})
		if err := os.MkdirAll(own, 0o700); err != nil {
			return err
		}
	}
	for _, name := range mounts.Shown {
		c.show(filepath.Join(copied.Dir, name))
	}
	return nil
}
