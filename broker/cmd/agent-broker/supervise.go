package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
	"agentctl/systemd"
)

// pulse is how often the broker looks at itself.
const pulse = 2 * time.Second

var errSuperseded = errors.New("the broker made way for its successor")

// supervise waits until the broker is told to stop, is superseded and idle, or
// loses its operator socket: one that no operator can reach must grant nothing.
func supervise(b *core.Broker, s *sockets, superseded func() bool) error {
	path := b.Dirs.OperatorSocket()
	ours, err := os.Stat(path)
	if err != nil {
		return err
	}
	for tick, leaving := time.Tick(pulse), false; ; {
		select {
		case <-b.Context.Done():
			return nil
		case <-tick:
		}
		now, err := os.Stat(path)
		replaced := err == nil && !os.SameFile(ours, now)
		if replaced || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s was removed", path)
		}
		// These take the locks that every decision needs, so a broker that is stuck
		// starves its watchdog.
		idle := len(b.Runs.List())+len(b.Approvals.Pending()) == 0
		if err := systemd.Alive(); err != nil {
			slog.Warn("cannot feed the watchdog", "error", err)
		}
		switch {
		case leaving && idle:
			err := b.Engine.Note(nil, audit.Record{
				Event: audit.EventOperator, Claim: audit.Observed, Note: errSuperseded.Error(),
			})
			return cmp.Or(err, errSuperseded)
		case leaving:
			leaving = false
			s.acceptUntil(time.Time{})
		case idle && superseded():
			// Whoever has connected has one pulse to create a run. Whoever connects
			// later waits for the successor.
			leaving = true
			s.acceptUntil(time.Now())
		}
	}
}
