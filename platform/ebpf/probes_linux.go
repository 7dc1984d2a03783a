package ebpf

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

//go:embed bpf/*.o
var objects embed.FS

// firstPIDNamespace is the inode of the namespace whose numbers the programs use.
const firstPIDNamespace = 0xEFFFFFFC

// Probes are the loaded programs. Next has one caller, and so have Attach and
// Detach; the rest is safe for concurrent use.
type Probes struct {
	loaded struct {
		Processes *ebpf.Map     `ebpf:"processes"`
		Watches   *ebpf.Map     `ebpf:"watches"`
		Harnesses *ebpf.Map     `ebpf:"harnesses"`
		Events    *ebpf.Map     `ebpf:"events"`
		Syscall   *ebpf.Program `ebpf:"on_syscall"`
		Exec      *ebpf.Program `ebpf:"on_exec"`
		Fork      *ebpf.Program `ebpf:"on_fork"`
		Exit      *ebpf.Program `ebpf:"on_exit"`
	}
	ring   *ringbuf.Reader
	record ringbuf.Record
	// A link that nothing refers to is closed.
	always   []link.Link
	syscalls link.Link
	tls      tlsProbes
}

// Load starts following processes, and reporting any exec of the named programs.
// The probes last as long as the process. Its error is an AbsentError.
func Load(harnesses []string) (*Probes, error) {
	if err := check(); err != nil {
		return nil, err
	}
	p := &Probes{}
	if err := p.load(harnesses); err != nil {
		return nil, &AbsentError{
			"the kernel refused the sensor's programs: " + err.Error(),
			"the sensor needs Linux 5.15 or later, without lockdown=confidentiality",
		}
	}
	return p, nil
}

func check() error {
	if _, err := os.Stat("/sys/kernel/btf/vmlinux"); err != nil {
		return &AbsentError{"the kernel has no BTF", "use a kernel that was built with CONFIG_DEBUG_INFO_BTF"}
	}
	var sets [2]unix.CapUserData
	const needed = 1<<(unix.CAP_BPF-32) | 1<<(unix.CAP_PERFMON-32)
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil ||
		sets[1].Effective&needed != needed {
		return &AbsentError{
			"the sensor lacks CAP_BPF or CAP_PERFMON", "start it from its own unit: sudo systemctl restart agentctl-sensor",
		}
	}
	var namespace syscall.Stat_t
	if err := syscall.Stat("/proc/self/ns/pid", &namespace); err != nil || namespace.Ino != firstPIDNamespace {
		return &AbsentError{"the sensor is in a container", "run it on the host"}
	}
	return nil
}

func loadSpec(arch string) (*ebpf.CollectionSpec, error) {
	object, err := objects.ReadFile("bpf/" + arch + ".o")
	if err != nil {
		return nil, fmt.Errorf("there are none for %s", arch)
	}
	return ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
}

func (p *Probes) load(harnesses []string) error {
	spec, err := loadSpec(runtime.GOARCH)
	if err != nil {
		return err
	}
	l := &p.loaded
	if err := spec.LoadAndAssign(l, nil); err != nil {
		return err
	}
	for _, name := range harnesses {
		var key [16]byte
		copy(key[:15], name)
		if err := l.Harnesses.Put(key, uint8(1)); err != nil {
			return err
		}
	}
	if p.ring, err = ringbuf.NewReader(l.Events); err != nil {
		return err
	}
	for name, program := range map[string]*ebpf.Program{
		"sched_process_exec": l.Exec, "sched_process_fork": l.Fork, "sched_process_exit": l.Exit,
	} {
		attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: name, Program: program})
		if err != nil {
			return err
		}
		p.always = append(p.always, attached)
	}
	p.tls.load(spec, map[string]*ebpf.Map{"processes": l.Processes, "watches": l.Watches, "events": l.Events})
	return nil
}

// Attach adds the probes that cost every process on the machine something:
// those on system calls and on OpenSSL. Call it again to find new libraries.
func (p *Probes) Attach() (err error) {
	if p.syscalls == nil {
		p.syscalls, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sys_exit", Program: p.loaded.Syscall})
	}
	p.tls.attach()
	return err
}

// Detach undoes Attach.
func (p *Probes) Detach() {
	if p.syscalls != nil {
		p.syscalls.Close()
		p.syscalls = nil
	}
	p.tls.detach()
}

// TLSAbsent says why OpenSSL is not probed, or nothing. It goes with Attach.
func (p *Probes) TLSAbsent() string { return p.tls.absent }

// Open starts an outermost watch. Tags that name it count until Close.
func (p *Probes) Open(outer uint32) error { return p.loaded.Watches.Put(outer, uint64(0)) }

// Close ends an outermost watch.
func (p *Probes) Close(outer uint32) { _ = p.loaded.Watches.Delete(outer) }

// Lost counts the events and processes of a watch that the kernel had no room for.
func (p *Probes) Lost(outer uint32) (lost uint64) {
	_ = p.loaded.Watches.Lookup(outer, &lost) // a closed watch has lost nothing
	return lost
}

// TagOf returns a process's tag, whose watch may have been closed since.
func (p *Probes) TagOf(pid int) (tag Tag) {
	_ = p.loaded.Processes.Lookup(uint32(pid), &tag) // an untagged process has the zero Tag
	return tag
}

// SetTag tags a process, if it is tag.User's.
func (p *Probes) SetTag(pid int, tag Tag) error {
	// The handle shows afterwards that the number was this process's throughout.
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("process %d: %w", pid, err)
	}
	defer unix.Close(handle)
	if err := tag.Fits(pid); err != nil {
		return err
	}
	if err := p.loaded.Processes.Put(uint32(pid), tag); err != nil {
		return err
	}
	if exited, _ := unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, 0); exited > 0 {
		_ = p.loaded.Processes.Delete(uint32(pid))
	}
	return nil
}

// Next waits for an event.
func (p *Probes) Next() (Event, error) {
	for {
		err := p.ring.ReadInto(&p.record)
		if errors.Is(err, ringbuf.ErrFlushed) {
			return Event{}, ErrFlushed
		}
		if err != nil {
			return Event{}, err
		}
		if e, ok := decode(p.record.RawSample); ok {
			return e, nil
		}
	}
}

// Flush makes Next return ErrFlushed, after the events that have happened so far.
func (p *Probes) Flush() error { return p.ring.Flush() }
