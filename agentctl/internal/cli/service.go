package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
)

func init() {
	register("", newServiceCommand)
	register("service", newServiceStopCommand)
}

func newServiceCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "service",
		Short:   "Start and stop the broker",
		Example: "  agentctl service stop",
	}
}

func newServiceStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop",
		Short:   "Stop the broker, which ends every run",
		Example: "  agentctl service stop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := stopBroker(cmd)
			if errors.Is(err, client.ErrStopped) {
				fmt.Fprintln(cmd.ErrOrStderr(), "The broker was not running.")
				return nil
			}
			return err
		},
	}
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
		_, err = api.Stop.Call(cmd.Context(), conn, api.None{})
	}
	if err != nil && !errors.Is(err, rpc.ErrClosed) {
		return err
	}
	<-conn.Context().Done()
	return nil
}
