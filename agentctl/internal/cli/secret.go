package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentctl/agentctl/internal/adopt"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

func newSecretCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "secret",
		Short: "Keep credentials in the vault, for tasks to use without holding them",
		Example: `  agentctl secret set GITHUB_TOKEN --host api.github.com
  agentctl run --secret GITHUB_TOKEN -- gh pr create --fill`,
	}
}

func newSecretSetCommand() *cobra.Command {
	var scope api.SecretScope
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "set NAME --host HOST",
		Short: "Store a secret, read from a hidden prompt or standard input",
		Example: `  agentctl secret set GITHUB_TOKEN --host api.github.com --path /repos/acme
  pass show deploy | agentctl secret set DEPLOY_KEY --host deploy.example.com --method POST`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !api.IsSecretName(args[0]) {
				return api.Errorf(api.Usage, "a secret is named like a variable, with letters, digits and _").
					WithHint("the value is never an argument: agentctl secret set NAME --host HOST")
			}
			if lifetime != 0 && lifetime < time.Second {
				return api.Errorf(api.Usage, "--lifetime is less than a second")
			}
			scope.LifetimeSecs = int64(lifetime / time.Second)
			v, err := openVault(cmd)
			if err != nil {
				return err
			}
			defer v.Close()
			value, err := readValue(args[0])
			if err != nil {
				return err
			}
			if _, err := v.set([]api.Secret{
				{SecretInfo: api.SecretInfo{Name: args[0], SecretScope: scope}, Value: value},
			}); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Stored %s.\n", args[0])
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&scope.Hosts, "host", nil, "the exact `HOST` that may be sent the value; can be repeated")
	flags.StringArrayVar(&scope.Paths, "path", nil, "send it only for paths under `PREFIX`; can be repeated")
	flags.StringSliceVar(&scope.Methods, "method", nil, "send it only with the method `M`; can be repeated")
	flags.StringVar(&scope.Header, "header", "",
		"send it only in the header `NAME` (default Authorization and the usual API key headers)")
	flags.DurationVar(&lifetime, "lifetime", 0, "end a task after `DURATION` (default 1h)")
	flags.IntVar(&scope.Requests, "max-requests", 0, "let a task make `N` requests with it (default 10000)")
	flags.IntVar(&scope.Connections, "max-connections", 0, "let a task use it on `N` connections (default 1000)")
	flags.Bool("direct-only", false, "bind it to no host, so that only run --direct can use it")
	cmd.MarkFlagsOneRequired("host", "direct-only")
	cmd.MarkFlagsMutuallyExclusive("host", "direct-only")
	return cmd
}

func readValue(name string) (value string, err error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return askHidden("Value of " + name + ": ")
	}
	if value, err = adopt.Value(os.Stdin); err != nil {
		return "", api.Errorf(api.Usage, "%w", err)
	}
	return value, nil
}

func newSecretListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the secrets and where each may go; never their values",
		Example: "  agentctl secret list",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := client.Operator(cmd.Context(), client.StartBroker)
		if err != nil {
			return err
		}
		defer conn.Close()
		secrets, err := api.ListSecrets.Call(cmd.Context(), conn, api.None{})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return view.JSON(os.Stdout, secrets)
		case len(secrets) == 0:
			fmt.Fprintln(os.Stderr, "The vault is empty. Add a secret with: agentctl secret set NAME --host HOST")
			return nil
		}
		if status, err := api.GetVault.Call(cmd.Context(), conn, api.None{}); err == nil && !status.Unlocked {
			fmt.Fprintln(os.Stderr, "The vault is locked. Open it with: agentctl unlock")
		}
		return printSecrets(secrets)
	}
	return cmd
}

func printSecrets(secrets []api.SecretInfo) error {
	list := func(items []string, none string) string { return cmp.Or(strings.Join(items, ","), none) }
	var rows [][]string
	for _, s := range secrets {
		use := "tasks"
		switch {
		case s.Login != "":
			use = "tasks; runs read as " + string(s.Login)
		case s.Cloud != nil:
			use = "tasks; signs for " + list(s.Services, "any service") + " in " + list(s.Regions, "any region")
		case len(s.Hosts) == 0:
			use = "--direct tasks"
		}
		rows = append(rows, []string{s.Name, list(s.Hosts, "-"), list(s.Methods, "any"), list(s.Paths, "any"), use})
	}
	return view.Table(os.Stdout, []string{"NAME", "HOSTS", "METHODS", "PATHS", "USED BY"}, rows)
}

func newSecretRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME",
		Aliases: []string{"remove"},
		Short:   "Delete a secret, and end the grants of it",
		Example: "  agentctl secret rm GITHUB_TOKEN",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, err := operator(cmd, client.StartBroker)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err := api.RemoveSecret.Call(cmd.Context(), conn, api.Target{ID: args[0]}); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Removed %s.\n", args[0])
			return nil
		},
	}
}
