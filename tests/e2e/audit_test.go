package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
	"agentctl/tests/support/chain"
	"agentctl/tests/support/rig"
)

// auditCaller returns a function that has a harmless call decided in a new run.
func auditCaller(h *rig.Home) func(word string) (api.CallDecision, error) {
	conn, run := h.NewRun(api.RunSpec{})
	return func(word string) (api.CallDecision, error) {
		input, _ := rpc.Marshal(map[string]string{"command": "echo " + word})
		return api.DecideCall.Call(h.T.Context(), conn, api.Call{Run: run.ID, Tool: "Bash", Input: input})
	}
}

func auditFails(t *testing.T, r rig.Result, exit int, text string) {
	t.Helper()
	if r.Exit != exit || !strings.Contains(r.Stderr, text) {
		t.Errorf("got %+v, want exit %d and %q", r, exit, text)
	}
}

func TestAuditExportVerifiesElsewhereWithOnlyTheKey(t *testing.T) {
	h, auditor := rig.New(t), rig.New(t)
	auditFails(t, h.Run("audit", "verify"), 6, "there is no audit chain")
	key := auditor.Write("laptop.pub", h.OK("audit", "key"))
	call := auditCaller(h)
	for _, word := range []string{"one", "two", "three"} {
		_, err := call(word)
		rig.Must(t, err)
	}
	h.OK("audit", "export", "chain.jsonl")
	export, err := os.ReadFile(filepath.Join(h.Workspace, "chain.jsonl"))
	rig.Must(t, err)
	file := auditor.Write("chain.jsonl", string(export))
	if out := auditor.OK("audit", "verify", file, "--key", key); !strings.HasPrefix(out, "Verified: 4 records") {
		t.Error(out)
	}
	auditor.OK("audit", "report", "review.html", "--from", file, "--key", key)
	auditFails(t, auditor.Run("audit", "verify", file), 6, "needs --key")
	auditFails(t, auditor.Run("audit", "verify", file, "--key", file), 6, "is not an Ed25519 public key")
	auditFails(t, h.Run("audit", "export", filepath.Join(h.Dirs.AuditDir(), audit.FileName(1))), 2, "the chain's own directory")
	auditFails(t, h.Run("audit", "export", "part.jsonl", "--decision", "deny"), 2, "would not verify")

	auditor.Write("chain.jsonl", strings.ReplaceAll(string(export), "echo two", "echo 2"))
	auditFails(t, auditor.Run("audit", "verify", file, "--key", key), 6, "chain.jsonl line 4: record 3")
	auditFails(t, auditor.Run("audit", "report", "review.html", "--from", file, "--key", key), 6, "Not verified")
	if auditor.BrokerPID() != 0 {
		t.Error("looking started a broker")
	}
}

func TestAuditRestartDoesNotHideAnEmptiedLog(t *testing.T) {
	h := rig.New(t)
	_, err := auditCaller(h)("one")
	rig.Must(t, err)
	h.KillBroker()
	rig.Must(t, os.Truncate(filepath.Join(h.Dirs.AuditDir(), audit.FileName(1)), 0))
	auditFails(t, h.Run("audit", "verify"), 6, "the log is empty")
	h.StartBroker()
	auditFails(t, h.Run("audit", "verify"), 6, "records 1 to 2 should come before record 3")
}

func TestAuditHoldsEveryAnsweredCallAfterAKill(t *testing.T) {
	h := rig.New(t)
	var answered sync.Map
	for round := range 3 {
		call, busy := auditCaller(h), make(chan struct{}, 40)
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for i := 0; ; i++ {
					word := fmt.Sprintf("w%d.%d.%d.", round, caller, i)
					if _, err := call(word); err != nil {
						return
					}
					answered.Store(word, true)
					select {
					case busy <- struct{}{}:
					default:
					}
				}
			})
		}
		rig.Eventually(t, "calls to be answered", func() bool { return len(busy) == cap(busy) })
		h.KillBroker()
		callers.Wait()
		h.OK("audit", "verify")
	}
	export := h.OK("audit", "export", "-")
	h.OK("audit", "verify", h.Write("chain.jsonl", export))
	for word := range answered.Range {
		if !strings.Contains(export, word.(string)) {
			t.Errorf("%s has no record", word)
		}
	}
	if log := h.OK("audit", "log", "--event", "recovery"); strings.Count(log, "did not stop in good order") < 2 {
		t.Error(log)
	}
}

func TestAuditLogFollowsAcrossARestart(t *testing.T) {
	h := rig.New(t)
	follow := h.Command("agentctl", "audit", "log", "--follow", "--json", "--tool", "Bash")
	out, err := follow.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, follow.Start())
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()
	lines := bufio.NewScanner(out)
	for _, word := range []string{"before", "after"} {
		_, err := auditCaller(h)(word)
		if rig.Must(t, err); !lines.Scan() || !strings.Contains(lines.Text(), "echo "+word) {
			t.Fatalf("got %q, want the call %q", lines.Text(), word)
		}
		h.KillBroker()
	}
}

func TestAuditLogFiltersAndKeepsHostileTextInert(t *testing.T) {
	h := rig.New(t)
	_, err := chain.Write(h.Dirs, 200, 64, func(i int) audit.Record {
		r := chain.Workday(i)
		r.Note = chain.Hostile
		return r
	})
	rig.Must(t, err)
	for want, args := range map[int][]string{
		200: {"log", "--json"}, 201: {"export", "-", "--format", "csv"}, 4: {"log", "-n", "3"},
		1: {"log", "--json", "--decision", "DENY", "--last", "1"}, 0: {"log", "--until", "2027-01-03"},
		60: {"log", "--json", "--since", "2027-01-04T09:01:00Z", "--until", "2027-01-04T10:02:00+01:00"},
	} {
		out := h.OK(append([]string{"audit"}, args...)...)
		if strings.Count(out, "\n") != want || strings.ContainsFunc(out, func(r rune) bool { return !unicode.IsPrint(r) && !strings.ContainsRune("\r\n\uFEFF", r) }) {
			t.Errorf("%v: want %d printable lines, got %q", args, want, out)
		}
	}
	auditFails(t, h.Run("audit", "log", "--decision", "maybe"), 2, "allow ask deny")
	auditFails(t, h.Run("audit", "log", "--since", "01/02/2027"), 2, "neither an age")
}

func TestAuditMethodsServeTheChainAndNoOtherFile(t *testing.T) {
	h := rig.New(t)
	_, err := auditCaller(h)("one")
	rig.Must(t, err)
	conn := h.Operator()
	index, err := api.AuditIndex.Call(t.Context(), conn, api.None{})
	rig.Must(t, err)
	got, err := api.AuditRead.Call(t.Context(), conn, index.Files[0])
	if err != nil || !bytes.Equal(got.Data, h.Chain()) || slices.Contains([]int{len(index.Key), len(index.Head)}, 0) {
		t.Errorf("%+v, %q, %v", index, got.Data, err)
	}
	if _, err := api.AuditRead.Call(t.Context(), conn, api.ChainRange{Name: "../audit.key", Size: 32}); err == nil {
		t.Error("the private key was served")
	}
	if _, err := api.AuditRead.Call(t.Context(), h.Agent(), index.Files[0]); err == nil {
		t.Error("the agent socket served the chain")
	}
}
