//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/tests/support/rig"
)

// callProbes make system calls, and print what came of them.
var callProbes = map[string]func(args []string) error{
	"starved": starved, "shuffle": shuffle, "older": older, "peers": peers, "unnamed": unnamed, "terminal": terminal,
	"interrupted": interrupted, "restarted": restarted, "pestered": pestered, "crowd": crowd, "abandoned": abandoned,
	"destroy": destroy,
	"mkfifo":  func(args []string) error { return unix.Mkfifo(args[0], 0o600) },
	"chown":   func(args []string) error { return unix.Chown(args[0], 0, -1) },
	"mount": func(args []string) error { // KIND SOURCE TARGET FLAGS OPTIONS
		flags, _ := strconv.ParseUint(args[3], 0, 64)
		return unix.Mount(args[1], args[2], args[0], uintptr(flags), args[4])
	},
	"chroot": func(args []string) error { // DIRECTORY PATH, which is then created
		return errors.Join(unix.Chroot(args[0]), os.WriteFile(args[1], nil, 0o600))
	},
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
	u.wantSame(script, u.works(confined, script), outside)
	u.outside("chmod -R u+rwx same; rm -r same")
	return outside
}

// wantSame shows the first line in which a script's two outputs differ.
func (u user) wantSame(script, inside, outside string) {
	u.T.Helper()
	got, want := strings.Split(inside, "\n"), strings.Split(outside, "\n")
	for i := range want {
		if i == len(got)-1 || i == len(want)-1 || got[i] != want[i] {
			if !slices.Equal(got[i:], want[i:]) {
				u.T.Errorf("%.300s\nafter:\n%s\nconfined, got:\n%s\nwant, as outside:\n%s",
					script, strings.Join(want[max(i-12, 0):i], "\n"), got[i], want[i])
			}
			break
		}
	}
}

func TestACallThatFindsNoRoomForItsDescriptorChangesNothing(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same("echo precious > old; ln -s target dangling; probe starved; ls; cat old"), "too many open files", "precious")
}

// peers has two processes connect to a socket, and prints whether each is named as the peer.
func peers([]string) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "peers"})
	if err != nil {
		return err
	}
	defer listener.Close()
	var clients []*exec.Cmd
	var sockets []*os.File
	for range 2 {
		client := exec.Command("probe", "dial", "unix", "peers")
		if err := client.Start(); err != nil {
			return err
		}
		conn, err := listener.AcceptUnix()
		if err != nil {
			return err
		}
		socket, _ := conn.File()
		clients, sockets = append(clients, client), append(sockets, socket)
	}
	for i, client := range clients {
		peer, err := unix.GetsockoptUcred(int(sockets[i].Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
		fmt.Println(listener.Addr(), int(peer.Pid) == client.Process.Pid, int(peer.Uid) == os.Geteuid(), err)
		_ = client.Process.Kill()
	}
	return nil
}

// unnamed gives a file names by way of a directory of descriptors, and then changes its mode.
func unnamed([]string) error {
	fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o600)
	descriptors, dirErr := unix.Open("/proc/self/fd", unix.O_PATH, 0)
	return errors.Join(err, dirErr,
		unix.Linkat(descriptors, strconv.Itoa(fd), unix.AT_FDCWD, "first", unix.AT_SYMLINK_FOLLOW),
		unix.Linkat(descriptors, strconv.Itoa(fd), unix.AT_FDCWD, "second", unix.AT_SYMLINK_FOLLOW),
		unix.Fchmod(fd, 0o640))
}

// terminal starts a session, whose leader takes a terminal by opening it.
func terminal([]string) error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0)
	if err := errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)); err != nil {
		return err
	}
	number, _ := unix.IoctlGetInt(master, unix.TIOCGPTN)
	leader := passTo([]string{"sh", "-ec", fmt.Sprintf("exec 3<> /dev/pts/%d; echo > /dev/tty; echo it has one", number)})
	leader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return leader.Run()
}

func TestASocketsPeerIsTheProcessThatConnected(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same("probe peers; probe as-root probe peers"), "peers true true <nil>")
}

func TestCallsThatDependOnWhoMakesThemWorkAsOutside(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same(`probe unnamed; ls -l first | head -c 12; probe terminal; probe chown first 2>&1 || :
		mkdir -m 555 closed; probe as-root touch closed/made; touch closed/refused 2>&1 || :; ls closed
		mkdir -p jail/in; ln -s /in jail/link; probe as-root probe chroot jail /../link/made; ls jail/in
		probe as-root sh -ec 'probe mount tmpfs none jail 0 size=1m; touch jail/own; ls jail'`),
		"-rw-r----- 2", "it has one", "operation not permitted", "made", "own")
}

func TestANestedMountNamespaceGetsAroundNothing(t *testing.T) {
	u := newUser(t)
	u.Write(".agentctl/policy.json", "[]")
	u.outside("mkdir alias lower work merged")
	const bind = "probe mount none . alias 0x5000 ''; "
	for _, script := range []string{"rm .agentctl/policy.json", bind + "rm alias/.agentctl/policy.json"} {
		u.fails(confined, `probe as-root sh -ec "`+script+`"`)
	}
	u.outside("test -s .agentctl/policy.json")
	u.works(confined, `probe as-root sh -ec "`+bind+`echo x > alias/made"; test -s made`)
	// The old magic number in the flags has the bits of a harmless change of propagation.
	for _, flags := range []string{"0", "0xc0ed0000"} {
		u.stopped("probe as-root probe mount overlay none merged " + flags + " lowerdir=$PWD/lower,upperdir=$PWD/alias,workdir=$PWD/work")
	}
	u.wantIn(u.fails(confined, `probe as-root sh -ec "probe mount none made lower/../made 0x1000 ''; rm made"`), "busy")
}

func TestTheKeepersOwnFilesAreOutOfReach(t *testing.T) {
	u := newUser(t)
	for _, script := range []string{"true 3<> /proc/1/mem", "echo >> /proc/1/fd/0", "cd /proc/1/task/1/fd; echo >> 0"} {
		u.wantIn(u.fails(confined, "exec 2>&1; "+script), "denied")
	}
}

func TestAFileThatWasGivenForReadingCannotBeReopenedForWriting(t *testing.T) {
	u := newUser(t)
	u.Write(u.inHome("input"), "theirs\n")
	u.outside(`! agentctl run -- sh -c 'echo x > /dev/stdin' < ~/input; grep -q theirs ~/input
		agentctl run -- sh -c 'echo ours > /dev/stdout' > ~/output; grep -q ours ~/output`)
}

func TestPathsLongerThanTheKernelCanTellWork(t *testing.T) {
	u := newUser(t)
	u.wantIn(u.same(`name=$(printf %0200d 0); i=0; while [ $((i+=1)) -le 25 ]; do mkdir $name; cd -P $name; done 2> /dev/null
		echo one > file; echo two >> file; chmod 600 file; ln file link; mv link moved; cat moved; rm file; ls`), "two")
}

func TestAPipeThatIsOnlyShownCannotBeWritten(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir ~/shown; probe mkfifo ~/shown/pipe; probe mkfifo own")
	shown := []string{"--read", u.inHome("shown")}
	u.wantIn(u.fails(shown, "true 3<> ~/shown/pipe"), "Read-only")
	u.works(shown, `true 3<> own; probe as-root sh -ec "probe mount none . . 0x5000 ''; cd $PWD
		probe mount none none . 0x1027 ''; true 3<> own"`)
}

func TestASocketThatTakesThePlaceOfTheRunsOwnIsRefused(t *testing.T) {
	u := newUser(t)
	s := u.begin(confined, "probe serve unix socket probe dial unix socket; echo ready; read _; probe dial unix socket")
	s.line()
	listener, err := net.Listen("unix", u.Workspace+"/socket") // which may well get the same inode number
	rig.Must(t, errors.Join(err, os.Chmod(u.Workspace+"/socket", 0o777)))
	defer listener.Close()
	go answer(listener)
	s.resume()
	u.wantIn(s.finish().Stderr, "connection refused")
	u.outside("probe dial unix socket")
}
