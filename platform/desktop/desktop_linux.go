package desktop

import (
	"context"
	"html"

	"github.com/godbus/dbus/v5"
)

func notify(ctx context.Context, title, text string) error {
	bus, err := dbus.SessionBusPrivateNoAutoStartup(dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	if err := bus.Auth(nil); err != nil {
		return err
	}
	if err := bus.Hello(); err != nil {
		return err
	}
	// The body of a notification is markup.
	const service = "org.freedesktop.Notifications"
	return bus.Object(service, "/org/freedesktop/Notifications").CallWithContext(ctx, service+".Notify", 0,
		"agentctl", uint32(0), "dialog-question", title, html.EscapeString(text), []string{}, map[string]dbus.Variant{},
		int32(-1)).Err
}
