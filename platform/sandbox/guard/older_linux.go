package guard

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// Before Linux 5.19 a signal takes a caller away from a call that is being served,
// and the caller then asks again. The kernel even drops an answer that it has
// accepted. Only an answer that comes with a descriptor is known to have arrived.

// An outcome is a call that was made, though its caller did not stay to hear so.
type outcome struct {
	request request
	texts   []text
}

// serveOnce serves a call, unless it is the repetition of one that has been made.
func (c *call) serveOnce() {
	c.turn.Lock()
	defer c.turn.Unlock()
	if !c.waiting() {
		c.finish(unix.ESRCH)
		return
	}
	var err error
	if !c.repeats(c.unheard) {
		c.texts = nil
		err = c.serve(c.calls[c.number])
	}
	if err == nil || c.waiting() {
		c.unheard = nil
	}
	if err == nil && !c.answered && c.result == 0 && c.traced == nil && !c.confirmSuccess() {
		c.unheard = &outcome{c.request, c.texts}
	}
	c.finish(err)
}

func (c *call) repeats(o *outcome) bool {
	if o == nil || o.request != c.request {
		return false
	}
	c.texts = o.texts
	return !slices.ContainsFunc(o.texts, func(t text) bool {
		now, _ := c.read(t.address, c.buffer[:len(t.value)+1])
		return string(now) != t.value+"\x00"
	})
}

// confirmSuccess answers 0 by giving the caller its own standard input again, and reports
// whether the caller was still there. One without a standard input is taken to be.
func (c *call) confirmSuccess() bool {
	c.letGo()
	input, err := c.descriptor(0)
	info, _ := os.ReadFile(kernel.ProcPath(c.thread, "fdinfo/0"))
	flags, _ := strconv.ParseUint(kernel.Status(info).Field("flags"), 8, 32)
	if err == nil {
		_ = c.handOver(addition{
			flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(input), set: uint32(flags) & unix.O_CLOEXEC,
		})
	}
	return c.answered || c.waiting()
}

// handOver gives the caller a descriptor, and its number as the answer, in one step.
func (c *call) handOver(add addition) error {
	add.id, add.flags = c.id, add.flags|unix.SECCOMP_ADDFD_FLAG_SEND
	c.lingering.RLock()
	defer c.lingering.RUnlock()
	// If a signal ended this thread's wait, the kernel would answer 0.
	defer blockSignals()()
	c.listens = c.listens || c.enlist()
	_, err := ioctl(c.notifications, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
	if err == nil {
		c.answered = true
		c.letGo()
	}
	return err
}
