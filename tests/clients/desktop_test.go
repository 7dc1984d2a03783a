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

// notifications is a desktop's notification service.
type notifications chan string

func (n notifications) Notify(_ string, _ uint32, _, _, text string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	n <- text
	return 1, nil
}

func TestAnUnwatchedQuestionReachesTheDesktopThatTheRunCannot(t *testing.T) {
	needs(t, "dbus-daemon", "dbus-send", "curl")
	s := &scene{Home: rig.New(t)} // the bus admits only its own user
	address := "unix:path=" + s.User + "/bus"
	daemon := s.Command("dbus-daemon", "--session", "--nofork", "--print-address", "--address", address)
	out, err := daemon.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, daemon.Start())
	defer func() { _, _ = daemon.Process.Signal(os.Kill), daemon.Wait() }()
	_, _ = bufio.NewReader(out).ReadString('\n')
	bus, err := dbus.Connect(address)
	rig.Must(t, err)
	defer bus.Close()
	const service = "org.freedesktop.Notifications"
	shown := make(notifications, 8)
	rig.Must(t, bus.Export(shown, "/org/freedesktop/Notifications", service))
	_, err = bus.RequestName(service, 0)
	rig.Must(t, err)
	s.Env = append(s.Env, "DBUS_SESSION_BUS_ADDRESS="+address)

	s.confined("curl -s https://unlisted.test")
	if len(shown) != 1 || !strings.Contains(<-shown, "agentctl approve") {
		t.Error("the question was not shown once")
	}
	const ping = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.Peer.Ping"
	s.wantFailure(s.confined(ping), "Connection refused")
	s.wantSuccess(s.confined(ping, "--no-sandbox"))
}
