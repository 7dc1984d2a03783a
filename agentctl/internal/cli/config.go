package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/config"
	"agentctl/platform/dirs"
)

func newConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Read and replace config.json, which an enrolled user cannot open",
		Example: `  agentctl config show > config.json
  agentctl config set config.json`,
	}
}

func newConfigShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print your configuration as you wrote it",
		Long: "Show needs the passphrase, if one is set, since the file may hold " +
			"a proxy's password or a collector's token.",
		Example: "  agentctl config show > config.json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := operator(cmd, client.StartBroker)
		if err != nil {
			return err
		}
		defer conn.Close()
		file, err := api.GetConfig.Call(cmd.Context(), conn, api.None{})
		if err != nil {
			return err
		}
		if len(file.Text) == 0 {
			file.Text = []byte("{}\n")
		}
		if *asJSON {
			return view.JSON(cmd.OutOrStdout(), struct {
				Path  string   `json:"path"`
				Text  string   `json:"text"`
				Fixed []string `json:"fixed"`
			}{file.Path, string(config.Text(file.Text)), file.Fixed})
		}
		if len(file.Fixed) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "The administrator sets: %s.\n", view.Text(strings.Join(file.Fixed, ", ")))
		}
		_, err = cmd.OutOrStdout().Write(file.Text)
		return err
	}
	return cmd
}

func newConfigSetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "set FILE",
		Short: "Replace your configuration with a file, once it has been checked",
		Long: `Set checks the file, records the change and applies it to every run at once. FILE may be - for standard input.
A system broker keeps its own copy of each certificate file that FILE names.`,
		Example: "  agentctl config set config.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			layout, err := dirs.Find()
			if err != nil {
				return err
			}
			// The passphrase comes first, since both may be on standard input.
			conn, err := operator(cmd, client.StartBroker)
			if err != nil {
				return err
			}
			defer conn.Close()
			name := args[0]
			if name == "-" {
				name = os.Stdin.Name()
			}
			text, err := os.ReadFile(name)
			if err != nil {
				return api.Errorf(api.Usage, "%w", err)
			}
			change, err := config.Change(name, text, layout.State)
			if err != nil {
				return err
			}
			file, err := api.SetConfig.Call(cmd.Context(), conn, change)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s is in force.\n", view.Text(file.Path))
			}
			return err
		},
	}
}

// visibleConfig returns at least the routes and redaction settings that are in
// force. Only a system broker's need the broker. Inside a run there are none to see.
func visibleConfig(ctx context.Context, layout dirs.Layout) (*config.Config, error) {
	switch {
	case !layout.System:
		return config.Watch(layout.ConfigFile()).Get()
	case dirs.RunSocket() != "":
		return new(config.Config), nil
	}
	conn, err := client.Operator(ctx, client.StartBroker)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	text, err := api.PublicConfig.Call(ctx, conn, api.None{})
	if err != nil {
		return nil, err
	}
	return config.Parse(layout.ConfigFile(), text)
}
