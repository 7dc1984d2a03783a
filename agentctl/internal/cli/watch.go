package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/watch"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

func newWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Watch runs live, and answer their questions with one key",
		Long: `While watch is open, an action that needs approval waits up to two minutes
for your answer instead of being refused. Without a terminal, or with --json,
it prints each record, and you answer with approve and deny.`,
		Example: `  agentctl watch
  agentctl watch --for 1h`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	while := cmd.Flags().Duration("for", 15*time.Minute, "the `DURATION` that the w key approves for")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case dirs.RunSocket() != "":
			return client.ErrInsideRun
		case *while <= 0:
			return api.Errorf(api.Usage, "--for needs a duration above zero")
		case *asJSON || !term.IsTerminal(int(os.Stdout.Fd())):
			return printRecords(cmd, *asJSON)
		}
		options := watch.Options{While: *while}
		if cmd.Flags().Changed(passphraseFlag) {
			if options.Passphrase, err = readPassphrase(cmd, ""); err != nil {
				return err
			}
		}
		return watch.Run(cmd.Context(), options)
	}
	return cmd
}

func printRecords(cmd *cobra.Command, asJSON bool) error {
	return watch.Follow(cmd.Context(), func(data jsontext.Value) {
		if asJSON {
			fmt.Fprintf(cmd.OutOrStdout(), "%s\n", audit.Printable(data))
		} else if record, err := rpc.Unmarshal[audit.Record](data); err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), trail.LogLine(&record, 0))
		}
	}, func(conn *rpc.Conn) {
		fmt.Fprintln(cmd.ErrOrStderr(), "Watching.")
		<-conn.Context().Done()
		fmt.Fprintln(cmd.ErrOrStderr(), "Not protected: the broker stopped. Waiting for it to start.")
	})
}
