package peer

import (
	"errors"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// MaxFiles is how many descriptors one message can carry.
const MaxFiles = 8

// Received is what one read from a Unix socket brought.
type Received struct {
	N     int
	Files []*os.File
	// Sender is the process that wrote the bytes. It is -1 unless NameSenders is
	// on and the system supports it; the kernel then never joins two senders'
	// bytes in one read.
	Sender int
}

// Receive reads into p. The caller owns the files, even when there is an error.
func Receive(conn *net.UnixConn, p []byte) (Received, error) {
	var oob [128]byte
	n, oobn, flags, _, err := conn.ReadMsgUnix(p, oob[:])
	if err != nil {
		return Received{Sender: -1}, err
	}
	return received(n, oob[:oobn], flags)
}

// FirstSender waits for conn's first byte, leaves it unread, and returns the
// Sender that Receive will report for it.
func FirstSender(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var got Received
	waitErr := raw.Read(func(fd uintptr) bool {
		var oob [128]byte
		var n, oobn, flags int
		if n, oobn, flags, _, err = unix.Recvmsg(int(fd), make([]byte, 1), oob[:], unix.MSG_PEEK); err == nil {
			got, err = received(n, oob[:oobn], flags)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	for _, file := range got.Files {
		file.Close()
	}
	return got.Sender, errors.Join(waitErr, err)
}

func received(n int, oob []byte, flags int) (Received, error) {
	got := Received{N: n, Sender: -1}
	messages, err := unix.ParseSocketControlMessage(oob)
	for i := range messages {
		if pid, ok := sender(&messages[i]); ok {
			got.Sender = pid
		} else if fds, err := unix.ParseUnixRights(&messages[i]); err == nil {
			for _, fd := range fds {
				got.Files = append(got.Files, os.NewFile(uintptr(fd), "passed descriptor"))
			}
		}
	}
	if flags&unix.MSG_CTRUNC != 0 {
		err = errors.New("too many descriptors in one message")
	}
	return got, err
}

// Send writes all of p, with the files attached to its first byte.
func Send(conn *net.UnixConn, p []byte, files []*os.File) error {
	fds := make([]int, len(files))
	for i, file := range files {
		// File.Fd would switch a listener to blocking mode for everyone who holds it.
		if err := control(file, func(fd int) error { fds[i] = fd; return nil }); err != nil {
			return err
		}
	}
	n, _, err := conn.WriteMsgUnix(p, unix.UnixRights(fds...), nil)
	runtime.KeepAlive(files)
	if err == nil && n < len(p) {
		_, err = conn.Write(p[n:])
	}
	return err
}
