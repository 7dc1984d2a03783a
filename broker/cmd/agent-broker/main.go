// Command agent-broker decides, redacts and records for one user's agents. It
// needs no privileges. agentctl starts it on demand, or a service manager does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
	"agentctl/systemd"
)

// exitRestart asks the service manager to start the new program at once. A virtual machine's
// connection would not: systemd holds no vsock listener.
const exitRestart = 75

func main() {
	onDemand := flag.Bool("on-demand", false, "report the outcome of starting on descriptor 3, as agentctl expects")
	serveUID := flag.Int("serve-uid", -1, "be the system broker of the enrolled user with this `UID`")
	version := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *version {
		fmt.Println("agent-broker", api.Release)
		return
	}
	report := func(error) {}
	if *onDemand {
		report = detach()
	}
	syscall.Umask(0o077)
	err := peer.Shield()
	switch {
	case err != nil:
	case flag.NArg() > 0:
		err = enrolmentStep(flag.Args())
	case *serveUID >= 0:
		err = serveSystem(*serveUID)
	default:
		err = servePerUser(*onDemand && !shedLimits(), func() { report(nil) })
	}
	switch {
	case errors.Is(err, errSuperseded) && !*onDemand:
		os.Exit(exitRestart)
	case err == nil, errors.Is(err, errSuperseded), *onDemand && errors.Is(err, errRunning):
		return
	}
	report(err)
	fmt.Fprintln(os.Stderr, "agent-broker:", err)
	os.Exit(int(rpc.AsError(err).Code))
}

// servePerUser serves this account. A broker that is under a shell's limits serves
// only until its clients have gone, so that the next command starts a sound one.
func servePerUser(limited bool, ready func()) error {
	layout, err := dirs.Find()
	if err != nil {
		return err
	}
	if layout.System { // a per-user service that was installed before the enrolment
		fmt.Fprintln(os.Stderr, "agent-broker: this user is enrolled, so the system broker serves them")
		return nil
	}
	started := func(b *core.Broker, srv *server.Server) {
		if limited {
			srv.WhenDeserted(b.Stop)
		}
		ready()
	}
	upgraded, err := watchProgram()
	if err != nil {
		return err
	}
	return serve(layout, new(sockets), started, func() bool {
		now, _ := dirs.Find()
		return now.System || upgraded()
	})
}

// serve returns when the broker has stopped. Once superseded holds, it stops as
// soon as it has no run.
func serve(
	layout dirs.Layout, s *sockets, ready func(*core.Broker, *server.Server), superseded func() bool,
) (err error) {
	if err := takeOver(layout); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	broker, err := core.Open(ctx, layout, dirs.AdminPolicy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	if layout.System {
		broker.User = layout.UID
	}

	srv, closeFeatures, err := wire(broker)
	if err != nil {
		return err
	}
	defer closeFeatures()
	if err := s.listen(layout); err != nil {
		return err
	}
	ready(broker, srv)
	go srv.Serve(s.agent, server.Agent, nil)
	go srv.Serve(s.operator, server.Operator, nil)
	if err := systemd.Ready(); err != nil {
		return err
	}
	return errors.Join(supervise(broker, s, superseded), systemd.Stopping())
}
