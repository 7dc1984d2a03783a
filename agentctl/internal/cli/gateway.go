package cli

import (
	"context"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"agentctl/agentctl/internal/launch"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/client"
	"agentctl/platform/dirs"
)

func newGatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Hold a gateway open for a program that agentctl does not start",
		Long: `Hold an unconfined run open until you press Ctrl-C, and print the variables that send
a program through it. They stay the same from one time to the next. The program's
secrets are redacted and its calls decided, but it has no sandbox and no undo.`,
		Example: `  agentctl gateway >gateway.env
  . ./gateway.env && my-agent    # in another terminal`,
		Args: cobra.NoArgs,
	}
	o := launch.Options{
		Command: []string{"agentctl", "gateway"}, NoSandbox: true, Start: client.StartBroker, Fixed: new(launch.Fixed),
	}
	profileFlag(cmd, &o.Profile, "`PROFILE`: recommended (the default), strict or observe-only")
	cmd.Flags().Uint16Var(&o.Fixed.Port, "port", 0, "listen on `PORT` of this machine's loopback, from now on")
	cmd.Flags().BoolVar(&o.Fixed.Renew, "renew", false, "make a new password, so that the old variables stop working")
	cmd.Flags().StringArrayVar(&o.Env, "env", nil, "let programs send the credential in the variable `NAME`")
	asJSON := jsonFlag(cmd)
	o.Fixed.Hold = func(ctx context.Context, variables []string) error {
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		defer stop()
		if err := printVariables(cmd, variables, *asJSON); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "agentctl: the gateway is open. Ctrl-C closes it.")
		<-ctx.Done()
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if dirs.RunSocket() != "" {
			return client.ErrInsideRun
		}
		result, err := launch.Run(cmd.Context(), o)
		if err == nil {
			return result.Ended
		}
		return exitStatus{result.Exit, err}
	}
	return cmd
}

// printVariables prints NAME=VALUE pairs for a shell to read, all in one write.
func printVariables(cmd *cobra.Command, variables []string, asJSON bool) error {
	var script strings.Builder
	byName := map[string]string{}
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		byName[name] = value
		quoted, err := syntax.Quote(value, syntax.LangPOSIX)
		if err == nil && syntax.ValidName(name) { // npm's logins have names that no shell can set
			fmt.Fprintf(&script, "export %s=%s\n", name, quoted)
		}
	}
	if asJSON {
		return view.JSON(cmd.OutOrStdout(), byName)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), script.String())
	return err
}
