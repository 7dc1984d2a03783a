package cli

import (
	"net"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/launch"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
)

func newConnectCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "connect HOST PORT",
		Short:   "Inside a run, join standard input and output to a host through the gateway",
		Example: `  ssh -o 'ProxyCommand=agentctl connect %h %p' git.example.com`,
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			proxy, err := url.Parse(os.Getenv("HTTPS_PROXY"))
			if err != nil || proxy.User == nil || dirs.RunSocket() == "" {
				return api.Errorf(api.Usage, "this is not inside a run").WithHint("start one with: agentctl run -- COMMAND")
			}
			conn, err := net.Dial("tcp", proxy.Host)
			if err != nil {
				return api.Errorf(api.Unavailable, "cannot reach the gateway: %w", err)
			}
			if conn, err = launch.Tunnel(conn, proxy.String(), net.JoinHostPort(args[0], args[1])); err != nil {
				return err
			}
			launch.Join(os.Stdin, os.Stdout, conn)
			return nil
		},
	}
}
