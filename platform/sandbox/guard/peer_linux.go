package guard

import (
	"encoding/binary"
	"errors"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentctl/platform/sandbox/internal/kernel"
)

// Since the keeper makes each connection, the kernel names it as the peer. The
// guard notes whom it connected for, and answers SO_PEERCRED itself.

// A peer is a process that has connected.
type peer struct {
	pids     []string // from the keeper's PID namespace down to its own
	uid, gid uint32
}

// recent keeps at least the last few thousand entries.
type recent[K comparable] struct{ now, before map[K]peer }

func (r *recent[K]) put(key K, p peer) {
	if r.now == nil || len(r.now) >= 4096 {
		r.now, r.before = map[K]peer{}, r.now
	}
	r.now[key] = p
}

func (r *recent[K]) get(key K) (peer, bool) {
	if p, ok := r.now[key]; ok {
		return p, true
	}
	p, ok := r.before[key]
	return p, ok
}

func (c *call) peer() peer {
	pids := strings.Fields(strings.Clone(c.state.Field("NStgid")))
	return peer{pids, uint32(c.state.Number("Uid", 1, 10)), uint32(c.state.Number("Gid", 1, 10))}
}

func (s *sockets) own(socket int, p peer) {
	id, _ := kernel.Identify(socket, "")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owners.put(id.Inode, p)
}

func (c *call) dialAsCaller(socket int, a address) error {
	c.sockets.own(socket, c.peer())
	err := c.dial(socket, a)
	if listener := nameOf(unix.Getpeername(socket)); err == nil {
		c.sockets.mu.Lock()
		defer c.sockets.mu.Unlock()
		c.sockets.latest.put(listener, c.peer())
	}
	return err
}

func nameOf(a unix.Sockaddr, _ error) string {
	if local, ok := a.(*unix.SockaddrUnix); ok {
		return local.Name
	}
	return ""
}

// peerOf finds who is at a socket's other end. The kernel forgets which socket that was
// once it is closed, and the last process to connect to the same listener is then named.
func (s *sockets) peerOf(socket int) (peer, bool) {
	found := make(chan uint64)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends here
		found <- peerInode(socket)
	}()
	inode := <-found
	s.mu.Lock()
	defer s.mu.Unlock()
	if inode == 0 {
		return s.latest.get(nameOf(unix.Getsockname(socket)))
	}
	return s.owners.get(inode)
}

// peerCredentials serves getsockopt for SO_PEERCRED.
func (c *call) peerCredentials(number, at, sizeAt uint64) error {
	socket, err := c.descriptor(number)
	if err != nil {
		return errProceed
	}
	actual, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	size, sizeErr := c.memory(sizeAt, 4)
	if err != nil || sizeErr != nil || int(actual.Pid) != c.keeper || int32(binary.NativeEndian.Uint32(size)) <= 0 {
		return errProceed
	}
	p, ok := c.sockets.peerOf(socket)
	if !ok {
		return errProceed
	}
	var answer unix.Ucred
	if depth := len(c.peer().pids); depth <= len(p.pids) {
		pid, _ := strconv.Atoi(p.pids[depth-1])
		answer.Pid = int32(pid)
	}
	answer.Uid, _ = c.ids("uid_map").from(ours, p.uid)
	answer.Gid, _ = c.ids("gid_map").from(ours, p.gid)
	data, _ := binary.Append(nil, binary.NativeEndian, answer)
	data = data[:min(len(data), int(binary.NativeEndian.Uint32(size)))]
	return errors.Join(c.write(at, data), c.write(sizeAt, binary.NativeEndian.AppendUint32(nil, uint32(len(data)))))
}

// peerInode moves this thread to a socket's network namespace, and returns the inode of its peer, or 0.
func peerInode(socket int) uint64 {
	// From the kernel's unix_diag.h.
	const requestSize, replySize, showPeer, peerAttribute = 24, 16, 4, 2
	namespace, err := unix.IoctlRetInt(socket, unix.SIOCGSKNS)
	if err != nil || errors.Join(unix.Setns(namespace, unix.CLONE_NEWNET), unix.Close(namespace)) != nil {
		return 0
	}
	diag, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	defer unix.Close(diag)
	id, _ := kernel.Identify(socket, "")
	request, _ := binary.Append(nil, binary.NativeEndian, struct {
		unix.NlMsghdr
		Family, _           uint8
		_                   uint16
		States, Inode, Show uint32
		Cookie              uint64
	}{
		NlMsghdr: unix.NlMsghdr{
			Len: unix.SizeofNlMsghdr + requestSize, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
		},
		Family: unix.AF_UNIX, States: 1<<32 - 1, Inode: uint32(id.Inode), Show: showPeer, Cookie: 1<<64 - 1,
	})
	reply := make([]byte, 512)
	if _, err := unix.Write(diag, request); err != nil {
		return 0
	}
	_, _ = unix.Read(diag, reply)
	first := reply[unix.SizeofNlMsghdr+replySize:]
	if binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0
	}
	if binary.NativeEndian.Uint16(first[2:]) != peerAttribute {
		return 0
	}
	return uint64(binary.NativeEndian.Uint32(first[4:]))
}
