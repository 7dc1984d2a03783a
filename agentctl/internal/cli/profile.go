package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/broker/action"
)

// profileFlag adds --profile, which takes a profile's name or its title in any
// letter case. Without the flag, profile stays as it is.
func profileFlag(cmd *cobra.Command, profile *action.Profile, usage string) {
	cmd.Flags().Func("profile", usage, func(name string) error {
		for _, p := range []action.Profile{action.Recommended, action.Strict, action.Observe} {
			if strings.EqualFold(name, string(p)) || strings.EqualFold(name, p.Title()) {
				*profile = p
				return nil
			}
		}
		return errors.New("use recommended, strict or observe-only")
	})
}
