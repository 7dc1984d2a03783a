package server

import (
	"net"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
)

// Parts are the features that the server's own methods call.
type Parts struct {
	Gateway    Gateway
	Passphrase Passphrase
	// TaskParent names the run that requested the task with this ticket, if any did.
	TaskParent func(ticket string) (*authority.Run, error)
	// Starters see, in order, each run that was allowed to start.
	Starters []Starter
	Revokers []Revoker
}

// Gateway is the way out for a run's traffic.
type Gateway interface {
	// Serve serves a run's own listener until the run ends, and closes it.
	Serve(ln net.Listener, entry *authority.Run)
	// Address is that of the shared loopback listener.
	Address() (string, error)
	// CA is the certificate that runs must trust, in PEM.
	CA() []byte
}

// Passphrase is the operator's.
type Passphrase interface {
	IsSet() bool
	// Present checks a passphrase, and unlocks the vault with it.
	Present(passphrase string) error
}

// A Starter has a part in starting each run.
type Starter interface {
	// RunStarted may add to what the run's owner is told. An error ends the run.
	RunStarted(*authority.Run, *api.RunInfo) error
}

// A Revoker holds live things that an operator can end by their ID.
type Revoker interface {
	// Revoke ends whatever has the ID, and says what it was, or "".
	Revoke(id string) string
}
