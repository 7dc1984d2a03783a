package main

import (
	"errors"
	"fmt"
	"os"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/systemd"
)

// serveSystem serves an enrolled user from a service account. An upgrade, which
// replaces the program, supersedes it.
func serveSystem(uid int) error {
	layout := dirs.OfSystem(uid)
	passed, err := systemd.Listeners()
	if err != nil {
		return err
	}
	s := &sockets{agent: passed[layout.AgentSocket()], operator: passed[layout.OperatorSocket()]}
	activated := s.agent != nil && s.operator != nil
	if len(passed) > 0 && !activated {
		return fmt.Errorf("systemd did not pass both %s and %s", layout.AgentSocket(), layout.OperatorSocket())
	}
	started := false
	upgraded, err := watchProgram()
	if err == nil {
		err = prepareSystem(layout)
	}
	if err == nil {
		err = serve(layout, s, func(*core.Broker, *server.Server) { started = true }, upgraded)
	}
	if err != nil && activated && !started {
		s.refuse(api.Errorf(api.Unavailable, "the system broker cannot start: %s", rpc.AsError(err).Message).
			WithHint("tell an administrator"))
	}
	return err
}

func prepareSystem(layout dirs.Layout) error {
	switch account, err := dirs.BrokerUID(layout.UID); {
	case err != nil:
		return fmt.Errorf("uid %d is not enrolled: %w", layout.UID, err)
	case account != os.Geteuid() || account == layout.UID:
		return fmt.Errorf("%s belongs to uid %d: it must be this broker's own account, and not its user's",
			layout.State, account)
	}
	// The heartbeat is the one file that the user reads, whatever the umask.
	heartbeat, err := os.OpenFile(api.HeartbeatFile(layout), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(heartbeat.Chmod(0o644), heartbeat.Close(), os.MkdirAll(layout.Awake(), 0o700))
}

// watchProgram returns a function that says whether another file has taken the
// place of this program's.
func watchProgram() (replaced func() bool, _ error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours, err := os.Stat(path)
	return func() bool {
		now, err := os.Stat(path)
		return err == nil && !os.SameFile(ours, now)
	}, err
}
