// Package systemd holds agentctl's units, and speaks to the systemd that runs
// them. Where systemd did not start the process, every call does nothing.
package systemd

import (
	_ "embed"
	"fmt"
	"net"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
)

// UserUnit is the template of the per-user service, for kardianos/service.
//
//go:embed user/agent-broker.service
var UserUnit string

// Listeners returns the sockets that systemd passed to this process, by path.
func Listeners() (map[string]*net.UnixListener, error) {
	passed, err := activation.Listeners()
	byPath := map[string]*net.UnixListener{}
	for _, ln := range passed {
		unix, ok := ln.(*net.UnixListener)
		if !ok {
			return nil, fmt.Errorf("systemd passed a socket that is not a Unix stream listener: %T", ln)
		}
		byPath[unix.Addr().String()] = unix
	}
	return byPath, err
}

// Ready says that the service is serving.
func Ready() error { return notify(daemon.SdNotifyReady) }

// Alive feeds the watchdog.
func Alive() error { return notify(daemon.SdNotifyWatchdog) }

// Stopping says that the service is on its way out, and will not feed the watchdog.
func Stopping() error { return notify(daemon.SdNotifyStopping) }

func notify(state string) error {
	_, err := daemon.SdNotify(false, state)
	return err
}
