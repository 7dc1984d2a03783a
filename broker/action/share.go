package action

import "fmt"

// The marks that say what a share gives.
const (
	ShareRead      Mark = "read"      // a path, to read
	ShareWrite     Mark = "write"     // a path, to read and write
	SharePort      Mark = "port"      // a port of this machine's loopback
	SharePublish   Mark = "publish"   // a port of the run's, made reachable from this machine
	ShareSocket    Mark = "socket"    // a Unix socket
	ShareSigning   Mark = "signing"   // the user's signature on commits and tags
	ShareEditor    Mark = "editor"    // the editor's diffs, selections and diagnostics of the workspace's files
	ShareClipboard Mark = "clipboard" // the image on the clipboard, to read
)

// The other marks of a share.
const (
	Requested Mark = "requested" // the run wants it, and the user did not name it
	LeadsOut  Mark = "leads_out" // through it, the run can start programs outside the sandbox
)

// Shared is one more path, port or socket for a run.
type Shared struct {
	Mode Mark   `json:"mode"`          // ShareRead, or another of those marks
	Path string `json:"path,omitzero"` // absolute, with links resolved
	Port uint16 `json:"port,omitzero"`
	// Inside is the run's own port that a published Port leads to, if it is another.
	Inside uint16 `json:"inside,omitzero"`
}

// String is the share as its flag would give it, without the dashes.
func (s Shared) String() string {
	if s.Path == "" && s.Port == 0 {
		return string(s.Mode)
	}
	if s.Inside != 0 {
		return fmt.Sprintf("%s %d:%d", s.Mode, s.Port, s.Inside)
	}
	if s.Path == "" {
		return fmt.Sprintf("%s %d", s.Mode, s.Port)
	}
	return fmt.Sprintf("%s %s", s.Mode, s.Path)
}
