package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/adopt"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
)

func newSecretImportCommand() *cobra.Command {
	var hosts, services, regions []string
	cmd := &cobra.Command{
		Use:   "import FILE|gh|git|npm|aws [PROFILE]",
		Short: "Store the values of a .env file, or adopt a tool's logins for runs to read with",
		Example: `  agentctl secret import gh
  agentctl secret import .env --host api.example.com
  agentctl secret import aws staging --service s3 --region eu-west-1`,
		Args: cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "bind a file's values to `HOST`, or adopt only the login for it")
	cmd.Flags().StringSliceVar(&services, "service", nil, "for aws, the only `SERVICE` that tasks may use, such as s3")
	cmd.Flags().StringSliceVar(&regions, "region", nil, "for aws, the only `REGION`, if not the profile's")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] != api.AWS && len(args)+len(services)+len(regions) > 1 {
			return api.Errorf(api.Usage, "only aws takes a profile, --service or --region")
		}
		v, err := openVault(cmd)
		if err != nil {
			return err
		}
		defer v.Close()
		present, err := api.ListSecrets.Call(cmd.Context(), v.Conn, api.None{})
		if err != nil {
			return err
		}
		secrets := make([]api.Secret, 1)
		if args[0] == api.AWS {
			scope := api.SecretScope{Hosts: hosts, Services: services, Regions: regions}
			secrets[0], err = importAWS(strings.Join(args[1:], ""), scope, present)
		} else {
			secrets, err = importNamed(cmd.Context(), args[0], hosts, present)
		}
		if err != nil {
			return err
		}
		stored, err := v.set(secrets)
		if err != nil {
			return err
		}
		if present, err = api.ListSecrets.Call(cmd.Context(), v.Conn, api.None{}); err != nil {
			return err
		}
		present = slices.DeleteFunc(present, func(s api.SecretInfo) bool { return !slices.Contains(stored.Stored, s.Name) })
		if *asJSON {
			return view.JSON(os.Stdout, present)
		}
		return printSecrets(present)
	}
	return cmd
}

// importNamed finds a tool's logins, or else reads a file.
func importNamed(
	ctx context.Context, name string, hosts []string, present []api.SecretInfo,
) (secrets []api.Secret, err error) {
	if tool, ok := adopt.ToolNamed(name); ok {
		secrets = tool.Find(ctx, hosts)
		if len(secrets) == 0 {
			return nil, api.Errorf(api.Failed, "found no %s login", name).
				WithHint("log in first, or name the host with --host: " + tool.LogIn)
		}
	} else if secrets, err = readDotenv(name); err != nil {
		return nil, err
	}
	return secrets, bindImported(secrets, present, hosts)
}

func readDotenv(path string) ([]api.Secret, error) {
	f := os.Stdin
	if path != "-" {
		var err error
		if f, err = os.Open(path); err != nil {
			return nil, api.Errorf(api.Usage, "%w", err)
		}
		defer f.Close()
	}
	secrets, empty, err := adopt.Dotenv(path, f)
	if err != nil {
		return nil, api.Errorf(api.Usage, "%w", err).WithHint("nothing was imported; correct the file and run this again")
	}
	if len(empty) > 0 {
		fmt.Fprintf(os.Stderr, "Left out, having no value: %s\n", strings.Join(empty, ", "))
	}
	if len(secrets) == 0 {
		return nil, api.Errorf(api.Usage, "%s sets no values", path)
	}
	return secrets, nil
}

// bindImported settles each secret's scope. An import renews a value; it does
// not widen the scope that the secret was given before.
func bindImported(secrets []api.Secret, present []api.SecretInfo, hosts []string) error {
	for i := range secrets {
		s := &secrets[i]
		if at := slices.IndexFunc(present, func(p api.SecretInfo) bool { return p.Name == s.Name }); at >= 0 {
			if present[at].Login != s.Login || present[at].Cloud != nil {
				return api.Errorf(api.Failed, "the vault already has another kind of secret named %s", s.Name).
					WithHint("to replace it, first run: agentctl secret rm " + s.Name)
			}
			s.SecretScope = present[at].SecretScope
		}
		if s.Login == "" && len(hosts) > 0 {
			s.Hosts = hosts
		}
	}
	return nil
}
