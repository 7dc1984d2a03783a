package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/store"
	"agentctl/platform/dirs"
	"agentctl/platform/peer"
)

// A Fixed run has no command. It is held open at an address that stays the same, for
// programs that agentctl does not start.
type Fixed struct {
	// Port, if set, replaces the one that was used last.
	Port uint16
	// Renew replaces the capability, so that the old variables stop working.
	Renew bool
	// Hold is given the variables that send a program through the run, as NAME=VALUE.
	// The run lasts until it returns, which it must do when ctx ends.
	Hold func(ctx context.Context, variables []string) error
}

// fixedAddress is gateway/address.json in the user's state, which no sandbox shows.
type fixedAddress struct {
	Port       uint16 `json:"port"`
	Capability string `json:"capability"`
}

func (l *launch) fixedDir() string { return filepath.Join(l.dirs.UserState, "gateway") }

// listenFixed makes the listeners that a sandbox would have brought.
func (l *launch) listenFixed() error {
	file := store.File[fixedAddress]{
		Path: filepath.Join(l.fixedDir(), "address.json"), Version: 1, Remedy: "remove it to get a new address",
	}
	at, err := file.Read()
	if err != nil {
		return err
	}
	if l.Fixed.Port != 0 {
		at.Port = l.Fixed.Port
	}
	if l.Fixed.Renew || at.Capability == "" {
		at.Capability = rand.Text()
	}
	gateway, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(at.Port)})
	if err != nil {
		return api.Errorf(api.Failed, "%w", err).
			WithHint("end the agentctl gateway that is running, or choose another port with --port")
	}
	defer gateway.Close()
	agent, err := peer.Listen(filepath.Join(l.scratch.Dir, "agent.sock"))
	if err != nil {
		return err
	}
	defer agent.Close()
	at.Port = gateway.Addr().(*net.TCPAddr).AddrPort().Port()
	l.spec.Resume = &api.Resumption{Token: rand.Text(), Capability: at.Capability}
	if l.process.Gateway, err = gateway.File(); err != nil {
		return err
	}
	l.process.Agent, err = agent.File()
	return errors.Join(err, file.Write(at))
}

// holdFixed takes the place of running a command with the environment env.
func (l *launch) holdFixed(env []string) error {
	// The files that the variables name get a fixed place too.
	given := filepath.Join(l.fixedDir(), "files")
	_ = os.Remove(given) // the link that the last such run left
	if err := os.Symlink(l.scratch.Given(), given); err != nil {
		return fmt.Errorf("giving the gateway's files a fixed place: %w", err)
	}
	// A program that had these would take itself to be inside a run, in the user's own shell too.
	private := []string{
		dirs.TokenVariable, dirs.RunVariable, dirs.SocketVariable, "PWD", "PATH", "GIT_SSH_COMMAND", "GIT_SSH_VARIANT",
	}
	// The proxy's user name is the run's ID, which nothing reads.
	fix := strings.NewReplacer(l.scratch.Given(), given, "//"+l.info().ID+":", "//agentctl:")
	var variables []string
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.Contains(l.Environ, pair) && !slices.Contains(private, name) {
			variables = append(variables, fix.Replace(pair))
		}
	}
	return l.Fixed.Hold(l.ctx, variables)
}
