package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/rpc"
)

// Methods about the connection and the broker itself.
var (
	// Hello must come first. If it fails, every later call fails the same way,
	// so a client may send it as a notification.
	Hello  = Method[Greeting, Welcome]{Name: rpc.Handshake}
	Status = Method[None, BrokerStatus]{Name: "status"}
	// Auth gives this operator connection its rights, and unlocks the vault.
	Auth = Method[Credentials, None]{Name: "auth"}
	Stop = Method[None, None]{Name: "stop"}
	// Watch makes questions wait for this operator, and starts a stream of
	// Recorded notifications.
	Watch = Method[None, None]{Name: "watch"}
	// Recorded carries one audit record. A watcher that falls behind misses some.
	Recorded = Method[jsontext.Value, None]{Name: "watch.record"}
)

// A Greeting opens a connection.
type Greeting struct {
	Version int `json:"version"`
	// Token is AGENTCTL_TOKEN, for a process that asks on behalf of its run.
	Token string `json:"token,omitzero"`
}

// Welcome answers a Greeting.
type Welcome struct {
	Version int    `json:"version"`
	Release string `json:"release"`
	// Run is the run that the broker places this connection in, if any.
	Run string `json:"run,omitzero"`
}

// BrokerStatus describes a running broker.
type BrokerStatus struct {
	PID        int       `json:"pid"`
	Release    string    `json:"release"`
	System     bool      `json:"system"`
	Started    time.Time `json:"started"`
	Passphrase bool      `json:"passphrase_set"`
	Runs       int       `json:"runs"`
	Pending    int       `json:"pending"`
	Goroutines int       `json:"goroutines"`
	// TokensToday is what providers have reported since local midnight.
	TokensToday int64 `json:"tokens_today"`
	// DollarsToday is what those of them cost whose models have a price.
	DollarsToday float64 `json:"dollars_today"`
	// Problems are the files that do not load.
	Problems []string `json:"problems,omitzero"`
}

// Credentials prove that a connection is the operator's.
type Credentials struct {
	Passphrase string `json:"passphrase"`
}

// ErrPassphrase refuses an operator connection that has not called Auth, or
// whose rights have expired.
var ErrPassphrase = &Error{Code: Denied, Message: "this needs the operator's passphrase"}

// NeedsPassphrase reports whether a call failed with ErrPassphrase.
func NeedsPassphrase(err error) bool { return Is(err, Denied) && err.Error() == ErrPassphrase.Message }
