package action

import (
	"fmt"
	"strings"
	"time"
)

// An Observation is something that the sensor saw after it had happened, or a
// count of many such things. Its text is untrusted.
type Observation struct {
	Kind    Observed `json:"kind"`
	PID     int      `json:"pid,omitzero"`
	Program string   `json:"program,omitzero"` // the process's short name
	// Target is the file, the address, or the executable that was started.
	Target  string `json:"target,omitzero"`
	To      string `json:"to,omitzero"` // a renamed file's new name
	Command string `json:"command,omitzero"`
	// Error is why the system refused, or why there is a gap.
	Error string `json:"error,omitzero"`
	// Time is set where the record can be written much later.
	Time time.Time `json:"time,omitzero"`

	// Count is set in a summary, which says only where and how many.
	Count  uint64  `json:"count,omitzero"`
	Bytes  int64   `json:"bytes,omitzero"`
	Groups []Group `json:"groups,omitzero"`
}

// A Group is the part of a summary that concerns one directory, address or program.
type Group struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

// Observed is a kind of Observation.
type Observed string

// The kinds of Observation.
const (
	SawExec      Observed = "exec"
	SawRead      Observed = "open_read"
	SawWrite     Observed = "open_write"
	SawRename    Observed = "rename"
	SawDelete    Observed = "delete"
	SawConnect   Observed = "connect"
	SawTLSRead   Observed = "ssl_read"
	SawTLSWrite  Observed = "ssl_write"
	SawUnmanaged Observed = "unmanaged" // a harness was started outside any run
	SawRefusals  Observed = "refused"   // a summary of calls that failed
	SawLoss      Observed = "lost"      // Count events were dropped
	SawGap       Observed = "gap"       // nothing was watching, from or until this record
)

var observedWords = map[Observed]string{
	SawExec: "exec", SawRead: "open to read", SawWrite: "open to write", SawRename: "rename", SawDelete: "delete",
	SawConnect: "connect", SawTLSRead: "OpenSSL read", SawTLSWrite: "OpenSSL write", SawRefusals: "failed call",
}

// String is the observation on one line.
func (o *Observation) String() string {
	what := observedWords[o.Kind]
	switch {
	case o.Kind == SawGap:
		return o.Error
	case o.Kind == SawLoss:
		return fmt.Sprintf("%d events were lost", o.Count)
	case o.Kind == SawUnmanaged:
		return fmt.Sprintf("%s was started outside agentctl run at %s (pid %d, %s)", o.Program,
			o.Time.UTC().Format(time.RFC3339), o.PID, o.Target)
	case o.Count > 0:
		groups := make([]string, len(o.Groups))
		for i, g := range o.Groups {
			groups[i] = fmt.Sprintf("%s (%d)", g.Name, g.Count)
		}
		if o.Bytes > 0 {
			what += fmt.Sprintf(", %d bytes", o.Bytes)
		}
		return fmt.Sprintf("summary of %d × %s: %s", o.Count, what, strings.Join(groups, ", "))
	case o.Kind == SawExec:
		return fmt.Sprintf("exec %s (pid %d, %s)", o.Command, o.PID, o.Target)
	}
	what += " " + o.Target
	if o.To != "" {
		what += " to " + o.To
	}
	if o.Error != "" {
		what += " failed: " + o.Error
	}
	return fmt.Sprintf("%s (pid %d, %s)", what, o.PID, o.Program)
}
