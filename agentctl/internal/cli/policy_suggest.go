package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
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
		var rules []policy.Rule
		times, left := map[string]int{}, 0
		err := eachDecision(cmd, "", "", filter, func(r *audit.Record, layers policy.Layers) {
			if ruledVerdict(r) == action.Allow || r.Rule == "harness-background" {
				return
			}
			suggested, ok := layers.Suggest(r.Action)
			if !ok || r.Abridged {
				left++
				return
			}
			for _, rule := range suggested {
				times[rule.Match.String()]++
				if times[rule.Match.String()] == 1 {
					rule.ID = "suggested-" + strconv.FormatUint(r.Seq, 10) + "-" + strconv.Itoa(len(rules)+1)
					rules = append(rules, rule)
				}
			}
		})
		if err != nil {
			return err
		}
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
				times[rule.Match.String()])
		}
		_, err = fmt.Fprintln(out, "]}")
		return err
	}
	return cmd
}
