package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sandbox/internal/kernel"
)

// Changeable says that a sandbox can be shown more while it runs.
const Changeable = true

// outsideView calls f on a thread that sees the machine's files.
func (v *view) outsideView(f func() error) error {
	return onOwnThread(func() error {
		if err := unix.Setns(v.outer, unix.CLONE_NEWNS); err != nil {
			return err
		}
		return f()
	})
}

// share adds to a view in which the command is running. Each path appears at once
// with what is hidden in it already covered, and what was mounted below it on top.
func (v *view) share(more *Policy) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, b := v.policy.Load(), &planner{view: v}
	if err := v.outsideView(func() error { b.showShared(more); return b.err }); err != nil {
		return err
	}
	tops := outermost(slices.Concat(more.Readable, more.Writable, more.Sockets))
	var below []string
	for _, path := range before.Mounted() {
		found, _ := kernel.Look(path)
		if found.IsMount && dirs.WithinAny(tops, filepath.Dir(path)) {
			below = append(below, path)
		}
	}
	for _, path := range outermost(below) {
		b.show(path, path, 0)
	}
	if b.err != nil {
		return b.err
	}
	after := before.With(more)
	// The mount points are made by the policy that they are made in.
	points := map[string]int{}
	for _, path := range tops {
		var found kernel.Facts
		_ = v.outsideView(func() error { found, _ = kernel.Look(path); return nil })
		point, err := v.mountPoint(path, found.IsDir)
		if err != nil {
			return fmt.Errorf("mount %s: %w", path, err)
		}
		defer unix.Close(point)
		points[path] = point
	}
	v.adopt(after)
	trees, err := stage(b.steps, tops)
	for path, tree := range trees {
		err = cmp.Or(err, moveOnto(tree, points[path]))
		unix.Close(tree)
	}
	for _, path := range more.MadeAhead {
		v.madeAhead.Store(path, true)
	}
	for path, target := range more.Links {
		err = cmp.Or(err, v.link(target, path))
	}
	return err
}

// stage takes steps in a copy of the view that no command is in, and returns what
// they made at each of paths.
func stage(steps []step, paths []string) (map[string]int, error) {
	trees := map[string]int{}
	return trees, onOwnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return err
		}
		if err := run(steps); err != nil {
			return err
		}
		for _, path := range paths {
			tree, err := cloneTree(path, 0)
			if err != nil {
				return err
			}
			trees[path] = tree
		}
		return nil
	})
}

// outermost drops the paths that lie in another.
func outermost(paths []string) (tops []string) {
	for _, path := range dirs.Unique(paths) {
		if !dirs.WithinAny(tops, path) {
			tops = append(tops, path)
		}
	}
	return tops
}

// withdraw unmounts shared paths. A process keeps the files that it has open there.
func (v *view) withdraw(paths []string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.adopt(v.policy.Load().Without(paths))
	for _, path := range dirs.Unique(paths) {
		v.granted.Delete(path)
		for found, ok := kernel.Look(path); ok && found.IsMount && !v.inMemory(found.Device); {
			if err := unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
				return fmt.Errorf("unmount %s: %w", path, err)
			}
			found, ok = kernel.Look(path)
		}
		// The mount point must not pass for an empty directory. One in a kept directory stays,
		// since removing it would unmount it for other runs too.
		if dir, err := openPath(filepath.Dir(path)); err == nil {
			if at, name, err := v.maker(dir, path); err == nil && at != dir {
				remove(at, name)
			}
			unix.Close(dir)
		}
	}
	return nil
}

// settled reports whether a directory is as good as made or removed, although it is a mount.
func (v *view) settled(c guard.Change) bool {
	if c.Op == guard.Mkdir {
		_, ahead := v.madeAhead.LoadAndDelete(c.Path)
		return ahead
	}
	isTop := func(l Layer) bool { return l.Path == c.Path }
	if c.Op != guard.Remove || !slices.ContainsFunc(v.policy.Load().Layers, isTop) {
		return false
	}
	if entries, err := os.ReadDir(c.Path); err != nil || len(entries) > 0 {
		return false
	}
	v.madeAhead.Store(c.Path, true) // a tool that has cleared its directory away will make it again
	return true
}

// isGranted reports whether a socket outside may be reached.
func (v *view) isGranted(socket kernel.FileID) (granted bool) {
	v.granted.Range(func(_, id any) bool {
		granted = id == socket
		return !granted
	})
	return granted
}

// Show adds to the running sandbox what With would add to its policy.
func (p *Process) Show(more *Policy) error { return p.call(request{Show: more}, nil) }

// Withdraw takes shared paths out of the running sandbox.
func (p *Process) Withdraw(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return p.call(request{Withdraw: paths}, nil)
}

// Sees reports whether the command has anything at path.
func (p *Process) Sees(path string) bool {
	_, err := os.Lstat(kernel.ProcPath(p.PID(), "root"+path))
	return err == nil
}
