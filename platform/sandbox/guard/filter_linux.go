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

	// newestCall is the last that was reviewed. Any later one, and those of x32, could change files unseen.
	newestCall = unix.SYS_RSEQ_SLICE_YIELD
	typeMask   = 0xf // of a socket's type, without its flags
)

// refused are the calls that fail as on a kernel built without them, which is a
// case that their users already handle.
var refused = []uint32{
	// These would open and change files, or connect sockets, unseen by the guard.
	unix.SYS_IO_URING_SETUP, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SETXATTRAT,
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

func allow() program                { return answer(unix.SECCOMP_RET_ALLOW) }
func join(parts ...program) program { return slices.Concat(parts...) }

// when runs then if the loaded value passes the test.
func when(test uint16, value uint32, then ...program) program {
	body := join(then...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

func equal(value uint32, then ...program) program { return when(unix.BPF_JEQ, value, then...) }
func anyOf(bits uint32, then program) program     { return when(unix.BPF_JSET, bits, then) }

func unless(value uint32, then program) program {
	return append(program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(then))}}, then...)
}

// filter is the seccomp program. It answers the calls that the guard serves with notify.
func filter(notify program) program {
	rules := []program{
		load(architectureOffset), unless(architecture, fail(unix.ENOSYS)),
		load(numberOffset), when(unix.BPF_JGT, newestCall, fail(unix.ENOSYS)),
		equal(unix.SYS_IOCTL, argument(1),
			equal(unix.TIOCSTI, fail(unix.EPERM)), equal(unix.TIOCLINUX, fail(unix.EPERM)), allow()),
		equal(unix.SYS_SOCKET, argument(0),
			equal(unix.AF_VSOCK, fail(unix.EAFNOSUPPORT)), datagrams(fail(unix.EAFNOSUPPORT)), allow()),
	}
	for _, s := range syscalls() {
		if s.only == nil {
			rules = append(rules, equal(s.number, notify))
		} else {
			rules = append(rules, equal(s.number, s.only(notify), allow()))
		}
	}
	for _, number := range refused {
		rules = append(rules, equal(number, fail(unix.ENOSYS)))
	}
	return join(append(rules, allow())...)
}

// restrict binds this thread, and so whatever it starts. It returns the descriptor on
// which the guard hears of calls, or -1 in a nested sandbox: the kernel allows one guard,
// and the outer one stays. Patient says that callers wait through signals, as from 5.19.
func restrict(nested bool) (notifications int, patient bool, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, false, fmt.Errorf("give up new privileges: %w", err)
	}
	scopeSignals()
	const listen = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	p := filter(answer(unix.SECCOMP_RET_USER_NOTIF))
	notifications, err = install(p, listen|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	patient = !errors.Is(err, unix.EINVAL)
	if !patient {
		notifications, err = install(p, listen)
	}
	if nested && errors.Is(err, unix.EBUSY) {
		_, err = install(filter(allow()), 0)
	}
	return notifications, patient, err
}

func install(p program, flags uintptr) (int, error) {
	text := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&text)))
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
