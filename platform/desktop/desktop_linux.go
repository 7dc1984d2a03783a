package desktop

import (
	"context"
	"html"
	"slices"

	"github.com/godbus/dbus/v5"
)

const (
	opener = "/usr/bin/xdg-open"

	// The freedesktop.org notification service.
	service     = "org.freedesktop.Notifications"
	servicePath = "/org/freedesktop/Notifications"
)

// A session is a connection to the user's bus.
type session struct{ *dbus.Conn }

func notify(ctx context.Context, n Notification) error {
	conn, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return err
	}
	bus := session{conn}
	keep := context.AfterFunc(ctx, func() { bus.Close() }) // which also ends a call that hangs
	if err := bus.Auth(nil); err != nil {
		return err
	}
	if err := bus.Hello(); err != nil {
		return err
	}
	var can []string
	_ = bus.service().Call(service+".GetCapabilities", 0).Store(&can) // without an answer, it has no buttons
	if n.Choice == nil || !slices.Contains(can, "actions") || !slices.Contains(can, "body") {
		_, err := bus.show(n.Title, html.EscapeString(n.Text), nil)
		return err
	}
	await, err := bus.offer(n.Title, n.Choice, slices.Contains(can, "body-markup"))
	if err == nil && keep() {
		go await()
	}
	return err
}

func (bus session) service() dbus.BusObject { return bus.Object(service, servicePath) }

func (bus session) show(title, body string, buttons []string) (id uint32, err error) {
	actions := []string{} // pairs of a key and a label
	for _, button := range buttons {
		actions = append(actions, button, button)
	}
	const usualTime = int32(-1)
	err = bus.service().Call(service+".Notify", 0, "agentctl", uint32(0), "dialog-question", title, body,
		actions, map[string]dbus.Variant{}, usualTime).Store(&id)
	return id, err
}

// offer shows a choice. The function that it returns waits for the outcome, and closes the session.
func (bus session) offer(title string, choice *Choice, markup bool) (await func(), err error) {
	var owner string
	if err := bus.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, service).Store(&owner); err != nil {
		return nil, err
	}
	if err := bus.AddMatchSignal(dbus.WithMatchSender(owner), dbus.WithMatchInterface(service)); err != nil {
		return nil, err
	}
	signals := make(chan *dbus.Signal, 16)
	bus.Signal(signals)
	body := choice.Text
	if markup {
		body = html.EscapeString(body)
	}
	id, err := bus.show(title, body, choice.Buttons)
	return func() {
		defer bus.Close()
		for {
			select {
			case <-choice.Context.Done():
				bus.service().Go(service+".CloseNotification", dbus.FlagNoReplyExpected, nil, id)
				return
			case signal, ok := <-signals:
				if !ok {
					return
				}
				// Any program can address a signal to us. Only the service's own counts.
				if signal.Sender != owner || len(signal.Body) != 2 || signal.Body[0] != id {
					continue
				}
				button, _ := signal.Body[1].(string)
				if signal.Name == service+".ActionInvoked" && slices.Contains(choice.Buttons, button) {
					choice.Pressed(button)
					return
				}
				if signal.Name == service+".NotificationClosed" {
					return
				}
			}
		}
	}, err
}
