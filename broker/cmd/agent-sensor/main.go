//go:build linux

// Command agent-sensor reports to each broker what its runs' processes do. It
// needs CAP_BPF and CAP_PERFMON, and stops nothing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"

	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/internal/sensord"
	"agentctl/platform/dirs"
	"agentctl/platform/ebpf"
	"agentctl/platform/peer"
)

func main() {
	version := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *version {
		fmt.Println("agent-sensor", api.Release)
		return
	}
	if err := run(); err != nil {
		fmt.Fprintf(os.Stderr,
			"agent-sensor: %v\nhint: start it from its own unit: sudo systemctl enable --now agentctl-sensor\n", err)
		os.Exit(1)
	}
}

func run() error {
	if conn, err := peer.Dial(api.SensorSocket); err == nil {
		conn.Close()
		return errors.New("another sensor is running")
	}
	ln, err := peer.Listen(api.SensorSocket)
	if err != nil {
		return err
	}
	// A sensor that cannot load still serves, so that brokers can say why it is Absent.
	s, status := &sensord.Service{BrokerOf: dirs.BrokerUID}, "observing"
	if probes, err := ebpf.Load(harness.Commands()); errors.As(err, &s.Absent) {
		status = "Absent: " + s.Absent.Cause
		slog.Warn(status, "hint", s.Absent.Fix)
	} else {
		s.Kernel = probes
	}
	debug.FreeOSMemory() // the kernel's types were needed only for loading

	// Anyone may connect. The kernel says who has, and each sees only their own.
	if err := os.Chmod(api.SensorSocket, 0o666); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady+"\nSTATUS="+status) // there may be no systemd
	return s.Serve(ctx, ln)
}
