package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/internal/kernel"
)

// An unsavedLayer has its changes in memory, because its store cannot be the upper
// directory of an overlay. That is so in a container, where the home is one itself.
type unsavedLayer struct {
	changes *os.Root
	store   string
}

// planLayer plans an overlay. What is hidden in it is masked there, so it stays hidden
// whatever happens to it outside.
func (b *planner) planLayer(l Layer, mounts kernel.Mounts, bench string) {
	upper := l.Store + "/upper"
	mask := bench + "/mask" + strconv.Itoa(len(b.steps)) // every layer adds a step
	err := errors.Join(os.MkdirAll(upper, 0o700), os.MkdirAll(mask, 0o755))
	holdsMount := func(m kernel.Mount) bool { return m.Path != l.Path && dirs.Within(l.Path, m.Path) }
	if err == nil && slices.ContainsFunc(mounts, holdsMount) {
		b.planParts(l, mounts, bench)
		return
	}
	hidden := slices.DeleteFunc(slices.Clone(b.policy.Load().Hidden), func(path string) bool {
		return !dirs.Within(l.Path, path)
	})
	for _, path := range outermost(hidden) {
		whiteout := mask + strings.TrimPrefix(path, l.Path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(whiteout), 0o755), unix.Mknod(whiteout, unix.S_IFCHR, 0))
	}
	if err != nil {
		b.mount(l.Path, -1, err)
		return
	}
	var lowers []string
	for _, other := range l.Others {
		lowers = append(lowers, other+"/upper")
	}
	lowers = append(lowers, mask, l.Path)
	tree, err := overlay(lowers, l.Store)
	if err != nil {
		tree, err = b.overlayInMemory(append([]string{upper}, lowers...), l.Store, mask+".store")
	}
	if err != nil { // the kernel has no overlays
		b.show(l.Path, l.Path, unix.MOUNT_ATTR_RDONLY)
		for _, path := range hidden {
			b.add(path, func() error { return b.hide(path) })
		}
		return
	}
	id, err := kernel.Identify(tree, "")
	b.made.Store(id.Device, false)
	b.mount(l.Path, tree, err)
}

// planParts layers each entry of a directory by itself: the kernel refuses an overlay
// of one that has a mount below it.
func (b *planner) planParts(l Layer, mounts kernel.Mounts, bench string) {
	b.show(l.Store+"/upper", l.Path, 0)
	entries, _ := os.ReadDir(l.Path)
	for _, entry := range entries {
		path, part := filepath.Join(l.Path, entry.Name()), "/parts/"+entry.Name()
		switch {
		case b.policy.Load().Sight(path) != Layered:
		case entry.IsDir():
			var others []string
			for _, other := range l.Others {
				others = append(others, other+part)
			}
			b.planLayer(Layer{Path: path, Store: l.Store + part, Others: others}, mounts, bench)
		case entry.Type().IsRegular():
			b.show(path, path, unix.MOUNT_ATTR_RDONLY)
		default:
			if target, err := os.Readlink(path); err == nil {
				b.add(path, func() error { return b.link(target, path) })
			}
		}
	}
}

// overlay returns a detached overlay of those of lowers that exist, topmost first.
// Without a store it is read-only.
func overlay(lowers []string, store string) (int, error) {
	// By descriptor, since a colon or a comma in a path would be read as syntax.
	var held []int
	defer func() {
		for _, fd := range held {
			unix.Close(fd)
		}
	}()
	names := func(paths ...string) string {
		var found []string
		for _, path := range paths {
			if fd, err := unix.Open(path, pathOnly|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
				held, found = append(held, fd), append(found, kernel.DescriptorPath(fd))
			}
		}
		return strings.Join(found, ":")
	}
	options := []string{"userxattr", "lowerdir=" + names(lowers...)}
	if store != "" {
		// Without "volatile", every run would end by syncing the whole disk. It leaves
		// a marker, which would stop the next mount.
		err := errors.Join(os.MkdirAll(store+"/work", 0o700), os.RemoveAll(store+"/work/work/incompat"))
		if err != nil {
			return -1, err
		}
		options = append(options, "volatile", "upperdir="+names(store+"/upper"), "workdir="+names(store+"/work"))
	}
	return newMount("overlay", unix.MOUNT_ATTR_NODEV, options...)
}

func (v *view) overlayInMemory(lowers []string, store, memory string) (int, error) {
	if err := os.MkdirAll(memory+"/upper", 0o700); err != nil {
		return -1, err
	}
	changes, err := os.OpenRoot(memory + "/upper")
	if err != nil {
		return -1, err
	}
	v.unsaved = append(v.unsaved, unsavedLayer{changes, store + "/upper"})
	return overlay(lowers, memory)
}

// saveLayers copies the changes that are in memory to their stores, once the command
// has ended. What cannot be copied is fetched or built again by the next run.
func (v *view) saveLayers() {
	unsaved := v.unsaved
	v.unsaved = nil
	for _, layer := range unsaved {
		_ = v.outsideView(func() error {
			store, err := os.OpenRoot(layer.store)
			if err != nil {
				return err
			}
			defer store.Close()
			return fs.WalkDir(layer.changes.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
				if err != nil {
					return err
				}
				return saveEntry(layer.changes, store, name, entry)
			})
		})
	}
}

func saveEntry(from, to *os.Root, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if there, err := to.Lstat(name); err == nil && there.IsDir() && info.IsDir() {
		return nil
	}
	if err := to.RemoveAll(name); err != nil { // which is all that a whiteout asks for
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return to.Mkdir(name, 0o755)
	case fs.ModeSymlink:
		target, err := from.Readlink(name)
		return cmp.Or(err, to.Symlink(target, name))
	case 0:
		content, err := from.ReadFile(name)
		if err != nil {
			return err
		}
		// A file that was cut short must not pass for a whole one.
		const partial = ".agentctl-partial"
		if err := to.WriteFile(partial, content, info.Mode().Perm()); err != nil {
			return errors.Join(err, to.Remove(partial))
		}
		return errors.Join(to.Chtimes(partial, info.ModTime(), info.ModTime()), to.Rename(partial, name))
	}
	return nil
}
