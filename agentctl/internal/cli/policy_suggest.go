package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/explain"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/audit"
	"agentctl/broker/policy"
)

func newPolicySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Turn what was asked or refused into the narrowest rules that would allow it",
		Long: `Suggest prints a policy file for you to review, and changes nothing. It leaves out what
no narrow rule could allow: leaks, credentials, privileges, start-up files and hidden code.`,
		Example: `  agentctl policy suggest --since 7d > suggested.json
  agentctl policy set --add suggested.json`,
		Args: cobra.NoArgs,
	}
	asJSON, filter := jsonFlag(cmd), filterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		policies, err := chosenPolicies(cmd, "")
		if err != nil {
			return err
		}
		found := explain.Suggestions{Policies: policies}
		if err := eachRecord(cmd, "", filter, found.Add); err != nil {
			return err
		}
		rules, left := found.Rules, found.Left
		if left > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(),
				"Left out, because no narrow rule of yours could allow them: %d. See: agentctl audit log --decision deny\n", left)
		}
		out := cmd.OutOrStdout()
		if *asJSON {
			return view.JSON(out, policy.File{Rules: rules})
		}
		fmt.Fprintln(out, `{"rules": [`)
		for i, rule := range rules {
			comma := ","[:min(1, len(rules)-1-i)]
			fmt.Fprintf(out, "  %s%s // times stopped: %d\n", audit.Printable([]byte(rule.String())), comma,
				found.Times(rule))
		}
		_, err = fmt.Fprintln(out, "]}")
		return err
	}
	return cmd
}
