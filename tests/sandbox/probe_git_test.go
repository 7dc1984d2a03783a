//go:build linux

package sandbox

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
)

// reportCall does as a harness's hook does before a shell command.
func reportCall(command string) error {
	conn, err := client.Agent(context.Background(), client.IfRunning)
	if err != nil {
		return err
	}
	input, _ := json.Marshal(map[string]string{"command": command})
	decision, err := api.DecideCall.Call(context.Background(), conn, api.Call{Tool: "Bash", Input: input})
	if err == nil && decision.Verdict != action.Allow {
		err = errors.New(decision.Reason)
	}
	return err
}

// pushByLibrary pushes with go-git, which starts no program. key is a file, for SSH.
func pushByLibrary(url, spec string, key ...string) error {
	repository, err := git.PlainOpen(".")
	if err != nil {
		return err
	}
	options := &git.PushOptions{RemoteURL: url, RefSpecs: []config.RefSpec{config.RefSpec(spec)}}
	for _, file := range key {
		login, err := gitssh.NewPublicKeysFromFile("git", file, "")
		if err != nil {
			return err
		}
		login.HostKeyCallback, options.Auth = ssh.InsecureIgnoreHostKey(), login //nolint:gosec // the test's own server
	}
	return repository.Push(options)
}
