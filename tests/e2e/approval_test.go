package e2e

import (
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/rig"
)

// An askingRun is a harness on the socket.
type askingRun struct {
	t    *testing.T
	conn *rpc.Conn
	api.RunInfo
}

func newAskingRun(t *testing.T, h *rig.Home, profile action.Profile) askingRun {
	conn, info := h.NewRun(api.RunSpec{Profile: profile})
	return askingRun{t, conn, info}
}

func (r askingRun) ask(command string) api.CallDecision {
	decision, err := api.DecideCall.Call(r.t.Context(), r.conn, bashCall(r.ID, command))
	if err != nil {
		r.t.Errorf("%s: %v", command, err)
	}
	return decision
}

func (r askingRun) expect(want action.Verdict, command string) api.CallDecision {
	r.t.Helper()
	decision := r.ask(command)
	if decision.Verdict != want {
		r.t.Fatalf("%s: %+v", command, decision)
	}
	return decision
}

const pushLine = "git push origin main"

func TestAnUnwatchedQuestionIsDeniedAndItsRetryPassesOnce(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	run, other := newAskingRun(t, h, ""), newAskingRun(t, h, "")
	first := run.expect(action.Deny, pushLine)
	if again := run.ask(pushLine); again.Approval != first.Approval || !strings.Contains(first.Reason, "agentctl approve "+h.Pending().ID) {
		t.Fatalf("%+v, then %+v", first, again)
	}
	h.OK("approve", first.Approval)
	other.expect(action.Deny, pushLine)
	run.expect(action.Deny, pushLine+" && ls")
	run.expect(action.Allow, pushLine)
	run.expect(action.Deny, pushLine)
	if result := h.Run("approve", first.Approval); result.Exit != 2 {
		t.Errorf("approving twice: %+v", result)
	}
}

func TestAWideApprovalCoversOnlyThePartAskedAboutUntilRevoked(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	run := newAskingRun(t, h, "")
	id := run.expect(action.Deny, pushLine).Approval
	h.OK("approve", id, "--for", "10m")
	run.expect(action.Allow, "CI=1 "+pushLine+" 2>&1 | tail -3")
	run.expect(action.Deny, pushLine+" --force")
	run.expect(action.Deny, pushLine+" && git reset --hard")
	newAskingRun(t, h, "").expect(action.Deny, pushLine)
	h.OK("revoke", id)

	id = run.expect(action.Deny, pushLine).Approval
	h.OK("approve", id, "--always")
	h.KillBroker()
	run = newAskingRun(t, h, "")
	run.expect(action.Allow, pushLine)
	h.Policy(`[{"id": "never", "match": {"command": ["git push*"]}, "decision": "deny"}]`)
	run.expect(action.Deny, pushLine)
}

func TestAWatchedCallWaitsForItsAnswer(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	run := newAskingRun(t, h, "")
	_, err := api.Watch.Call(t.Context(), h.Operator(), api.None{})
	rig.Must(t, err)
	for answer, want := range map[string]action.Verdict{"approve": action.Allow, "deny": action.Deny, "revoke": action.Deny} {
		decided := make(chan api.CallDecision)
		go func() { decided <- run.ask(pushLine) }()
		h.OK(answer, h.Pending().ID)
		if got := <-decided; got.Verdict != want {
			t.Errorf("%s: %+v", answer, got)
		}
	}
	go api.DecideCall.Call(t.Context(), run.conn, bashCall(run.ID, pushLine)) //nolint:errcheck // its connection is closed below
	id := h.Pending().ID
	run.conn.Close()
	rig.Eventually(t, "the question ends with its run", func() bool { return h.OK("pending", "--json") == "[]\n" })
	if result := h.Run("approve", id); result.Exit == 0 {
		t.Error("a dead run's question was approved")
	}
}

func TestWhatIsShownForApprovalIsWholeEscapedAndMasked(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	secret := scantest.Secret("GitHubToken")
	newAskingRun(t, h, "").expect(action.Deny, "echo '\x1b[2K\u202e' "+secret+" "+strings.Repeat("x", 100_000)+"\n"+pushLine+" # the end")
	for _, shown := range []string{h.OK("pending"), h.OK("pending", "--json")} {
		if strings.ContainsAny(shown, "\x1b\u202e") || strings.Contains(shown, secret) || !strings.Contains(shown, "# the end") {
			t.Errorf("shown: %.300q", shown)
		}
	}
	if strings.Contains(string(h.Chain()), secret) {
		t.Error("a record holds the secret")
	}
}

func TestAPolicyThatFailsToLoadLoosensNothing(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.Policy(`[{"id": "no-ls", "match": {"command": ["ls*"]}, "decision": "deny"}]`)
	run := newAskingRun(t, h, "")
	for _, broken := range []string{`[{"id": `, ""} {
		h.Policy(broken)
		run.expect(action.Deny, "ls")
		run.expect(action.Allow, "pwd")
		if _, err := api.CreateRun.Call(t.Context(), h.Agent(), api.RunSpec{Workspace: h.Workspace}); err == nil || !strings.Contains(err.Error(), "policy.json") {
			t.Errorf("a new run: %v", err)
		}
	}
	h.Policy("{}")
	run.expect(action.Allow, "ls")
	h.Write(".agentctl/policy.json", `[{"id": "ours", "match": {"command": ["ls*"]}, "decision": "deny"}]`)
	run.expect(action.Deny, "ls")
}

func TestObserveAllowsAndRecordsWhatPolicyWouldHaveDone(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	seq := newAskingRun(t, h, action.Observe).expect(action.Allow, "sudo ls").Seq
	records := h.Records()
	r := records[slices.IndexFunc(records, func(r audit.Record) bool { return r.Seq == seq })]
	if !r.NotEnforced || r.PolicyDecision != action.Deny || r.Claim != audit.Evaluated {
		t.Errorf("%+v", r)
	}
}

func TestThePassphraseGivesRightsToOneConnection(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	const passphrase = "a made-up passphrase"
	run, early := newAskingRun(t, h, ""), h.Operator()
	if result := h.Feed(passphrase+"\n", "passphrase", "--passphrase-fd", "0"); result.Exit != 0 {
		t.Fatalf("%+v", result)
	}
	id := run.expect(action.Deny, pushLine).Approval
	for _, result := range []rig.Result{h.Run("approve", id), h.Feed("wrong\n", "approve", id, "--passphrase-fd", "0")} {
		if result.Exit != 8 {
			t.Errorf("%+v", result)
		}
	}
	if result := h.Feed(passphrase+"\r\n", "approve", id, "--passphrase-fd", "0"); result.Exit != 0 {
		t.Fatalf("%+v", result)
	}
	run.expect(action.Allow, pushLine)
	id = run.expect(action.Deny, pushLine).Approval
	if _, err := api.Approve.Call(t.Context(), early, api.Answer{ID: id}); !api.Is(err, api.Denied) {
		t.Errorf("another connection: %v", err)
	}
	h.OK("deny", id)
	h.OK("revoke", run.ID)
}
