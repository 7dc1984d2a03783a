//go:build clients && linux

package clients

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

// privateKeyring gives the home a bus of its own, with an unlocked gnome-keyring
// on it. The bus can start nothing, so no dialog ever appears.
func privateKeyring(h *rig.Home) (send func(args ...string) error) {
	config := h.Write(filepath.Join(h.Base, "bus.conf"), `<busconfig><type>session</type><listen>unix:dir=`+h.Base+`</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`)
	bus := h.Command("dbus-daemon", "--nofork", "--print-address", "--config-file", config)
	out, err := bus.StdoutPipe()
	rig.Must(h.T, err)
	rig.Must(h.T, bus.Start())
	h.T.Cleanup(func() { _ = bus.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	rig.Must(h.T, err)
	h.Env = append(h.Env, "DBUS_SESSION_BUS_ADDRESS="+strings.TrimSpace(address))

	daemon := h.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	daemon.Stdin = strings.NewReader("the login password")
	rig.Must(h.T, daemon.Start())
	h.T.Cleanup(func() { _ = daemon.Wait() })
	send = func(args ...string) error {
		return h.Command("dbus-send", append([]string{"--session", "--print-reply", "--dest=org.freedesktop.secrets"}, args...)...).Run()
	}
	rig.Eventually(h.T, "the keyring is up", func() bool {
		return send(loginKeyring, "org.freedesktop.DBus.Properties.Get", "string:org.freedesktop.Secret.Collection", "string:Locked") == nil
	})
	return send
}

const loginKeyring = "/org/freedesktop/secrets/collection/login"

func TestGnomeKeyringHoldsTheVaultsKey(t *testing.T) {
	s := newScene(t, mock.Turns())
	server, send := tokenhost.Start(s.Home), privateKeyring(s.Home)
	set := func(name string) rig.Result {
		return s.Feed(server.Value, "secret", "set", name, "--host", tokenhost.Bound)
	}

	for _, name := range []string{"FIRST", "AFTER_RESTART"} {
		if result := set(name); result.Exit != 0 {
			t.Fatalf("with no passphrase, %s: %+v", name, result)
		}
		s.KillBroker()
	}
	s.OK("lock")
	if result := set("LOCKED"); result.Exit != 8 {
		t.Errorf("in a locked vault: %+v", result)
	}
	s.OK("unlock")
	server.WantNowhere()

	s.KillBroker()
	rig.Must(t, send("/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock", "array:objpath:"+loginKeyring))
	path := filepath.Join(s.Dirs.State, "vault.json")
	before, err := os.ReadFile(path)
	rig.Must(t, err)
	if result := set("THIRD"); result.Exit == 0 || !strings.Contains(result.Stderr, "the Secret Service is locked") {
		t.Errorf("with the keyring locked: %+v", result)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the vault changed")
	}
}
