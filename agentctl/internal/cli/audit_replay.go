package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/policy"
)

// A replayChange is a recorded action that policy now decides differently.
type replayChange struct {
	Seq      uint64         `json:"seq"`
	Recorded action.Verdict `json:"recorded"`
	action.Decision
	Text string `json:"text"`
}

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
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var report struct {
			Replayed int            `json:"replayed"`
			Abridged int            `json:"abridged"` // left out
			Changes  []replayChange `json:"changes"`
		}
		out, changed := cmd.OutOrStdout(), 0
		err := eachDecision(cmd, append(args, "")[0], *other, filter, func(r *audit.Record, layers policy.Layers) {
			if r.Abridged {
				report.Abridged++
				return
			}
			report.Replayed++
			d := layers.Decide(r.Action)
			if d.Verdict == ruledVerdict(r) {
				return
			}
			changed++
			if *asJSON {
				report.Changes = append(report.Changes, replayChange{r.Seq, ruledVerdict(r), d, r.Action.Text})
				return
			}
			fmt.Fprintf(out, "%d  %s -> %s  %s  %s\n", r.Seq, view.Text(string(ruledVerdict(r))), d.Verdict, view.Text(d.Rule),
				view.Clip(r.Action.Text, 100))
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

// ruledVerdict is what policy alone said of a recorded action.
func ruledVerdict(r *audit.Record) action.Verdict { return cmp.Or(r.PolicyDecision, r.Decision) }

// eachDecision visits the recorded decisions that the filter selects, each with
// the layers that apply to its workspace now.
func eachDecision(
	cmd *cobra.Command, export, policyFile string, filter *trail.Filter, visit func(*audit.Record, policy.Layers),
) error {
	user, err := chosenPolicy(cmd, policyFile)
	if err != nil {
		return err
	}
	if _, err := policy.Parse(user.Path, user.Text); err != nil {
		return err
	}
	chain, err := openChain(cmd, export)
	if err != nil {
		return err
	}
	byWorkspace := map[string]policy.Layers{}
	for r, err := range chain.Records() {
		if err != nil {
			return err
		}
		if r.Action == nil || r.Event != audit.EventDecision && r.Event != audit.EventRunStart || r.Decision == "" ||
			!filter.Match(r) {
			continue
		}
		layers, ok := byWorkspace[r.Action.Workspace]
		if !ok {
			if layers, err = policyLayers(user, r.Action.Workspace); err != nil {
				return err
			}
			byWorkspace[r.Action.Workspace] = layers
		}
		visit(r, layers)
	}
	return nil
}
