//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/broker/api"
	"agentctl/broker/client"
)

// probe does, inside a run, what a shell cannot.
func probe(what string, args []string) error {
	switch what {
	case "dial": // NETWORK ADDRESS
		return ping(args[0], args[1])
	case "send": // PATH, a datagram without connecting
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err == nil {
			err = unix.Sendto(fd, []byte("ping"), 0, &unix.SockaddrUnix{Name: args[0]})
		}
		return err
	case "serve": // NETWORK ADDRESS COMMAND..., for as long as the command runs
		listener, err := net.Listen(args[0], args[1])
		if err != nil {
			return err
		}
		defer listener.Close()
		go answer(listener)
		return passTo(args[2:]).Run()
	case "http": // METHOD URL BODY HEADER...
		return request(args[0], args[1], args[2], args[3:])
	case "operate": // on files, as standard input says
		return operate()
	case "call": // COMMAND
		return reportCall(args[0])
	case "go-git": // URL REFSPEC [KEY]
		return pushByLibrary(args[0], args[1], args[2:]...)
	case "type": // into the terminal on standard input
		return unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x')
	case "status": // SOCKET
		conn, err := client.Dial(context.Background(), args[0], "")
		if err == nil {
			_, err = api.Status.Call(context.Background(), conn, api.None{})
		}
		return err
	case "unshare": // COMMAND..., in new user and network namespaces
		cmd := passTo(args)
		cmd.SysProcAttr = userNamespace(os.Geteuid(), unix.CLONE_NEWNET)
		return cmd.Run()
	case "as-root": // COMMAND..., with every right over new user and mount namespaces
		cmd := passTo(args)
		cmd.SysProcAttr = userNamespace(0, unix.CLONE_NEWNS)
		return cmd.Run()
	case "unmount": // PATH
		return unix.Unmount(args[0], unix.MNT_DETACH)
	case "signals": // prints each one, until its input ends
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGWINCH, unix.SIGUSR1)
		go func() {
			fmt.Println("ready")
			for s := range signals {
				fmt.Println(s)
			}
		}()
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}
	if try, ok := callProbes[what]; ok {
		return try(args)
	}
	panic("no such probe: " + what)
}

func passTo(command []string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func userNamespace(id int, others uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | others,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
	}
}

// answer replies to each ping until the listener is closed.
func answer(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if _, err := io.ReadFull(conn, make([]byte, len("ping"))); err == nil {
				_, _ = io.WriteString(conn, "pong")
			}
		}()
	}
}

func ping(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	reply := make([]byte, len("pong"))
	_, err = io.WriteString(conn, "ping")
	if err = errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute))); err == nil {
		_, err = io.ReadFull(conn, reply)
	}
	if err == nil && string(reply) != "pong" {
		err = fmt.Errorf("the reply was %q", reply)
	}
	return err
}

func request(method, url, body string, headers []string) error {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err = io.Copy(os.Stdout, reply.Body); err == nil && reply.StatusCode != http.StatusOK {
		err = errors.New(reply.Status)
	}
	return err
}
