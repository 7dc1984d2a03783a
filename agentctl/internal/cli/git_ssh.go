package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"agentctl/agentctl/internal/toolenv"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/platform/peer"
)

// newGitSSHCommand is what git in a run starts in place of ssh. Its first argument
// is the command line to use for anything but the workspace's remotes.
func newGitSSHCommand() *cobra.Command {
	return &cobra.Command{
		Use: toolenv.SSHHelper, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if service, ok := parseSSHArguments(args[1:]); ok {
				if err := connectGit(cmd, service); !api.Is(err, api.Unsupported) {
					return err
				}
			}
			return execLine(args[0], args[1:])
		},
	}
}

// execLine becomes a shell's command line with more arguments, as git runs its helpers.
func execLine(line string, args []string) error {
	return syscall.Exec("/bin/sh", slices.Concat([]string{"sh", "-c", line + ` "$@"`, "sh"}, args), os.Environ())
}

// parseSSHArguments reads the arguments that git gives OpenSSH.
func parseSSHArguments(args []string) (s api.GitService, ok bool) {
	for len(args) > 2 {
		switch option := args[0]; {
		case option == "-4", option == "-6":
			args = args[1:]
		case option == "-p":
			s.Port, args = args[1], args[2:]
		case option == "-o" && args[1] == "SendEnv=GIT_PROTOCOL":
			s.Version2, args = strings.Contains(os.Getenv("GIT_PROTOCOL"), "version=2"), args[2:]
		default:
			return s, false
		}
	}
	if len(args) != 2 {
		return s, false
	}
	words, err := shell.Fields(args[1], func(string) string { return "" })
	if err != nil || len(words) != 2 {
		return s, false
	}
	s.Login, s.Service, s.Path = args[0], words[0], words[1]
	return s, true
}

func connectGit(cmd *cobra.Command, service api.GitService) error {
	broker, err := client.Agent(cmd.Context(), client.IfRunning)
	if err != nil {
		return err
	}
	defer broker.Close()
	remote, theirs, err := peer.Pair()
	if err != nil {
		return err
	}
	defer remote.Close()
	received := make(chan struct{})
	go func() {
		defer close(received)
		// Git's input is left alone until the server has spoken, in case ssh is to have it.
		if _, err := io.CopyN(os.Stdout, remote, 1); err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(remote, os.Stdin)
			_ = remote.CloseWrite()
		}()
		_, _ = io.Copy(os.Stdout, remote)
	}()
	exit, err := api.ConnectGit.Call(cmd.Context(), broker, service, theirs)
	theirs.Close()
	if api.Is(err, api.Denied) { // the refusal is a whole message, and this command has no help to point at
		return passOn(api.ToolExit{Exit: int(api.Denied), Errors: view.Text(err.Error()) + "\n"})
	}
	if err != nil {
		return err
	}
	<-received
	return passOn(exit)
}

// passOn ends this program as one of the user's own has ended outside.
func passOn(exit api.ToolExit) error {
	fmt.Fprint(os.Stderr, exit.Errors)
	if exit.Exit != 0 {
		return exitStatus{code: exit.Exit}
	}
	return nil
}
