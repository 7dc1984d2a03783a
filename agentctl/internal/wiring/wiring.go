// Package wiring connects agentctl to each harness, in a file for each: how to start it with the hook in place and
// its routing pinned, what an install puts in its settings, and which of its flags and settings weaken it.
package wiring

import (
	"reflect"

	"agentctl/broker/harness"
)

// A Wiring is what is particular to one harness, and needs code.
type Wiring struct {
	*harness.Harness
	// Install is nil for a harness that `agentctl integrations` cannot set up.
	Install *Install

	// launch edits a launch. program is the index of the harness in its command, and hook the hook's shell line.
	launch func(l *Launch, program int, hook string) error
	// models reads what the user's settings say of models.
	models func(l *Launch, program int, found *Models)
	// missingHookBlocks is set if the harness refuses every call once a hook's program is gone, which would break
	// it when agentctl is uninstalled.
	missingHookBlocks bool
	// sandboxVariable, if it has one, turns its own sandbox off whatever its flags and settings say.
	sandboxVariable string
	// flags and variables are those that weaken it.
	flags, variables []sign
}

// A catalog has a method for each harness, in that harness's file, so that there is no list to keep.
type catalog struct{}

// For returns the wiring of h. A harness that has no file here is started as it is, and cannot be installed.
func For(h *harness.Harness) *Wiring {
	for _, method := range reflect.ValueOf(catalog{}).Methods() {
		if w := method.Interface().(func() *Wiring)(); w.Harness == h {
			return w
		}
	}
	return &Wiring{Harness: h}
}
