//go:build linux

package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// callProbes make system calls, and print what came of them.
var callProbes = map[string]func(args []string) error{
	"starved": starved,
	"shuffle": shuffle,
}

// starved opens files with no room for a descriptor, and asks for a pair with room for one.
func starved([]string) error {
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 32, Max: 32}); err != nil {
		return err
	}
	last := -1
	for fd, err := unix.Dup(0); err == nil; fd, err = unix.Dup(0) {
		last = fd
	}
	for _, flags := range []int{unix.O_WRONLY | unix.O_TRUNC, unix.O_RDONLY | unix.O_TRUNC, unix.O_RDWR} {
		for _, name := range []string{"old", "new", "dangling"} {
			_, err := unix.Open(name, flags|unix.O_CREAT, 0o600)
			fmt.Println(name, err)
		}
	}
	_, err := unix.Open("exclusive", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	fmt.Println(err)
	unix.Close(last)
	_, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	fmt.Println(err)
	_, err = unix.Dup(0) // the failed pair took nothing
	return err
}

// same requires a script to print the same confined and not. Each time it starts in an empty directory.
func (u user) same(script string) string {
	u.T.Helper()
	script = "mkdir same; cd same; " + script
	outside := u.outside(script)
	u.outside("chmod -R u+rwx same; rm -r same")
	got, want := strings.Split(u.works(confined, script), "\n"), strings.Split(outside, "\n")
	for i := range want {
		if i == len(got)-1 || i == len(want)-1 || got[i] != want[i] {
			if !slices.Equal(got[i:], want[i:]) {
				u.T.Errorf("%.300s\nafter:\n%s\nconfined, got:\n%s\nwant, as outside:\n%s",
					script, strings.Join(want[max(i-12, 0):i], "\n"), got[i], want[i])
			}
			break
		}
	}
	u.outside("chmod -R u+rwx same; rm -r same")
	return outside
}

func TestACallThatFindsNoRoomForItsDescriptorChangesNothing(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same("echo precious > old; ln -s target dangling; probe starved; ls; cat old"), "too many open files", "precious")
}
