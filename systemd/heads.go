package systemd

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
)

// chainField marks a journal entry whose message is a signed head. Its value is
// the state directory of the chain.
const chainField = "AGENTCTL_CHAIN"

// Journaled reports whether systemd started this process with its output in the journal.
func Journaled() bool {
	is, _ := journal.StderrIsJournalStream()
	return is
}

// SendHead puts a signed head in the journal, where its signer cannot change it.
func SendHead(state string, head []byte) error {
	return journal.Send(string(head), journal.PriInfo,
		map[string]string{chainField: state, "SYSLOG_IDENTIFIER": "agent-broker"})
}

// Heads returns the heads that an account has sent for a chain since a time,
// one to a line. It has only those that the caller is allowed to read.
func Heads(ctx context.Context, uid int, state string, since time.Time) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "journalctl", "--quiet", "--no-pager", "--output=cat",
		fmt.Sprint("--since=@", max(since.Unix(), 0)), fmt.Sprint("_UID=", uid), chainField+"="+state)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	heads, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("journalctl: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return heads, nil
}
