package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/internal/provision"
	"agentctl/broker/internal/vault"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/keystore"
)

// enrolmentStep does one part of agentctl-enroll's work, with no privilege. The
// first three read the passphrase as the first line of standard input.
//
//	create STATE     as the service account: set the passphrase
//	take-over STATE  the same, and take the hand-over that follows the passphrase
//	hand-over        as the user: write the hand-over to standard output
//	retire           as the user: delete what was handed over
func enrolmentStep(args []string) error {
	input := bufio.NewReader(os.Stdin)
	passphrase := func() string {
		line, _ := input.ReadString('\n') // the vault refuses an empty one
		return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	}
	switch step := args[0]; {
	case len(args) == 2 && (step == "create" || step == "take-over"):
		var handOver io.Reader
		if step == "take-over" {
			handOver = input
		}
		if err := lock(args[1]); err != nil {
			return err
		}
		return provision.Create(args[1], passphrase(), handOver)
	case len(args) == 1 && (step == "hand-over" || step == "retire"):
		layout, err := dirs.PerUser()
		if err == nil {
			err = displace(layout)
		}
		if err != nil {
			return err
		}
		if step == "retire" {
			return provision.Retire(layout)
		}
		var store vault.Keystore
		if found := keystore.Find(); found != nil {
			store = found
		}
		return provision.HandOver(os.Stdout, layout, store, passphrase())
	}
	return api.Errorf(api.Usage, "unexpected arguments %q: see agent-broker --help", args)
}

// displace stops the user's own broker, unless it has runs, and takes its lock.
func displace(layout dirs.Layout) error {
	ctx := context.Background()
	conn, err := client.Dial(ctx, layout.OperatorSocket(), "")
	if errors.Is(err, client.ErrStopped) {
		return succeed(layout)
	} else if err != nil {
		return err
	}
	defer conn.Close()
	status, err := api.Status.Call(ctx, conn, api.None{})
	if err != nil {
		return err
	}
	if status.Runs > 0 {
		return api.Errorf(api.Failed, "the user's own broker has live runs: try again when they are over")
	}
	if _, err := api.Stop.Call(ctx, conn, api.None{}); err != nil && !errors.Is(err, rpc.ErrClosed) {
		return err
	}
	<-conn.Context().Done()
	return succeed(layout)
}

// succeed waits for the lock, which a broker that has stopped answering holds
// until its process is gone.
func succeed(layout dirs.Layout) error {
	const patience = 30 * time.Second
	deadline := time.Now().Add(patience)
	for {
		if err := takeOver(layout); !errors.Is(err, errRunning) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
