package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

// newGitSignCommand is what git in a run starts in place of gpg or ssh-keygen. Its
// first argument is that program, which still does whatever is not signing.
func newGitSignCommand() *cobra.Command {
	return &cobra.Command{
		Use: toolenv.SignHelper, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch last := args[len(args)-1]; {
			case slices.Contains(args, "-bsau"):
				return signGit(cmd, os.Stdin, os.Stdout)
			case len(args) > 3 && args[1] == "-Y" && args[2] == "sign":
				object, err := os.Open(last)
				if err != nil {
					return err
				}
				defer object.Close()
				signature, err := os.Create(last + ".sig")
				if err != nil {
					return err
				}
				defer signature.Close()
				return signGit(cmd, object, signature)
			}
			return execLine(toolenv.Quote(args[0]), args[1:])
		},
	}
}

func signGit(cmd *cobra.Command, in io.Reader, out io.Writer) error {
	object, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	broker, err := client.Agent(cmd.Context(), client.IfRunning)
	if err != nil {
		return err
	}
	defer broker.Close()
	signature, err := api.SignGit.Call(cmd.Context(), broker, api.Signing{Object: object})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(out, signature.Text); err != nil {
		return err
	}
	return passOn(signature.ToolExit)
}
