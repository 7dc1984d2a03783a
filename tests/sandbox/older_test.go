//go:build linux

package sandbox

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// older runs COMMAND... with what Linux has gained since 5.14 failing as it would there.
func older(args []string) error {
	type program = []unix.SockFilter
	load := func(offset uint32) program {
		return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
	}
	when := func(test uint16, value uint32, then ...program) program {
		body := slices.Concat(then...)
		return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
	}
	allow := program{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
	fail := func(errno unix.Errno) program {
		return program{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
	}
	lacks := func(call, argument uint32, test uint16, value uint32, errno unix.Errno) program {
		return when(unix.BPF_JEQ, call, load(16+8*argument), when(test, value, fail(errno)), allow)
	}
	filter := slices.Concat(load(0),
		when(unix.BPF_JGT, unix.SYS_MOUNT_SETATTR, fail(unix.ENOSYS)), // Landlock too, which was seldom turned on
		lacks(unix.SYS_SECCOMP, 1, unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, unix.EINVAL),
		lacks(unix.SYS_IOCTL, 1, unix.BPF_JEQ, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.EINVAL),
		lacks(unix.SYS_PIDFD_OPEN, 1, unix.BPF_JSET, unix.O_EXCL, unix.EINVAL),
		lacks(unix.SYS_GETSOCKOPT, 2, unix.BPF_JEQ, unix.SO_PEERPIDFD, unix.ENOPROTOOPT),
		lacks(unix.SYS_MOVE_MOUNT, 4, unix.BPF_JSET, 0x300, unix.EINVAL), // SET_GROUP and BENEATH
		allow)
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	text := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&text)))
	if errno != 0 {
		return errno
	}
	return unix.Exec(path, args, os.Environ())
}

func TestARunIsConfinedWithoutWhatLinuxGainedAfter514(t *testing.T) {
	u := newUser(t)
	u.OK("service", "stop") // so that the broker lacks it too
	u.Policy(`{"require_confined": true}`)
	const script = `probe shuffle 1 400; chmod u+rwx .; probe mkfifo pipe; probe interrupted; probe restarted; probe abandoned
		probe peers; probe terminal; echo precious > old; probe starved; cat old`
	want := u.outside("mkdir same; cd same; " + script)
	u.outside("chmod -R u+rwx same; rm -r same")
	u.wantSame(script, u.outside("mkdir same; cd same; probe older agentctl run -- sh -ec '"+script+"'"), want)
	u.outside("probe older agentctl run -- probe pestered")
	u.outside(`! probe older agentctl run -- touch ~/outside; test ! -e ~/outside`)
}
