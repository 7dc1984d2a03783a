package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

var errRunning = api.Errorf(api.Failed, "another broker is already serving this user")

// takeOver makes this process the only broker of dirs, until it exits.
func takeOver(layout dirs.Layout) error {
	for _, dir := range []string{layout.Config, layout.State, layout.Run} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return lock(layout.State)
}

func lock(state string) error {
	path := filepath.Join(state, "broker.lock")
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errRunning
	}
	return err
}

// detach closes what the starting command's own caller left open, so that no
// pipe stays open for as long as the broker lives. It returns the function that
// tells that command how the start went.
func detach() (report func(error)) {
	const reportFD = 3
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		// Whatever this process has opened for itself is close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > reportFD && err == nil &&
			flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	unix.CloseOnExec(reportFD)
	pipe := os.NewFile(reportFD, "start report")
	var once sync.Once
	return func(err error) {
		once.Do(func() {
			defer pipe.Close()
			if err != nil {
				data, _ := rpc.Marshal(rpc.AsError(err))
				_, _ = pipe.Write(data)
			}
		})
	}
}
