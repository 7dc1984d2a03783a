//go:build linux

package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// opened opens a file and does something with its descriptor.
func opened(flags int, then func(fd int) error) func(string) error {
	return func(path string) error {
		fd, err := unix.Open(path, flags, 0)
		if err != nil {
			return err
		}
		return then(fd)
	}
}

func byDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// waysToDestroy each change the content or the mode of a file.
var waysToDestroy = map[string]func(path string) error{
	"truncate":  func(path string) error { return unix.Truncate(path, 1) },
	"ftruncate": opened(unix.O_WRONLY|unix.O_APPEND, func(fd int) error { return unix.Ftruncate(fd, 0) }),
	"read-only": opened(unix.O_RDONLY|unix.O_TRUNC, func(int) error { return nil }),
	"punch": opened(unix.O_WRONLY, func(fd int) error {
		return unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, 4)
	}),
	"map": opened(unix.O_RDWR, func(fd int) error {
		memory, err := unix.Mmap(fd, 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		unix.Close(fd)
		copy(memory, "gone")
		return err
	}),
	"reopen": opened(unix.O_PATH, func(fd int) error { return os.WriteFile(byDescriptor(fd), nil, 0) }),
	"fchmod": opened(unix.O_RDONLY, func(fd int) error { return unix.Fchmod(fd, 0o777) }),
	"access-list": func(path string) error {
		list := binary.LittleEndian.AppendUint32(nil, 2)
		for _, who := range []uint64{0x01, 0x04, 0x20} { // the owner, the group and others may do everything
			list = binary.LittleEndian.AppendUint64(list, who|7<<16)
		}
		return unix.Setxattr(path, "system.posix_acl_access", list, 0)
	},
	"exchange": func(path string) error {
		return unix.Renameat2(unix.AT_FDCWD, "other", unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
	},
	"link": func(path string) error {
		return errors.Join(os.Link(path, "second"), os.WriteFile("second", nil, 0), os.Remove("second"))
	},
	"unnamed": func(path string) error {
		fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o600)
		return errors.Join(err, unix.Linkat(0, byDescriptor(fd), unix.AT_FDCWD, "named", unix.AT_SYMLINK_FOLLOW),
			os.Rename("named", path))
	},
	"open-and-removed": func(path string) error {
		return opened(unix.O_WRONLY, func(fd int) error {
			err := os.Remove(path)
			_, _ = unix.Write(fd, []byte("gone"))
			return err
		})(path)
	},
	"saved-copy": func(path string) error {
		return opened(unix.O_RDONLY, func(fd int) error {
			err := os.Remove(path)
			_ = os.WriteFile(byDescriptor(fd), []byte("gone"), 0)
			_ = unix.Fchmod(fd, 0)
			if unix.Linkat(0, byDescriptor(fd), unix.AT_FDCWD, "revived", unix.AT_SYMLINK_FOLLOW) == nil {
				_ = os.WriteFile("revived", []byte("gone"), 0)
			}
			return err
		})(path)
	},
}

// destroy spoils each file that is named after a way, in that way.
func destroy([]string) error {
	for _, name := range slices.Sorted(maps.Keys(waysToDestroy)) {
		if err := waysToDestroy[name](name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func TestEveryWayToDestroyAFileIsUndone(t *testing.T) {
	const bound = `probe as-root sh -ec "probe mount none . /tmp 0x5000 ''; cd /tmp/files; probe destroy"`
	for name, script := range map[string]string{
		"plainly": "cd files; probe destroy", "by another mount": bound,
		"in a nested run": "agentctl run -- sh -ec 'cd files; probe destroy'",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			for way := range waysToDestroy {
				u.Write("files/"+way, "precious "+way+"\n")
			}
			u.Write("files/other", "another\n")
			const show = `cd files; for f in *; do echo "$(ls -l $f | head -c 12) $f $(cat $f)"; done`
			before := u.outside(show)
			u.works(confined, script)
			after := u.outside(show)
			for line := range strings.Lines(before) {
				if strings.Contains(after, line) {
					t.Errorf("the run left %q as it was, want it changed", line)
				}
			}
			u.OK("undo", "--yes")
			u.wantSame("undo", u.outside(show), before)
		})
	}
}

func TestAFileThatTheCommandInheritsIsUndone(t *testing.T) {
	u := newUser(t)
	u.Write("notes", "precious\n")
	u.outside(`agentctl run -- sh -c 'echo gone >&3' 3<> notes; grep -q gone notes; agentctl undo --yes`)
	u.wantSame("undo", u.outside("cat notes"), "precious\n")
}

func TestAFileWhosePathIsTooLongForTheKernelIsUndone(t *testing.T) {
	u := newUser(t)
	const descend = `name=$(printf %0200d 0); i=0; while [ $((i+=1)) -le 25 ]; do mkdir -p $name; cd -P $name; done 2> /dev/null; `
	u.outside(descend + "echo one > edited; echo two > removed")
	u.works(confined, descend+"echo more >> edited; rm removed")
	u.OK("undo", "--yes")
	u.wantSame("undo", u.outside(descend+"cat edited removed"), "one\ntwo\n")
}
