package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/explain"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/netaddr"
	"agentctl/broker/policy"
	"agentctl/platform/dirs"
)

func newPolicySetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set FILE",
		Short: "Replace your policy with a file, once it has been checked",
		Long: "Set checks the file, records the change and applies it to every run at once. " +
			"FILE may be - for standard input.",
		Example: `  agentctl policy set policy.json
  agentctl policy set --add reviewed-suggestions.json`,
		Args: cobra.ExactArgs(1),
	}
	add := cmd.Flags().Bool("add", false, "put the file's rules after your own, which stay as they are")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dirs.RunSocket() != "" {
			return client.ErrInsideRun
		}
		file, err := namedPolicy(args[0])
		if err != nil {
			return err
		}
		if _, err := policy.Parse(file.Path, file.Text); err != nil {
			return err
		}
		file, parsed, err := changePolicy(cmd, api.PolicyChange{Text: file.Text, Add: *add})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is in force. Rules: %d.\n", view.Text(file.Path), len(parsed.Rules))
		}
		return err
	}
	return cmd
}

func changePolicy(cmd *cobra.Command, change api.PolicyChange) (file api.PolicyFile, parsed *policy.File, err error) {
	conn, err := operator(cmd, client.StartBroker)
	if err != nil {
		return file, nil, err
	}
	defer conn.Close()
	if file, err = api.SetPolicy.Call(cmd.Context(), conn, change); err != nil {
		return file, nil, err
	}
	parsed, err = policy.Parse(file.Path, file.Text)
	return file, parsed, err
}

func newAllowHostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "allow-host HOST",
		Short: "Let runs reach a host",
		Long: `Allow-host adds rules to the end of your policy, and keeps the rest as you wrote it.
Requests to the host are still inspected, so a secret bound for it is still stopped,
and a command that pushes or deploys there is still asked about.`,
		Example: `  agentctl policy allow-host api.example.com
  agentctl policy allow-host '*.example.com' --method GET`,
		Args: cobra.ExactArgs(1),
	}
	methods := cmd.Flags().StringSlice("method", nil, "allow only these HTTP `METHODS`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		host, err := policy.HostPattern(args[0])
		if err != nil {
			return api.Errorf(api.Usage, "%w", err)
		}
		var lines []string
		for _, rule := range policy.AllowHost(host, *methods) {
			lines = append(lines, rule.String())
		}
		_, user, err := changePolicy(cmd, api.PolicyChange{Text: []byte("[" + strings.Join(lines, ",") + "]"), Add: true})
		if err != nil {
			return err
		}
		admin, err := explain.LoadPolicy(dirs.AdminPolicy)
		if err != nil {
			return err
		}
		part := action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Visible, Host: host}
		part.Method = strings.ToUpper(append(*methods, "GET")[0])
		request := action.Action{Kind: action.Request, Confined: true, Parts: []action.Part{part}}
		if d := (policy.Layers{Admin: admin, User: user}).Judge(&request).Ruled; d.Verdict != action.Allow {
			return api.Errorf(api.Denied, "%s is now listed, but the rule %s comes first and says %s", host, d.Rule, d.Verdict).
				WithHint("see where that rule is: agentctl policy show")
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Runs may now reach %s.\n", host)
		if netaddr.SpaceOfHost(host) != netaddr.Public {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is not a public address: only a route in config.json can lead there.\n", host)
		}
		return nil
	}
	return cmd
}
