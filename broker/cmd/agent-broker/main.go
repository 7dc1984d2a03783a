// Command agent-broker decides, redacts and records for one user's agents. It
// needs no privileges. agentctl starts it on demand.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/rpc"
	"agentctl/platform/paths"
	"agentctl/platform/peer"
)

// features each add one area's methods and hooks, from a file of its own.
var features []func(*core.Broker, *server.Server) error

func main() {
	onDemand := flag.Bool("on-demand", false, "report the outcome of starting on descriptor 3, as agentctl expects")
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
	err := run(func() { report(nil) })
	if *onDemand && errors.Is(err, errRunning) {
		return
	}
	if err != nil {
		report(err)
		fmt.Fprintln(os.Stderr, "agent-broker:", err)
		os.Exit(int(rpc.AsError(err).Code))
	}
}

func run(ready func()) (err error) {
	syscall.Umask(0o077)
	if err := peer.Shield(); err != nil {
		return err
	}
	dirs, err := paths.Find()
	if err != nil {
		return err
	}
	if err := claim(dirs); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	broker, err := core.Open(ctx, dirs, paths.AdminPolicy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()

	srv := server.New(broker)
	for _, wire := range features {
		if err := wire(broker, srv); err != nil {
			return err
		}
	}
	agent, operator, err := listen(dirs)
	if err != nil {
		return err
	}
	go srv.Serve(agent, server.Agent, nil)
	go srv.Serve(operator, server.Operator, nil)
	ready()
	return untilUnreachable(broker.Context, dirs)
}

func listen(dirs paths.Dirs) (agent, operator *net.UnixListener, err error) {
	if operator, err = peer.Listen(dirs.OperatorSocket()); err == nil {
		agent, err = peer.Listen(dirs.AgentSocket())
	}
	return agent, operator, err
}
