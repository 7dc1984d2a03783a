package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentctl/broker/action"
	"agentctl/tests/support/rig"
)

// A limit on file size cuts a write short as a full disk does, and needs no root.
func TestAuditFailedWriteDeniesAndThenRecovers(t *testing.T) {
	h := rig.New(t)
	h.Policy(`[{"id": "shell", "match": {"tool": ["Bash"]}, "decision": "allow"}]`)
	call, pid := auditCaller(h), h.BrokerPID()
	var usual unix.Rlimit
	rig.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
	rig.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(h.Chain()) + 100), Max: usual.Max}, nil))
	if d, err := call("refused"); err == nil && d.Verdict != action.Deny {
		t.Fatalf("%+v without a record", d)
	}
	h.OK("audit", "verify")

	rig.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil))
	if d, err := call("again"); err != nil || d.Verdict != action.Allow {
		t.Fatalf("%+v, %v", d, err)
	}
	if out := h.OK("audit", "verify"); !strings.Contains(out, "resumed 1 time") {
		t.Error(out)
	}
}
