//go:build clients && linux

package clients

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"agentctl/tests/support/rig"
)

const notificationService, notificationPath = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"

type notification struct {
	text    string
	actions []string
}

// notifications is a desktop's notification service, with buttons.
type notifications chan notification

func (n notifications) Notify(_ string, _ uint32, _, _, text string, actions []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	n <- notification{text, actions}
	return 1, nil
}

func (notifications) GetCapabilities() ([]string, *dbus.Error) {
	return []string{"actions", "body", "body-markup"}, nil
}

func withDesktop(t *testing.T) (*scene, *dbus.Conn, notifications) {
	needs(t, "dbus-daemon", "dbus-send", "curl")
	s := &scene{Home: rig.New(t)} // the bus admits only its own user
	address := "unix:path=" + s.User + "/bus"
	daemon := s.Command("dbus-daemon", "--session", "--nofork", "--print-address", "--address", address)
	out, err := daemon.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, daemon.Start())
	t.Cleanup(func() { _, _ = daemon.Process.Signal(os.Kill), daemon.Wait() })
	_, _ = bufio.NewReader(out).ReadString('\n')
	bus, err := dbus.Connect(address)
	rig.Must(t, err)
	t.Cleanup(func() { bus.Close() })
	shown := make(notifications, 8)
	rig.Must(t, bus.Export(shown, notificationPath, notificationService))
	_, err = bus.RequestName(notificationService, 0)
	rig.Must(t, err)
	s.Env = append(s.Env, "DBUS_SESSION_BUS_ADDRESS="+address)
	return s, bus, shown
}

func TestAQuestionIsAnsweredFromTheDesktopAndByNobodyElseOnTheBus(t *testing.T) {
	s, bus, shown := withDesktop(t)
	wait := s.Start(s.Command("agentctl", "run", "--", "sh", "-c", "curl -s https://unlisted.test; until [ -e done ]; do sleep 0.05; done"))
	got := <-shown
	if !strings.Contains(got.text, "unlisted.test") || len(got.actions) != 4 {
		t.Fatalf("got %+v, want the host and two buttons", got)
	}
	// Another program addresses a press of Deny to each connection on the bus.
	var names []string
	rig.Must(t, bus.BusObject().Call("org.freedesktop.DBus.ListNames", 0).Store(&names))
	for _, name := range names {
		s.Start(s.Command("dbus-send", "--session", "--type=signal", "--dest="+name, notificationPath,
			notificationService+".ActionInvoked", "uint32:1", "string:"+got.actions[2]))()
	}
	rig.Must(t, bus.Emit(notificationPath, notificationService+".ActionInvoked", uint32(1), got.actions[0]))
	rig.Eventually(t, "the approval", func() bool { return strings.Contains(string(s.Chain()), "approved once") })
	s.Write("done", "")
	wait()
}

func TestAQuestionThatDoesNotFitHasNoButtonsAndTheRunCannotReachTheDesktop(t *testing.T) {
	s, _, shown := withDesktop(t)
	s.confined("curl -s https://unlisted.test/" + strings.Repeat("long/", 60))
	if len(shown) != 1 {
		t.Fatalf("got %d notifications, want 1", len(shown))
	}
	if got := <-shown; len(got.actions) != 0 || !strings.Contains(got.text, "agentctl approve") {
		t.Errorf("got %+v, want no buttons, and the command that approves", got)
	}
	const ping = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.Peer.Ping"
	s.wantFailure(s.confined(ping), "another program's socket")
	s.wantSuccess(s.confined(ping, "--no-sandbox"))
}
