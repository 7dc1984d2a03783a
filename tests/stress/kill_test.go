//go:build stress && linux

package stress

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// effects are what the world outside the broker has seen happen.
type effects struct {
	mu sync.Mutex
	// actions are the texts that records must have, and secrets the names that the vault must.
	actions, secrets map[string]bool
}

func (e *effects) note(in map[string]bool, what string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	in[what] = true
}

func TestABrokerKilledAtAnyMomentHasRecordedEveryEffect(t *testing.T) {
	seen := &effects{actions: map[string]bool{}, secrets: map[string]bool{}}
	s := newScene(t, func(w http.ResponseWriter, r *http.Request) {
		seen.note(seen.actions, "POST "+messagesURL+"?"+r.URL.RawQuery)
		answerText(w, r)
	})
	tokenhost.Operate(s.Home, "a first value\n", "secret", "set", "FIRST", "--host", tokenhost.Bound)
	s.KillBroker()

	kills := scaled(200)
	for round := range kills {
		if round%4 == 3 {
			s.killWhileStarting()
			continue
		}
		operator, r := s.openVault(seen), s.newRun()
		var load sync.WaitGroup
		repeat := func(effect func(name string) error) {
			worker := rand.Uint32()
			load.Go(func() {
				for n := 0; effect(fmt.Sprintf("E%d_%d", worker, n)) == nil; {
					n++
				}
			})
		}
		for range 4 {
			repeat(func(name string) error { return r.post(name, "hello") })
		}
		repeat(func(name string) error {
			decision, err := r.ask("echo " + name)
			if err == nil && decision.Verdict == action.Allow {
				seen.note(seen.actions, "echo "+name)
			}
			return err
		})
		repeat(func(name string) error {
			secret := api.Secret{SecretInfo: api.SecretInfo{Name: name}, Value: "value of " + name + "."}
			_, err := api.SetSecrets.Call(context.Background(), operator, []api.Secret{secret})
			if err == nil {
				seen.note(seen.secrets, name)
			}
			return err
		})
		time.Sleep(rand.N(100 * time.Millisecond))
		s.KillBroker()
		load.Wait()
	}
	s.OK("audit", "verify") // as the last kill left it
	s.openVault(seen)
	t.Logf("%d kills, %d requests and calls: %s", kills, len(seen.actions), strings.TrimSpace(s.OK("audit", "verify")))

	if len(seen.actions) == 0 {
		t.Fatal("nothing took effect")
	}
	for _, r := range s.Records() {
		if r.Event == audit.EventDecision && r.Decision == action.Allow {
			delete(seen.actions, r.Action.Text)
		}
	}
	if len(seen.actions) > 0 {
		t.Errorf("these have no record: %q", slices.Collect(maps.Keys(seen.actions)))
	}
}

// killWhileStarting kills a broker that may be recovering from the last kill.
func (s *scene) killWhileStarting() {
	broker := s.Command("agent-broker")
	wait := s.Start(broker)
	time.Sleep(rand.N(20 * time.Millisecond))
	rig.Must(s.T, broker.Process.Kill())
	wait()
}

// openVault requires the vault to open with every secret that it has accepted,
// each with its record, and then removes them.
func (s *scene) openVault(seen *effects) *rpc.Conn {
	ctx, operator := s.T.Context(), s.Operator()
	_, err := api.Auth.Call(ctx, operator, api.Credentials{Passphrase: tokenhost.Passphrase})
	rig.Must(s.T, err)
	stored, err := api.ListSecrets.Call(ctx, operator, api.None{})
	rig.Must(s.T, err)
	chain := string(s.Chain())
	for _, secret := range stored {
		if delete(seen.secrets, secret.Name); !strings.Contains(chain, secret.Name) {
			s.T.Errorf("%s is in the vault, and has no record", secret.Name)
		}
		_, err = api.RemoveSecret.Call(ctx, operator, api.Target{ID: secret.Name})
		rig.Must(s.T, err)
	}
	if len(seen.secrets) > 0 {
		s.T.Fatalf("the vault lost %v", seen.secrets)
	}
	return operator
}
