package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/platform/peer"
	"agentctl/platform/service"
)

func newServiceCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "service",
		Short: "Start and stop the broker, or have it started at login",
		Long: `The broker starts when it is first needed, so none of this is required.
As a service it is also restarted after a crash, and under systemd its signed heads go to the journal.`,
		Example: `  agentctl service install
  agentctl service status
  agentctl service stop`,
	}
}

func newServiceStartCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "start",
		Short:   "Start the broker, through the service manager if it is installed there",
		Example: "  agentctl service start",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := findService()
			if err != nil {
				return err
			}
			return s.start(cmd)
		},
	}
}

func (s brokerService) start(cmd *cobra.Command) error {
	status, err := brokerStatus(cmd, client.IfRunning)
	if errors.Is(err, client.ErrStopped) {
		if s.managed() {
			status, err = s.startManaged(cmd)
		} else {
			status, err = brokerStatus(cmd, client.StartBroker)
		}
	}
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "The broker is running (pid %d).\n", status.PID)
	}
	return err
}

func brokerStatus(cmd *cobra.Command, start client.Start) (api.BrokerStatus, error) {
	conn, err := client.Operator(cmd.Context(), start)
	if err != nil {
		return api.BrokerStatus{}, err
	}
	defer conn.Close()
	return api.Status.Call(cmd.Context(), conn, api.None{})
}

func newServiceStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop",
		Short:   "Stop the broker, which ends every run",
		Long:    "Stop the broker. If there are live runs it asks first, and each then has ten seconds to save its work.",
		Example: "  agentctl service stop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := findService()
			if err != nil {
				return err
			}
			if err = s.stop(cmd); errors.Is(err, client.ErrStopped) {
				fmt.Fprintln(cmd.ErrOrStderr(), "The broker was not running.")
				return nil
			}
			return err
		},
	}
	cmd.Flags().BoolP("yes", "y", false, "end live runs without asking")
	return cmd
}

// confirmEnding asks before live runs are ended.
func confirmEnding(cmd *cobra.Command, conn *rpc.Conn) error {
	runs, err := api.ListRuns.Call(cmd.Context(), conn, api.None{})
	if yes, _ := cmd.Flags().GetBool("yes"); err != nil || yes || len(runs) == 0 {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Stopping the broker ends:")
	for _, run := range runs {
		fmt.Fprintf(cmd.ErrOrStderr(), "  %s  %s  (in %s)\n", run.ID, view.Clip(run.Command, 60), view.Text(run.Workspace))
	}
	if canAsk() && confirm("End "+view.Count(len(runs), "run")) {
		return nil
	}
	return api.Errorf(api.Aborted, "the broker was not stopped: it has %s", view.Count(len(runs), "live run")).
		WithHint("to go ahead: agentctl service stop --yes")
}

func (s brokerService) stop(cmd *cobra.Command) error {
	err := stopBroker(cmd)
	if s.managed() && !api.Is(err, api.Aborted) {
		// The broker has exited in good order, which no manager answers with a
		// restart. launchd must still unload the job before it can load it again.
		_ = s.Stop()
	}
	return err
}

// stopBroker returns once the broker's process has exited.
func stopBroker(cmd *cobra.Command) error {
	conn, err := client.Operator(cmd.Context(), client.IfRunning)
	if err != nil {
		return err
	}
	defer conn.Close()
	status, err := api.Status.Call(cmd.Context(), conn, api.None{})
	if err == nil && status.System {
		err = authenticate(cmd, conn)
	}
	if err == nil {
		err = confirmEnding(cmd, conn)
	}
	if err == nil {
		_, err = api.Stop.Call(cmd.Context(), conn, api.None{})
	}
	if err != nil && !errors.Is(err, rpc.ErrClosed) {
		return err
	}
	// The connection ends as the process begins to exit, while it may still hold its
	// lock and its sockets. The wait is bounded: in another PID namespace, the number
	// may be another process's.
	<-conn.Context().Done()
	ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Second)
	defer cancel()
	peer.AwaitExit(ctx, status.PID)
	return nil
}

type serviceReport struct {
	// Mode is "system", "service" or "on-demand".
	Mode      string `json:"mode"`
	Installed bool   `json:"installed"`
	// File is the per-user service's definition.
	File    string `json:"file,omitzero"`
	Running bool   `json:"running"`
	PID     *int   `json:"pid"`
	// Supervised says that the service manager started the running broker.
	Supervised bool `json:"supervised"`
}

func newServiceStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say how the broker is started, and whether it is running",
		Example: "  agentctl service status --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := findService()
		if err != nil {
			return err
		}
		report, how := serviceReport{Mode: "on-demand"}, "not installed: the broker starts when it is needed"
		switch {
		case s.dirs.System:
			report, how = serviceReport{Mode: "system", Installed: true}, "a system broker, under "+service.Manager
		case s.managed():
			report, how = serviceReport{Mode: "service", Installed: true, File: s.File()}, "installed in "+s.File()
		}
		state := "not running"
		if status, err := brokerStatus(cmd, client.IfRunning); err == nil {
			report.Running, report.PID = true, &status.PID
			report.Supervised = s.dirs.System || (report.Installed && s.Running())
			state = fmt.Sprintf("running (pid %d)", status.PID)
			if report.Installed && !report.Supervised {
				state += ", started on demand and not by " + service.Manager
			}
		} else if !errors.Is(err, client.ErrStopped) {
			return err
		}
		if *asJSON {
			return view.JSON(cmd.OutOrStdout(), report)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Service  %s\nBroker   %s\n", view.Text(how), state)
		return err
	}
	return cmd
}
