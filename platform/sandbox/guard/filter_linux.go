package guard

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data. An argument's is that of its low half.
const (
	numberOffset       = 0
	architectureOffset = 4
	argumentsOffset    = 16

	x32Calls = 0x40000000
	typeMask = 0xf // of a socket's type, without its flags
)

// refused are the calls that fail as on a kernel built without them, which is a
// case that their users already handle.
var refused = []uint32{
	// This would open files and connect sockets unseen by the guard.
	unix.SYS_IO_URING_SETUP,
	// The guard acts for a process, and cannot act under its Landlock rules.
	unix.SYS_LANDLOCK_CREATE_RULESET,
	// Keyrings hold credentials, and belong to no namespace.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
}

type program []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}
func argument(n int) program { return load(argumentsOffset + 8*uint32(n)) }
func mask(bits uint32) program {
	return program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}}
}
func answer(action uint32) program  { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
func fail(errno unix.Errno) program { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs then, which must end in an answer, if the loaded value passes the test.
func when(test uint16, value uint32, then ...program) program {
	body := slices.Concat(then...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

func equal(value uint32, then ...program) program { return when(unix.BPF_JEQ, value, then...) }

// filter is the seccomp program. It sends the guard the calls that can give a
// file a new name, or reach a socket by one.
func filter(guarded bool) program {
	allow, notify := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_USER_NOTIF)
	if !guarded {
		notify = allow
	}
	// A datagram can be sent to any path without connect. SOCK_RAW is its alias.
	datagram := func(then program) program {
		return equal(unix.AF_UNIX, argument(1), mask(typeMask), equal(unix.SOCK_DGRAM, then),
			equal(unix.SOCK_RAW, then), allow)
	}
	rules := []program{
		load(numberOffset),
		when(unix.BPF_JGE, x32Calls, fail(unix.ENOSYS)),
		equal(unix.SYS_IOCTL, argument(1), equal(unix.TIOCSTI, fail(unix.EPERM)),
			equal(unix.TIOCLINUX, fail(unix.EPERM)), allow),
		equal(unix.SYS_SOCKET, argument(0), equal(unix.AF_VSOCK, fail(unix.EAFNOSUPPORT)),
			datagram(fail(unix.EAFNOSUPPORT)), allow),
		equal(unix.SYS_SOCKETPAIR, argument(0), datagram(notify), allow),
	}
	for _, number := range refused {
		rules = append(rules, equal(number, fail(unix.ENOSYS)))
	}
	for _, s := range syscalls() {
		if s.flags == 0 {
			rules = append(rules, equal(s.number, notify))
		} else {
			rules = append(rules, equal(s.number, argument(s.flags), mask(unix.O_CREAT|unix.O_PATH),
				equal(unix.O_CREAT, notify), allow))
		}
	}
	return slices.Concat(load(architectureOffset), equal(architecture, append(rules, allow)...), fail(unix.ENOSYS))
}

// restrict binds this thread, and so whatever it starts. It returns the
// descriptor on which the guard hears of calls, or -1 in a nested sandbox: the
// kernel allows one guard, and the outer one stays.
func restrict(nested bool) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, fmt.Errorf("give up new privileges: %w", err)
	}
	scopeSignals()
	notifications, err := install(filter(true),
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if nested && errors.Is(err, unix.EBUSY) {
		_, err = install(filter(false), 0)
		return -1, err
	}
	return notifications, err
}

func install(p program, flags uintptr) (int, error) {
	text := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&text)))
	if errno != 0 {
		return -1, fmt.Errorf("install the system call filter: %w", errno)
	}
	return int(fd), nil
}

// scopeSignals stops kill(0) from reaching the rest of the launcher's process
// group, on kernels from 6.12. Landlock's file rules would break nested sandboxes.
func scopeSignals() {
	rules := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)),
		unsafe.Sizeof(rules), 0)
	if errno == 0 {
		_, _, _ = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0)
		unix.Close(int(fd))
	}
}
