package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/ui"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/scan"
	"agentctl/platform/desktop"
	"agentctl/platform/dirs"
)

func newUICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Watch runs, answer their questions, and review and undo their changes, in your browser",
		Long: `Serve one page on this machine's loopback, until you press Ctrl-C. Its link works
once, in one tab. While that tab is open, an action that needs approval waits up to
two minutes for your answer.`,
		Example: `  agentctl ui
  agentctl ui --no-open`,
		Args: cobra.NoArgs,
	}
	var o ui.Options
	noOpen := cmd.Flags().Bool("no-open", false, "print the link, and start no browser")
	cmd.Flags().DurationVar(&o.While, "for", 15*time.Minute, "the `DURATION` of an approval for a while")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case dirs.RunSocket() != "":
			return client.ErrInsideRun
		case o.While <= 0:
			return api.Errorf(api.Usage, "--for needs a duration above zero")
		}
		if o.Layout, err = dirs.Find(); err != nil {
			return err
		}
		if o.Workspace, err = currentWorkspace(); err != nil {
			return err
		}
		if o.Tools, err = openTools(nil); err != nil {
			return err
		}
		if o.Scanner, err = userScanner(scan.Options{}); err != nil {
			return err
		}
		o.Ready = func(link string) {
			fmt.Fprintln(cmd.OutOrStdout(), link)
			if *noOpen || desktop.Open(link) != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "Open that link in a browser. It works once. Ctrl-C ends the page.")
			}
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return ui.Serve(ctx, o)
	}
	return cmd
}
