package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/explain"
	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
)

func newAuditReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Decide the recorded actions again, and show what differs",
		Long: `Replay judges each recorded action by the policy as it is now, or with --policy by another
in place of yours. It compares what policy alone said, without approvals or budgets, and
exits 6 if anything differs. FILE is an export to read in place of your own chain.`,
		Example: `  agentctl audit replay
  agentctl audit replay --policy stricter.json --since 7d`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON, filter := jsonFlag(cmd), filterFlags(cmd)
	other := cmd.Flags().String("policy", "", "judge by `FILE` in place of your policy")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var report struct {
			explain.Replay
			Changes []*explain.Change `json:"changes"`
		}
		if report.Policies, err = chosenPolicies(cmd, *other); err != nil {
			return err
		}
		out, changed := cmd.OutOrStdout(), 0
		err = eachRecord(cmd, append(args, "")[0], filter, func(r *audit.Record) error {
			c, err := report.Add(r)
			if c == nil {
				return err
			}
			changed++
			if *asJSON {
				report.Changes = append(report.Changes, c)
				return nil
			}
			_, err = fmt.Fprintf(out, "%d  %s -> %s  %s  %s\n",
				c.Seq, view.Text(string(c.Recorded)), c.Verdict, view.Text(c.Rule), view.Clip(c.Text, 100))
			return err
		})
		if err == nil && *asJSON {
			err = view.JSON(out, report)
		} else if err == nil {
			_, err = fmt.Fprintf(out, "Replayed: %d. Decided differently: %d.\n", report.Replayed, changed)
		}
		if report.Abridged > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Left out, because they were too large to record whole: %d.\n", report.Abridged)
		}
		if err == nil && changed > 0 {
			return exitStatus{code: int(api.Unverified)}
		}
		return err
	}
	return cmd
}

// chosenPolicies has the file that --policy names, if any, in place of the user's.
func chosenPolicies(cmd *cobra.Command, path string) (*explain.Policies, error) {
	user, err := chosenPolicy(cmd, path)
	if err != nil {
		return nil, err
	}
	return explain.NewPolicies(user)
}

// eachRecord visits the records that the filter selects, in an export or the user's own chain.
func eachRecord(cmd *cobra.Command, export string, filter *trail.Filter, visit func(*audit.Record) error) error {
	chain, err := openChain(cmd, export)
	if err != nil {
		return err
	}
	for r, err := range chain.Records() {
		if err == nil && filter.Match(r) {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
