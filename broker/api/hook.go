package api

import "time"

// A harness lets a call run when its hook is too slow, so the hook gives up first.
const (
	// HookDeadline is when agent-hook denies a call that is still undecided. It is
	// later than the longest that the broker holds one.
	HookDeadline = 150 * time.Second
	// HookTimeout is the time that a harness must be told to allow the hook.
	HookTimeout = 180 * time.Second
)
