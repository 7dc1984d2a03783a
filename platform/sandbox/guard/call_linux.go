package guard

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// errProceed lets the caller make its call itself. It is only for calls that do no
// harm whatever their arguments in memory, and their descriptors, are by then.
var errProceed = errors.New("the call goes ahead")

// A call is one system call, while its thread waits.
type call struct {
	*worker
	notification
	thread int
	*caller
	state kernel.Status // the caller's, when the call arrived
	who   identity

	held   []int // descriptors that are closed when the call ends
	result int
	// aim is where the call was last looking, for a report of its failure.
	aim place
	// lookedUp has the place of each handle that was found by a name.
	lookedUp map[int]place
	// texts are the strings that were read, by their address.
	texts []text
	// traced, if set, runs once the caller has its answer and has been told to stop.
	traced func()
	// answered says that the caller has its answer already.
	answered bool
	// listens says that the worker goes straight on to the next call.
	listens bool
}

type text struct {
	address uint64
	value   string
}

// handle serves the call and answers it.
func (c *call) handle() {
	if c.thread == c.keeper {
		c.finish(errProceed) // the keeper is starting the command
		return
	}
	err := c.meet()
	if err != nil {
		c.finish(err)
		return
	}
	defer c.callers.release(c.caller)
	if c.patient {
		c.finish(c.serve(c.calls[c.number]))
	} else {
		c.serveOnce()
	}
}

// serve makes the call. A panic fails that call alone, with EIO.
func (c *call) serve(with func(*call, arguments) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "agentctl: a system call was refused after a fault in the sandbox: %v\n", cause)
			err = unix.EIO
		}
	}()
	c.settleDrafts()
	if err := c.become(c.who); err != nil {
		return err
	}
	err = with(c, c.arguments)
	if errors.Is(err, unix.EROFS) || errors.Is(err, unix.ENOENT) {
		c.report("write", errors.Is(err, unix.ENOENT))
	}
	return err
}

// waiting reports whether the caller still waits for its answer.
func (c *call) waiting() bool {
	_, err := ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	return err == nil
}

func (c *call) hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

// finish closes the call's descriptors before it lets the caller go on: while one
// is open for writing, its file cannot be executed.
func (c *call) finish(err error) {
	c.letGo()
	if c.answered {
		return
	}
	r := response{id: c.id}
	switch {
	case err == nil:
		r.result = int64(c.result)
	case errors.Is(err, errProceed):
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	default:
		errno, _ := errors.AsType[unix.Errno](err)
		r.errno = -int32(max(errno, unix.EPERM))
	}
	if c.traced != nil {
		_ = unix.PtraceInterrupt(c.thread)
		defer c.traced()
	}
	c.listens = c.listens || c.enlist()
	_, _ = ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // the caller may have gone
}

func (c *call) letGo() {
	for _, fd := range c.held {
		unix.Close(fd)
	}
	c.held = nil
}

// give copies fd into the caller, and returns its number there.
func (c *call) give(fd int, closeOnExec bool) (int, error) {
	add := addition{id: c.id, source: uint32(fd)}
	if closeOnExec {
		add.set = unix.O_CLOEXEC
	}
	return ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
}

// read copies the caller's memory into a buffer, as far as it is mapped.
func (c *call) read(address uint64, into []byte) ([]byte, error) {
	local := []unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	n, err := unix.ProcessVMReadv(c.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	return into[:max(n, 0)], err
}

// memory copies exactly size bytes of the caller's.
func (c *call) memory(address uint64, size int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	data, err := c.read(address, make([]byte, size))
	if err != nil || len(data) < size {
		return nil, unix.EFAULT
	}
	return data, nil
}

// write copies data to the caller.
func (c *call) write(address uint64, data []byte) error {
	if !c.waiting() {
		return unix.ESRCH // the thread's number may be another's by now
	}
	local := []unix.Iovec{{Base: &data[0]}}
	local[0].SetLen(len(data))
	_, err := unix.ProcessVMWritev(c.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	return err
}

// text copies a C string of the caller's.
func (c *call) text(address uint64) (string, error) {
	const usual = 256
	for _, size := range []int{usual, unix.PathMax} {
		data, err := c.read(address, c.buffer[:size])
		value, _, ended := bytes.Cut(data, []byte{0})
		switch {
		case err != nil:
			return "", err
		case !c.patient && !c.waiting():
			return "", unix.ESRCH // the caller has gone on, and may have put something else there
		case ended:
			c.texts = append(c.texts, text{address, string(value)})
			return c.texts[len(c.texts)-1].value, nil
		case len(data) < size:
			return "", unix.EFAULT
		}
	}
	return "", unix.ENAMETOOLONG
}

// descriptor copies one of the caller's.
func (c *call) descriptor(number uint64) (int, error) {
	return c.hold(unix.PidfdGetfd(c.pidfd, int(int32(number)), 0))
}
