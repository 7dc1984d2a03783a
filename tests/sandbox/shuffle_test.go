//go:build linux

package sandbox

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/tests/support/rig"
)

// A shuffler makes random file calls on a few names, most of them wrong in some way.
type shuffler struct {
	*rand.Rand
	home string
	open []int
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// name never leads above the directory that holds it.
func (s *shuffler) name() string {
	name := pick(s.Rand, "a", "b", "c", "d")
	for s.IntN(3) == 0 {
		name = pick(s.Rand, "a", "b", "a", "b", ".") + pick(s.Rand, "/", "/", "//") + name
	}
	return name
}

func (s *shuffler) descriptor() int {
	if len(s.open) == 0 {
		return 999
	}
	return pick(s.Rand, s.open...)
}

// path returns a directory and a path that leads at most one level above the working directory.
func (s *shuffler) path() (int, string) {
	switch s.IntN(30) {
	case 0:
		return unix.AT_FDCWD, pick(s.Rand, "", ".", strings.Repeat("n", 256), strings.Repeat("a/", 2048))
	case 1, 2:
		return unix.AT_FDCWD, s.name() + pick(s.Rand, "/", "/.", "//")
	case 3:
		return unix.AT_FDCWD, "a/../" + s.name()
	case 4, 5:
		return 999, s.home + "/" + s.name()
	case 6:
		return unix.AT_FDCWD, "/proc/self/cwd/" + s.name()
	case 7, 8:
		return s.descriptor(), s.name()
	}
	return unix.AT_FDCWD, s.name()
}

func (s *shuffler) mode() uint32 {
	return pick[uint32](s.Rand, 0o755, 0o755, 0o777, 0o777, 0o700, 0o700, 0o644, 0o555, 0o311, 0o200, 0o1755, 0)
}

func (s *shuffler) flags() int {
	flags := pick(s.Rand, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR) | unix.O_NONBLOCK
	for _, flag := range []int{unix.O_CREAT, unix.O_CREAT, unix.O_CREAT, unix.O_TRUNC, unix.O_EXCL, unix.O_APPEND,
		unix.O_NOFOLLOW, unix.O_CLOEXEC} {
		if s.IntN(4) == 0 {
			flags |= flag
		}
	}
	return flags
}

// keep writes to a new descriptor, and sometimes leaves it open.
func (s *shuffler) keep(fd int, err error) string {
	if err != nil {
		return err.Error()
	}
	status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	own, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	_, err = unix.Write(fd, []byte(strconv.Itoa(s.IntN(1000))))
	s.open = append(s.open, fd)
	if len(s.open) > 4 || s.IntN(2) == 0 {
		last := s.IntN(len(s.open))
		unix.Close(s.open[last])
		s.open = append(s.open[:last], s.open[last+1:]...)
	}
	return fmt.Sprint("opened ", status&^unix.O_NOFOLLOW, own, err)
}

func (s *shuffler) call() (what string, result any) {
	dir, path := s.path()
	otherDir, other := s.path()
	mode := s.mode()
	what = fmt.Sprintf("%.20s %.20s %o ", strings.TrimPrefix(path, s.home), strings.TrimPrefix(other, s.home), mode)
	switch s.IntN(24) {
	case 0, 1, 2, 3, 4:
		flags := s.flags()
		return fmt.Sprintf("%sopen %#x", what, flags), s.keep(unix.Openat(dir, path, flags, mode))
	case 5, 6, 7:
		return what + "mkdir", unix.Mkdirat(dir, path, mode)
	case 8:
		return what + "symlink", unix.Symlinkat(pick(s.Rand, s.name(), s.name()+"/", s.home+"/"+s.name()), dir, path)
	case 9:
		return what + "link", unix.Linkat(dir, path, otherDir, other, pick(s.Rand, 0, unix.AT_SYMLINK_FOLLOW))
	case 10, 11, 12:
		flags := pick[uint](s.Rand, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
		return fmt.Sprint(what, "rename ", flags), unix.Renameat2(dir, path, otherDir, other, flags)
	case 13, 14, 15:
		return what + "unlink", unix.Unlinkat(dir, path, 0)
	case 16, 17:
		return what + "rmdir", unix.Unlinkat(dir, path, unix.AT_REMOVEDIR)
	case 18:
		if path == "." || strings.Contains(path, "/.") || strings.Contains(path, "./") {
			mode = 0o755 // or little else would work
		}
		return what + "chmod", unix.Fchmodat(dir, path, mode, 0)
	case 19:
		return what + "truncate", unix.Truncate(s.name(), s.Int64N(9)-1)
	case 20:
		return what + "mknod", unix.Mknodat(dir, path, pick[uint32](s.Rand, unix.S_IFIFO, unix.S_IFREG)|mode, 0)
	case 21:
		socket, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		defer unix.Close(socket)
		return what + "bind", unix.Bind(socket, &unix.SockaddrUnix{Name: s.name()})
	case 22:
		fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, mode)
		if err == nil {
			_, _ = unix.Write(fd, []byte("unnamed"))
			err = unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), dir, path, unix.AT_SYMLINK_FOLLOW)
			unix.Close(fd)
		}
		return what + "name", err
	}
	fd := s.descriptor()
	if name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); strings.HasSuffix(name, " (deleted)") {
		fd = 999 // it may be the saved copy, which a run cannot change
	}
	switch s.IntN(4) {
	case 0:
		return what + "umask", unix.Umask(pick(s.Rand, 0, 0o22, 0o77))
	case 1:
		return what + "fchmod", unix.Fchmod(fd, mode|0o700)
	case 2:
		return what + "reopen", s.keep(unix.Open("/dev/fd/"+strconv.Itoa(fd), s.flags(), mode))
	}
	return what + "setxattr", unix.Setxattr(s.name(), "user.note", []byte("x"), 0)
}

// shuffle prints the result of each of SEED's COUNT calls, and then the tree that they have left.
func shuffle(args []string) error {
	seed, _ := strconv.ParseUint(args[0], 10, 64)
	count, _ := strconv.Atoi(args[1])
	unix.Umask(0o22)
	if err := os.Mkdir("inner", 0o755); err != nil {
		return err
	}
	home, _ := filepath.Abs("inner")
	s := &shuffler{Rand: rand.New(rand.NewPCG(seed, 0)), home: home}
	if err := os.Chdir(home); err != nil {
		return err
	}
	for range count {
		what, result := s.call()
		fmt.Printf("%s: %v\n", what, result)
	}
	return filepath.WalkDir("..", func(path string, entry fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		var content []byte
		target, _ := os.Readlink(path)
		if target == "" {
			_ = os.Chmod(path, 0o700)
		}
		if entry.Type().IsRegular() {
			content, _ = os.ReadFile(path)
		}
		fmt.Printf("%s %v %d %q %q\n", path, info.Mode(), info.Sys().(*syscall.Stat_t).Nlink, target, content)
		return nil
	})
}

var firstShuffle = flag.Int("shuffle.seed", 1, "the first of the seeds for random file calls")

func TestRandomFileCallsGiveTheSameResultsAsOutside(t *testing.T) {
	for name, c := range map[string]struct {
		home   func(testing.TB) *rig.Home
		prefix string
	}{
		"an ordinary user":          {rig.NewOrdinary, ""},
		"this user":                 {rig.New, ""},
		"in a namespace of its own": {rig.NewOrdinary, "probe as-root "},
	} {
		t.Run(name, func(t *testing.T) {
			u := furnish(t, c.home)
			var script strings.Builder
			for i := range 12 {
				fmt.Fprintf(&script, "mkdir %d; (cd %[1]d; %sprobe shuffle %d 250);", i, c.prefix, *firstShuffle+i)
			}
			u.wantIn(u.same(script.String()), "rename 2: <nil>", "opened", "not a directory")
		})
	}
}
