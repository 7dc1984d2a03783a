package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// A view is the file tree that the command sees.
type view struct {
	policy *Policy
	// own is a read-only directory of the keeper's, which also holds the agent socket.
	own string
	// scratch holds the devices of the file systems that were made for the run,
	// layers those of its overlays, and outside those that were mounted before.
	scratch, layers, outside map[uint64]bool
	// granted are the sockets outside that the policy names.
	granted []kernel.FileID
	// protected are the paths that the command could change, were they left bare.
	protected []string
	sealing   []string
	healing   sync.Mutex
}

// A step mounts something at path. Steps run from the root down.
type step struct {
	path  string
	mount func() error
}

// buildView makes everything read-only, and mounts the exceptions on top. It
// creates mount points only on file systems of its own.
func buildView(p *Policy, socket string) (*view, error) {
	v := &view{
		policy: p, own: filepath.Dir(socket), scratch: map[uint64]bool{}, layers: map[uint64]bool{},
		outside: map[uint64]bool{},
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make mounts private: %w", err)
	}
	before, err := kernel.ReadMounts("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	for _, m := range before {
		v.outside[m.Device] = true
	}
	steps, err := v.plan()
	if err != nil {
		return nil, err
	}
	if err := setMount(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID); err != nil {
		return nil, fmt.Errorf("make the root read-only: %w", err)
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(len(a.path), len(b.path)) })
	for _, s := range steps {
		if err := s.mount(); err != nil {
			return nil, fmt.Errorf("mount %s: %w", s.path, err)
		}
	}
	for _, path := range slices.Concat(p.ReadOnly, p.Hidden, p.filteredPaths()) {
		if p.exposes(filepath.Dir(path)) {
			v.protected = append(v.protected, path)
		}
	}
	return v, os.WriteFile(v.empty(), nil, 0o444)
}

// plan takes hold of everything that is to be shown, while it is still in sight.
// Of two steps at one path, the later ends up on top.
func (v *view) plan() ([]step, error) {
	p := v.policy
	steps := []step{{v.own, func() error { return v.mountEmpty(v.own) }}}
	var failures []error
	show := func(source, path string, attributes uint64) {
		tree, err := cloneTree(source, unix.AT_RECURSIVE, attributes)
		failures = append(failures, err)
		steps = append(steps, step{path, func() error { return attach(tree, path) }})
	}
	if os.Getpid() == 1 {
		steps = append(steps, step{"/proc", v.mountProc})
	} else {
		show("/proc", "/proc", 0)
	}
	steps = append(steps, v.planDevices(show)...)
	for _, path := range p.Private {
		steps = append(steps, step{path, func() error { return v.mountScratch(path, "mode=1777") }})
	}
	for _, path := range p.Hidden {
		// A file has nothing below it to show, and is left to heal.
		steps = append(steps, step{path, func() error { return v.hideDirectory(path) }})
	}
	for _, path := range p.Readable {
		show(path, path, unix.MOUNT_ATTR_RDONLY)
	}
	for _, path := range p.Sockets {
		show(path, path, unix.MOUNT_ATTR_RDONLY)
		id, err := kernel.Identify(unix.AT_FDCWD, path)
		v.granted, failures = append(v.granted, id), append(failures, err)
	}
	for path, source := range p.Replaced {
		show(source, path, unix.MOUNT_ATTR_RDONLY)
	}
	for i, f := range p.Filtered {
		if f.Copy != "" {
			show(f.Copy, v.copyOf(i), 0)
		}
	}
	for _, layer := range p.Layers {
		tree, err := layerTree(layer)
		failures = append(failures, err)
		id, _ := kernel.Identify(tree, "")
		// Where no overlay can be made the layer is a plain directory, on a file system that may hold the workspace.
		var system unix.Statfs_t
		v.layers[id.Device] = unix.Fstatfs(tree, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC &&
			!v.outside[id.Device]
		steps = append(steps, step{layer.Path, func() error { return attach(tree, layer.Path) }})
	}
	for _, path := range p.Writable {
		show(path, path, 0)
	}
	return steps, errors.Join(failures...)
}

func (v *view) empty() string       { return v.own + "/.empty" }
func (v *view) copyOf(i int) string { return v.own + "/.copy" + strconv.Itoa(i) }

// seal ends the building: it protects what exists, and closes the keeper's own directories.
func (v *view) seal() error {
	for _, path := range v.sealing {
		if err := setMount(unix.AT_FDCWD, path, 0, unix.MOUNT_ATTR_RDONLY); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	v.sealing = nil
	return v.heal()
}

func (v *view) mountScratch(path, options string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kernel.MountSource, path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	id, err := kernel.Identify(unix.AT_FDCWD, path)
	v.scratch[id.Device] = true
	return err
}

// mountEmpty mounts a directory that is writable only until seal.
func (v *view) mountEmpty(path string) error {
	v.sealing = append(v.sealing, path)
	return v.mountScratch(path, "mode=700")
}

func (v *view) hideDirectory(path string) error {
	if found, ok := kernel.Look(path); ok && found.IsDir && !v.scratch[found.Device] {
		return v.mountEmpty(path)
	}
	return nil
}

func (v *view) mountProc() error {
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("proc", "/proc", "proc", flags, ""); err != nil || os.Geteuid() != 0 {
		return err
	}
	// The kernel's settings obey uid 0 in any namespace, so they are covered. The
	// kernel then lets nothing inside mount a new /proc, which would show them again.
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs"} {
		if _, ok := kernel.Look("/proc/" + name); ok {
			if err := cover("/proc/"+name, "/proc/"+name, unix.MOUNT_ATTR_RDONLY); err != nil {
				return err
			}
		}
	}
	return nil
}

// planDevices makes a /dev with no disks, and with terminals of its own.
func (v *view) planDevices(show func(source, path string, attributes uint64)) []step {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		show("/dev/"+name, "/dev/"+name, unix.MOUNT_ATTR_RDONLY)
	}
	for fd := range 3 { // ttyname must find the launcher's terminal somewhere in /dev
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
			continue
		}
		name, _ := os.Readlink(kernel.DescriptorPath(fd))
		if _, ok := kernel.Look(name); ok {
			show(name, "/dev/console", unix.MOUNT_ATTR_RDONLY)
			break
		}
	}
	return []step{
		{"/dev", func() error {
			v.sealing = append(v.sealing, "/dev")
			return errors.Join(v.mountScratch("/dev", "mode=755"), os.Mkdir("/dev/pts", 0o755),
				unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"),
				os.Symlink("pts/ptmx", "/dev/ptmx"), os.Symlink("/proc/self/fd", "/dev/fd"),
				os.Symlink("/proc/self/fd/0", "/dev/stdin"), os.Symlink("/proc/self/fd/1", "/dev/stdout"),
				os.Symlink("/proc/self/fd/2", "/dev/stderr"))
		}},
		{"/dev/shm", func() error { return v.mountScratch("/dev/shm", "mode=1777") }},
	}
}
