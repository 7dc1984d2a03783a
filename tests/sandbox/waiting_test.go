//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pester sends this thread a signal at every interval, for a while or until stop is called. The signal
// interrupts a system call, which starts again only if restart is set.
func pester(every time.Duration, restart bool) (stop func()) {
	const saRestart = 0x10000000
	runtime.LockOSThread()
	signal.Notify(make(chan os.Signal, 1), unix.SIGALRM)
	var action struct{ handler, flags, restorer, mask uint64 }
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGALRM), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	if !restart {
		action.flags &^= saRestart
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGALRM), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	time.Sleep(time.Millisecond) // the runtime opens descriptors for its first timer
	thread, ticker := unix.Gettid(), time.NewTicker(every)
	go func() {
		for range 3000 { // a slow machine would get nothing else done
			<-ticker.C
			_ = unix.Tgkill(os.Getpid(), thread, unix.SIGALRM)
		}
	}()
	return ticker.Stop
}

// interrupted makes calls that would wait for ever, while signals come.
func interrupted([]string) error {
	defer pester(100*time.Millisecond, false)()
	_, err := unix.Open("pipe", unix.O_WRONLY, 0)
	fmt.Println("open:", err)
	address := &unix.SockaddrUnix{Name: "full"}
	listener, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	for err = errors.Join(unix.Bind(listener, address), unix.Listen(listener, 0)); err == nil; {
		client, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		err = unix.Connect(client, address)
	}
	fmt.Println("connect:", err)
	return nil
}

// restarted opens a pipe through many signals, and gets a reader in the end.
func restarted([]string) error {
	defer pester(5*time.Millisecond, true)()
	go func() {
		time.Sleep(100 * time.Millisecond)
		_, _ = unix.Open("pipe", unix.O_RDONLY|unix.O_NONBLOCK, 0)
	}()
	_, err := unix.Open("pipe", unix.O_WRONLY, 0)
	return err
}

// pestered makes calls that fail if they are made twice, while signals come.
func pestered([]string) error {
	defer pester(200*time.Microsecond, true)()
	first := 0
	for i := range 400 {
		made, err := unix.Open("file", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
		emptied, emptyErr := unix.Open("file", unix.O_WRONLY|unix.O_TRUNC, 0)
		err = errors.Join(err, emptyErr, unix.Close(made), unix.Close(emptied), unix.Mkdir("dir", 0o700),
			unix.Link("file", "link"), unix.Rename("link", "dir/moved"), unix.Unlink("dir/moved"), unix.Rmdir("dir"),
			unix.Unlink("file"))
		if err != nil {
			return err
		}
		if i == 0 {
			first = made
		} else if made != first || emptied != first+1 {
			return fmt.Errorf("got the descriptors %d and %d, want %d and the next", made, emptied, first)
		}
	}
	return nil
}

// crowd runs COMMAND... while COUNT threads wait to write to a pipe.
func crowd(args []string) error {
	count, _ := strconv.Atoi(args[0])
	started := make(chan bool)
	for range count {
		go func() {
			started <- true
			_, _ = unix.Open("pipe", unix.O_WRONLY, 0)
		}()
		<-started
	}
	time.Sleep(300 * time.Millisecond)
	return passTo(args[1:]).Run()
}

// abandoned kills a process that waits to write to a pipe, and prints whether a reader then meets a writer.
func abandoned([]string) error {
	writer := exec.Command("sh", "-c", "echo a > pipe")
	if err := writer.Start(); err != nil {
		return err
	}
	time.Sleep(200 * time.Millisecond)
	_ = writer.Process.Kill()
	_ = writer.Wait()
	reader := exec.Command("cat", "pipe")
	time.AfterFunc(300*time.Millisecond, func() { _ = reader.Process.Kill() })
	fmt.Println("the reader:", reader.Run())
	return nil
}

func TestASignalReachesACallThatWaits(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same("probe mkfifo pipe; probe interrupted; probe restarted"),
		"open: interrupted system call", "connect: interrupted system call")
}

func TestAWriterThatDiedWaitingLeavesNoFalseEndOfFile(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same("probe mkfifo pipe; probe abandoned"), "the reader: signal: killed")
}

func TestCallsThatWaitHoldUpNoOthers(t *testing.T) {
	u := newUser(t)
	u.works(confined, "probe mkfifo pipe; probe crowd 600 touch made; test -e made")
}

func TestAWaitAfterManyCallsOfOneThreadHoldsUpNoOthers(t *testing.T) {
	u := newUser(t)
	u.works(confined, `probe mkfifo pipe
		for round in 1 2 3 4 5; do
			(until test -e last$round; do :; done; i=0; while test $i -lt 20000; do i=$((i+1)); done
				: > other; read line < pipe) &
			i=0; while test $i -lt 300; do i=$((i+1)); : > file$i; done
			: > last$round; echo text > pipe; wait
		done`)
}

func TestACallIsMadeOnceHoweverManySignalsCome(t *testing.T) {
	u := newUser(t)
	u.works(confined, "probe pestered")
}
