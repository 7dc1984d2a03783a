package cli

import (
	"os"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/client"
)

func newAuditKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Print the public key that verifies this user's chain",
		Example: `  agentctl audit key > laptop.pub`,
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chain, err := openChain(cmd, "")
		if err == nil && len(chain.Key) == 0 {
			chain, err = reopenWithBroker(cmd)
		}
		if err != nil {
			return err
		}
		key, err := audit.ParseKey(chain.Key)
		if err != nil {
			return api.Errorf(api.Failed, "the chain's key file %w", err).
				WithHint("the broker writes it again when it next starts: agentctl service stop")
		}
		if *asJSON {
			return view.JSON(os.Stdout, struct {
				Key         string `json:"key"`
				Fingerprint string `json:"fingerprint"`
			}{string(audit.EncodeKey(key)), audit.Fingerprint(key)})
		}
		_, err = os.Stdout.Write(audit.EncodeKey(key))
		return err
	}
	return cmd
}

// reopenWithBroker starts the broker, which alone makes keys and signs heads,
// and returns the chain as it is once the broker answers.
func reopenWithBroker(cmd *cobra.Command) (*audit.Chain, error) {
	if dirs, another, _ := chainDirs(cmd); another {
		return nil, api.Errorf(api.Unavailable, "the broker of uid %d has signed no head for its last records", dirs.UID).
			WithHint("it does when it starts; as that user, run: agentctl service start")
	}
	conn, err := client.Operator(cmd.Context(), client.StartBroker)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := api.AuditIndex.Call(cmd.Context(), conn, api.None{}); err != nil {
		return nil, err
	}
	return openChain(cmd, "")
}
