// Package desktop raises notifications and opens pages. It runs no program from PATH,
// where an agent may have put one.
package desktop

import (
	"context"
	"os/exec"
	"sync/atomic"
	"time"
)

// quiet keeps an agent from flooding the desktop.
const quiet = 5 * time.Second

var last atomic.Pointer[time.Time]

// A Notification is plain text.
type Notification struct {
	Title, Text string
	// Choice, if set, is shown in Text's place where the desktop has buttons.
	Choice *Choice
}

// A Choice is a text with buttons. It is withdrawn when its context ends.
type Choice struct {
	Context context.Context
	Text    string
	Buttons []string
	// Pressed is called at most once, with one of Buttons.
	Pressed func(button string)
}

// Notify returns once n is shown, or at once if something was shown moments ago.
// It fails where there is no desktop.
func Notify(n Notification) error {
	now := time.Now()
	before := last.Load()
	tooSoon := before != nil && now.Sub(*before) < quiet
	if tooSoon || !last.CompareAndSwap(before, &now) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), quiet)
	defer cancel()
	return notify(ctx, n)
}

// Open starts the user's browser at an address.
func Open(address string) error {
	cmd := exec.Command(opener, address)
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // the browser may outlive this process
	return nil
}
