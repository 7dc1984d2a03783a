package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/integrate"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/level"
	"agentctl/platform/dirs"
)

// A verifyReport is what was measured, and the status that follows.
type verifyReport struct {
	Verified    bool          `json:"verified"`
	Exercise    level.Result  `json:"exercise"`
	Enforcement *level.Result `json:"enforcement"`
	levelReport
}

func newIntegrationsVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Send a made-up secret down the model-bound path, and try the managed rules",
		Long: `Send a made-up secret down the model-bound path, and see that the gateway replaces it.
Where managed settings are installed, also try to override them in the real tool.
Nothing reaches a provider. The exit status is 6 if either fails or cannot be made.`,
		Example: "  agentctl integrations verify claude-code",
	}
	return toolCommand(cmd, installedTools(api.Unverified), verifyTool, func(w io.Writer, r verifyReport) error {
		return printLevel(w, r.levelReport)
	})
}

func verifyTool(cmd *cobra.Command, in *integrate.Integration, report func(verifyReport) error) error {
	v, err := in.Verify(cmd.Context())
	if err != nil {
		return err
	}
	status, err := readLevel(cmd, in)
	if err != nil {
		return err
	}
	failure := verificationFailure(in, v)
	return cmp.Or(failure, report(verifyReport{failure == nil, v.Exercise, v.Trial, status}))
}

func verificationFailure(in *integrate.Integration, v integrate.Verification) error {
	result, what := v.Exercise, "the exercise"
	if result.Outcome == level.Passed && v.Trial != nil {
		result, what = *v.Trial, "the trial of the managed rules"
	}
	hint := "correct that, and run: agentctl integrations verify " + in.Name
	switch result.Outcome {
	case level.Passed:
		return nil
	case level.Failed:
		return api.Errorf(api.Unverified, "%s failed: %s", what, result.Detail).WithHint(hint)
	}
	return api.Errorf(api.Unverified, "%s could not be made: %s", what, result.Detail).WithHint(hint)
}

// newIntegrationsProbeCommand is the step of verify that runs inside its run.
func newIntegrationsProbeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "probe TOOL",
		Short:   "Send the exercise on standard input through this run's gateway",
		Example: "  agentctl integrations probe claude-code < exercise.json",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var exercise api.Exercise
			in, err := integrate.Open(dirs.Layout{}, args[0], "") // it reads no settings
			if err = errors.Join(err, json.UnmarshalRead(os.Stdin, &exercise)); err == nil {
				_, err = in.Probe(cmd.Context(), exercise)
			}
			if err != nil {
				fmt.Fprintln(cmd.OutOrStdout(), view.Text(err.Error()))
				return exitStatus{code: int(api.Unverified)}
			}
			return nil
		},
	}
}
