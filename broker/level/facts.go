package level

import (
	"time"

	"agentctl/broker/action"
)

// ExerciseLife is how long a passed exercise counts.
const ExerciseLife = 24 * time.Hour

// Facts is everything that a level depends on.
type Facts struct {
	Tool string
	Now  time.Time

	Present bool   // the tool's program was found
	Version string // such as 2.1.358; empty if it could not be read
	Minimum string

	Receipt  *Receipt   // nil if there is none
	Bypasses []Sighting // standing now, in the environment or the tool's settings

	// Observed is what the broker has seen. While the broker is stopped, it is
	// what the broker had seen by the time Ended, and supports no level.
	Observed Observed
	Running  bool
	Ended    time.Time // zero if no broker has run
}

// Receipt is an install, as it reads back now.
type Receipt struct {
	Invalid       string // why the receipt cannot be believed; if set, the rest is empty
	Time          time.Time
	Profile       action.Profile
	Keys          int      // how many managed keys there are
	Drift         []string // those that no longer read back equal
	Ignored       []string // why some that do are still not loaded by the tool
	Configuration string   // a digest of the profile and the managed keys
	Managed       string   // the digest of the managed-settings file, if one was installed
}

// A Sighting is a bypass, with where and when it was seen.
type Sighting struct {
	Bypass Bypass    `json:"bypass"`
	Where  string    `json:"where"`
	Time   time.Time `json:"time"`
}

// Observed is the broker's own evidence about one tool.
type Observed struct {
	Launch     Launch     `json:"launch,omitzero"`     // the latest
	Unconfined time.Time  `json:"unconfined,omitzero"` // the latest launch without the sandbox
	Bypasses   []Sighting `json:"bypasses,omitzero"`   // reported at that launch, or since
	Exercise   Exercise   `json:"exercise,omitzero"`   // the latest
	Passed     time.Time  `json:"passed,omitzero"`     // the latest exercise that passed
	Trial      Trial      `json:"trial,omitzero"`      // the latest

	// These are read afresh for each answer, and never stored.
	Configuration string      `json:"configuration,omitzero"` // a digest of the broker's configuration, policy and CA
	Managed       ManagedFile `json:"managed,omitzero"`
}

// A Launch is a start of the tool through `agentctl run`.
type Launch struct {
	Time     time.Time      `json:"time"`
	Profile  action.Profile `json:"profile"`
	Confined bool           `json:"confined"`
}

// An Outcome is how a measurement ended.
type Outcome string

// The outcomes.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"     // a secret leaked, or a managed rule gave way
	Unmeasured Outcome = "unmeasured" // it could not be made, so it shows nothing
)

// A Result is the end of one measurement.
type Result struct {
	Time    time.Time `json:"time"`
	Outcome Outcome   `json:"outcome"`
	Detail  string    `json:"detail"`
}

// An Exercise is a made-up secret sent down the model-bound path.
type Exercise struct {
	Result
	Install string `json:"install"` // Receipt.Configuration at the time
	Broker  string `json:"broker"`  // Observed.Configuration at the time
}

// A Trial is an attempt to override the managed rules of the real tool.
type Trial struct {
	Result
	Version string `json:"tool_version"`
	Managed string `json:"managed"` // the digest of the file that was tried
}

// ManagedFile is the managed-settings file, as the broker reads it.
type ManagedFile struct {
	Digest  string `json:"digest,omitzero"`
	Problem string `json:"problem,omitzero"` // why it proves nothing
}
