package server

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/platform/dirs"
)

func TestWrongPassphrasesAreTriedEverMoreSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a attempts
		pause := func(result error) time.Duration {
			start := time.Now()
			_ = a.try(t.Context(), func() error { return result })
			return time.Since(start)
		}
		for _, want := range []time.Duration{0, 250, 500, 1000, 2000, 4000, 8000, 8000} {
			if got := pause(errors.New("wrong")); got != want*time.Millisecond {
				t.Fatalf("paused %v, want %d ms", got, want)
			}
		}
		if pause(nil) != longestBackoff || pause(nil) != 0 {
			t.Error("the right passphrase must wait its turn, then clear the back-off")
		}
	})
}

func TestRightsExpireWhenIdleAndASystemBrokerAlwaysNeedsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := &Server{broker: &core.Broker{Dirs: dirs.Layout{System: true}}}, &Connection{}
		if !api.NeedsPassphrase(s.authorize(c, rights)) || !api.NeedsPassphrase(s.authorize(c, systemRights)) {
			t.Fatal("a system broker without a passphrase is open")
		}
		c.rightsUntil = time.Now().Add(IdleRights)
		for range 3 {
			if time.Sleep(IdleRights - time.Second); s.authorize(c, rights) != nil {
				t.Fatal("rights in use expired")
			}
		}
		if time.Sleep(IdleRights + time.Second); s.authorize(c, rights) == nil {
			t.Error("idle rights did not expire")
		}
	})
}

func TestNoMethodOnTheAgentSocketAdministers(t *testing.T) {
	for name, row := range permitted {
		if row.on&Agent != 0 && row.needs != nothing {
			t.Errorf("%s needs an operator's rights, and is on the agent socket", name)
		}
	}
}
