// Package desktop raises notifications. It runs no program from PATH, where an
// agent may have put one.
package desktop

import (
	"context"
	"sync/atomic"
	"time"
)

// quiet keeps an agent from flooding the desktop.
const quiet = 5 * time.Second

var last atomic.Pointer[time.Time]

// Notify shows plain text, unless something was shown moments ago. It fails
// where there is no desktop.
func Notify(title, text string) error {
	now := time.Now()
	before := last.Load()
	tooSoon := before != nil && now.Sub(*before) < quiet
	if tooSoon || !last.CompareAndSwap(before, &now) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), quiet)
	defer cancel()
	return notify(ctx, title, text)
}
