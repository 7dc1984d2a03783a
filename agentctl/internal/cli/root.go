// Package cli is agentctl's commands, about one to a file.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/rpc"
)

// Root returns the whole command tree.
func Root() *cobra.Command { return newRoot(commands()...) }

func newRoot(children ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "agentctl",
		Short: "Run a coding agent with its actions decided, its secrets withheld and a signed record",
		Example: `  agentctl run -- claude
  agentctl watch
  agentctl audit verify`,
		Version:       api.Release,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().Int(passphraseFlag, -1, "read the passphrase from descriptor `N`, not the terminal")
	root.AddCommand(children...)
	return root
}

// exitStatus ends the program with a status of its own, and prints err if
// there is one.
type exitStatus struct {
	code int
	err  error
}

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", e.code) }

// Main runs one command and returns its exit status.
func Main(args []string) int {
	if harness.Detect(args) != nil { // as an editor starts its wrapper, to which it can give no arguments
		args = append([]string{"run", "--"}, args...)
	}
	var root *cobra.Command
	if len(args) > 0 && args[0] == "run" { // every launch would wait for the rest of the tree
		root = newRoot(newRunCommand())
	} else {
		root = Root()
	}
	root.SetArgs(args)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !parsed {
		err = api.Errorf(api.Usage, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		if status.err != nil {
			complain(cmd, status.err)
		}
		return status.code
	}
	return complain(cmd, err)
}

// complain prints an error with its next step, and returns its exit status.
func complain(cmd *cobra.Command, err error) int {
	failure := rpc.AsError(err)
	hint := failure.Data.Hint
	if hint == "" {
		hint = "see: " + cmd.CommandPath() + " --help"
	}
	first, rest, several := strings.Cut(failure.Message, "\n")
	fmt.Fprintln(os.Stderr, "agentctl:", view.Text(first))
	if several {
		fmt.Fprintln(os.Stderr, view.Block("  ", rest))
	}
	fmt.Fprintln(os.Stderr, view.Block("hint: ", hint))
	return max(int(failure.Code), int(api.Failed))
}

// jsonFlag adds --json to a command that reports.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}
