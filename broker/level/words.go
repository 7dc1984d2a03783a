// Package level derives a tool's protection level from evidence. A profile is
// what the user chose; a level is what can be shown to hold now.
//
// The package reads nothing and remembers nothing: callers gather [Facts] and
// call [Derive] on every read.
package level

import (
	"slices"

	"agentctl/broker/harness"
)

// A Level is a rung of the ladder, spelled as every client shows it.
type Level string

// The levels, low to high.
const (
	NotInstalled     Level = "Not Installed"
	Detected         Level = "Detected — Not Integrated"
	Partial          Level = "Partially Integrated"
	Integrated       Level = "Integrated"
	GatewayProtected Level = "Gateway Protected"
	HostEnforced     Level = "Host Enforced"
)

var ladder = [...]Level{NotInstalled, Detected, Partial, Integrated, GatewayProtected, HostEnforced}

// Below reports whether l is a lower rung than other. The empty level is below all.
func (l Level) Below(other Level) bool {
	return slices.Index(ladder[:], l) < slices.Index(ladder[:], other)
}

// A State overrides a level: while one holds, the tool is not called protected.
type State string

// The overriding states, in order of precedence.
const (
	Incompatible State = "Incompatible" // the tool is older than the minimum
	Drifted      State = "Drifted"      // a managed key no longer reads back
	Degraded     State = "Degraded"     // a level was held, and its evidence has gone
)

// The headlines of a tool that is not protected.
const (
	NotProtected = "Not protected"
	Monitoring   = "Monitoring"
)

// A Kind says how a piece of evidence was obtained.
type Kind string

// The kinds of evidence.
const (
	Exercised    Kind = "Exercised"     // the broker saw it happen
	ReadBack     Kind = "Read-back"     // read from the user's files, which shows configuration only
	HostAttested Kind = "Host-attested" // read by the broker from a file that only root can write
	Absent       Kind = "Absent"        // missing, failed or bypassed; it never raises a level
)

// HasManaged reports whether agentctl can place managed settings for the named tool.
func HasManaged(tool string) bool {
	h := harness.Named(tool)
	return h != nil && h.Managed != nil
}
