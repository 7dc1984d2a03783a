package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/internal/kernel"
)

// A view is the file tree that the command sees: a root of the keeper's own, on which
// is mounted what the policy shows.
type view struct {
	policy   atomic.Pointer[Policy]
	closures atomic.Pointer[closures]
	// own is a read-only directory of the keeper's, which also holds the agent socket.
	own string
	// outer is a mount namespace in which the machine's files are still in sight, and
	// nothing runs.
	outer int
	// made holds the devices of the file systems that were made for the run: true for one
	// in memory, and false for an overlay.
	made sync.Map
	// granted are the sockets outside that the policy names, by path.
	granted sync.Map
	// madeAhead holds the directories that the command has yet to make for itself.
	madeAhead sync.Map
	// unsaved are the layers whose changes are in memory.
	unsaved []unsavedLayer
	kept    keptPaths

	// mu orders changes of the mounts, and guards what follows.
	mu     sync.Mutex
	frames map[uint64]frame // by device
	sealed bool
}

// A step mounts something at path. Steps run from the root down.
type step struct {
	path  string
	mount func() error
	// first is set for the keeper's own mounts, from which others are made.
	first bool
}

func (s step) rank() int {
	if s.first {
		return len(s.path) - unix.PathMax
	}
	return len(s.path)
}

func run(steps []step) error {
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, s := range steps {
		if err := s.mount(); err != nil {
			return fmt.Errorf("mount %s: %w", s.path, err)
		}
	}
	return nil
}

// workshop is where the new root holds what overlays are made from. The sandbox's
// own /run covers it.
const workshop = "/run"

// buildView takes hold of all that is to be shown, leaves the machine's root for a
// new one, and mounts each thing there.
func buildView(p *Policy, socket string, nested bool) (*view, error) {
	v := &view{own: filepath.Dir(socket), frames: map[uint64]frame{}}
	v.kept.existed = map[string]bool{}
	v.adopt(p)
	before, err := kernel.ReadMounts("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	if err := v.keepOuter(); err != nil {
		return nil, fmt.Errorf("copy the mount namespace: %w", err)
	}
	// As a slave, a sandbox in a run is given what is later shared with that run.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, fmt.Errorf("detach the mounts from the machine's: %w", err)
	}
	// Paths still start below a mount on the root, so this hides nothing yet.
	root, err := v.newScratch("755")
	if err == nil {
		err = unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return nil, fmt.Errorf("make a new root: %w", err)
	}
	defer unix.Close(root)
	steps, err := v.plan(p, before, kernel.DescriptorPath(root), nested)
	if err != nil {
		return nil, err
	}
	err = v.makeFrame(root, "/")
	if err == nil {
		err = pivot(root)
	}
	if err != nil {
		return nil, fmt.Errorf("enter the new root: %w", err)
	}
	return v, run(steps)
}

func (v *view) keepOuter() error {
	return onOwnThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNS); err == nil {
			v.outer, err = unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		}
		return err
	})
}

// isMade reports whether a device is that of a file system that was made for the run.
func (v *view) isMade(device uint64) bool {
	_, made := v.made.Load(device)
	return made
}

func (v *view) inMemory(device uint64) bool {
	inMemory, _ := v.made.Load(device)
	return inMemory == true
}

func pivot(root int) error {
	if err := unix.Fchdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

// A planner takes hold of trees while they are in sight, for steps that mount them later.
type planner struct {
	*view
	steps []step
	err   error
}

func (b *planner) add(path string, mount func() error) {
	first := path != "/" && dirs.Within(path, b.stubs())
	b.steps = append(b.steps, step{path, mount, first})
}

// mount plans to attach a tree, unless there was an error in making it.
func (b *planner) mount(path string, tree int, err error) {
	if err != nil {
		b.err = errors.Join(b.err, fmt.Errorf("%s: %w", path, err))
		return
	}
	b.add(path, func() error { return b.attach(tree, path) })
}

func (b *planner) show(source, path string, attributes uint64) {
	tree, err := cloneTree(source, attributes)
	b.mount(path, tree, err)
}

// showShared plans what a share can add as well. Of two steps at one path, the later
// ends up on top.
func (b *planner) showShared(p *Policy) {
	for _, path := range p.Readable {
		b.show(path, path, unix.MOUNT_ATTR_RDONLY)
	}
	for _, path := range p.Sockets {
		b.show(path, path, unix.MOUNT_ATTR_RDONLY)
		if socket, ok := kernel.Look(path); ok {
			b.granted.Store(path, socket.FileID)
		}
	}
	for _, path := range p.Writable {
		b.show(path, path, 0)
	}
	for _, path := range p.bare() {
		b.add(path, func() error { return b.hide(path) })
	}
}

// plan returns the steps that make the whole view. Root is the new root's path.
func (v *view) plan(p *Policy, mounts kernel.Mounts, root string, nested bool) ([]step, error) {
	b, bench := &planner{view: v}, root+workshop
	b.planSystem(root)
	b.add(v.own, func() error { return v.mountScratch(v.own, "700") })
	stubs, err := makeStubs(p.Stubs, bench, slices.ContainsFunc(p.Hidden, func(path string) bool {
		return p.exposes(path) && dirs.Exists(path) && !nested
	}))
	b.mount(v.stubs(), stubs, err)
	for _, path := range p.Private {
		b.add(path, func() error { return v.mountScratch(path, "1777") })
	}
	for _, kept := range p.Kept {
		b.show(kept.Source, kept.Path, 0)
	}
	for _, layer := range p.Layers {
		b.planLayer(layer, mounts, bench)
	}
	b.showShared(p)
	for path, target := range p.Links {
		b.add(path, func() error { return v.link(target, path) })
	}
	for i, stub := range p.Stubs {
		b.add(stub.Path, func() error { return v.mountStub(i, stub) })
	}
	for path, source := range p.Replaced {
		if sight := p.Sight(path); sight == Own || sight.Real() {
			b.show(source, path, unix.MOUNT_ATTR_RDONLY)
		}
	}
	return b.steps, b.err
}

// seal ends the building. From here on what is mounted reaches the namespaces that
// the command makes, as a harness's own sandbox does.
func (v *view) seal() error {
	if err := setMount(unix.AT_FDCWD, v.own, 0, unix.MOUNT_ATTR_RDONLY); err != nil {
		return fmt.Errorf("make %s read-only: %w", v.own, err)
	}
	for device, f := range v.frames {
		if err := v.sealFrame(device); err != nil {
			return fmt.Errorf("make %s read-only: %w", f.path, err)
		}
	}
	v.sealed = true
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

// planSystem makes a /proc, and a /dev with no disks and with terminals of its own.
func (b *planner) planSystem(root string) {
	if os.Getpid() == 1 {
		// At once: the kernel allows a new one only while the machine's is in sight.
		const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
		if err := errors.Join(os.Mkdir(root+"/proc", 0o555),
			unix.Mount("proc", root+"/proc", "proc", flags, "")); err != nil {
			b.mount("/proc", -1, err)
		}
	} else {
		b.show("/proc", "/proc", 0)
	}
	// The kernel's settings obey uid 0 in any namespace, so they are covered. The
	// kernel then lets nothing inside mount a new /proc, which would show them again.
	for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"} {
		if os.Geteuid() == 0 && os.Getpid() == 1 && dirs.Exists(path) {
			b.add(path, func() error { return cover(path, path, unix.MOUNT_ATTR_RDONLY) })
		}
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		b.show("/dev/"+name, "/dev/"+name, unix.MOUNT_ATTR_RDONLY)
	}
	for fd := range 3 { // ttyname must find the launcher's terminal somewhere in /dev
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
			continue
		}
		name, _ := os.Readlink(kernel.DescriptorPath(fd))
		if _, ok := kernel.Look(name); ok {
			b.show(name, "/dev/console", unix.MOUNT_ATTR_RDONLY)
			break
		}
	}
	terminals, err := newMount("devpts", unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=620")
	b.mount("/dev/pts", terminals, err)
	b.add("/dev/shm", func() error { return b.mountScratch("/dev/shm", "1777") })
	for path, target := range map[string]string{
		"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	} {
		b.add(path, func() error { return b.link(target, path) })
	}
}
