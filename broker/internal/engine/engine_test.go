package engine

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/budget"
	"agentctl/broker/internal/journal"
	"agentctl/broker/scan"
	"agentctl/broker/scan/scantest"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// A bed is an engine on scratch files, with one confined run.
type bed struct {
	*Engine
	t       *testing.T
	dirs    dirs.Layout
	admin   string
	run     *authority.Run
	records <-chan audit.Record
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBed(t *testing.T, profile action.Profile) *bed {
	b := &bed{t: t, dirs: dirs.Under(t.TempDir()), admin: filepath.Join(t.TempDir(), "policy.json")}
	j, err := journal.Open(b.dirs)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	b.records = j.Subscribe(t.Context())
	b.restart(j)
	b.run = b.newRun(profile)
	return b
}

func (b *bed) restart(j *journal.Journal) {
	approvals, err := authority.OpenApprovals(filepath.Join(b.dirs.State, "approvals.json"))
	must(b.t, err)
	tokens, err := budget.Open(filepath.Join(b.dirs.State, "usage.json"), config.Watch(b.dirs.ConfigFile()))
	must(b.t, err)
	b.Engine = New(Sources{
		AdminPolicy: b.admin, UserPolicy: b.dirs.PolicyFile(), Journal: j, Approvals: approvals, Budget: tokens,
		Config: func() *config.Config { return new(config.Config) },
	})
}

func (b *bed) newRun(profile action.Profile) *authority.Run {
	workspace, err := filepath.EvalSymlinks(b.t.TempDir())
	must(b.t, err)
	scanner, err := scan.New(scan.Options{Key: make([]byte, 32)})
	must(b.t, err)
	run := &authority.Run{
		Profile: profile, Confined: true, Files: userfs.Local, Secrets: scanner.NewSession(nil),
		Spec: api.RunSpec{Workspace: workspace, Dir: workspace, Home: "/home/user"},
	}
	must(b.t, new(authority.Registry).Add(b.t.Context(), run))
	return run
}

func (b *bed) write(path, content string) { must(b.t, os.WriteFile(path, []byte(content), 0o600)) }

func (b *bed) call(via, id, tool string, input map[string]string) CallOutcome {
	data, err := json.Marshal(input)
	must(b.t, err)
	return b.DecideCall(b.t.Context(), b.run, Call{ID: id, Tool: tool, Input: data, Via: via})
}

func (b *bed) shell(via, id, line string) CallOutcome {
	return b.call(via, id, "Bash", map[string]string{"command": line})
}

func (b *bed) request(part action.Part) Outcome {
	part.Type, part.Scope, part.Tier = action.Network, action.Remote, action.Visible
	a := action.Action{Kind: action.Request, Text: part.Method + " https://" + part.Host, Parts: []action.Part{part}}
	return b.Decide(b.t.Context(), b.run, Question{Action: a, Via: ViaGateway})
}

func (b *bed) approve(id string) {
	_, err := b.approvals.Approve(api.Answer{ID: id}, func(api.Approval) error { return nil })
	must(b.t, err)
}

// written returns the records since it was last called.
func (b *bed) written() (records []audit.Record) {
	must(b.t, b.Commit(nil, audit.Record{Event: audit.EventOperator}))
	for r := range b.records {
		if r.Event == audit.EventOperator {
			break
		}
		records = append(records, r)
	}
	return records
}

// carried returns a new secret that the run's requests have carried, and its placeholder.
func (b *bed) carried() (secret, placeholder string) {
	secret = scantest.Secret("GitHubToken")
	redacted, _ := b.run.Secrets.RedactText([]byte(secret))
	return secret, string(redacted)
}

var modelRequest = action.Part{Host: "model.example.com", Method: "POST", Marks: []action.Mark{action.ModelHost}}

func TestWithoutARecordThereIsNoEffect(t *testing.T) {
	b := newBed(t, action.Observe)
	must(t, b.journal.Close())
	for _, out := range []Outcome{b.shell(ViaHook, "", "ls").Outcome, b.request(modelRequest)} {
		if out.Allowed() || out.Rule != "no-record" {
			t.Errorf("%+v", out)
		}
	}
}

func TestACallSeenByTheGatewayAndTheHookIsDecidedOnce(t *testing.T) {
	b := newBed(t, action.Recommended)
	first, second := b.shell(ViaGateway, "c1", "ls"), b.shell(ViaHook, "c1", "ls")
	if !second.Allowed() || second.Seq != first.Seq || len(b.written()) != 1 {
		t.Errorf("%+v, then %+v", first, second)
	}
	b.shell(ViaGateway, "c2", "ls")
	if b.shell(ViaHook, "c2", "sudo ls").Allowed() {
		t.Error("an ID carried a decision to a different call")
	}
}

func TestOneApprovalCoversACallItsHookAndItsRequestsUntilItsResult(t *testing.T) {
	b := newBed(t, action.Recommended)
	const line = "git push origin main"
	push := action.Part{Host: "git.example.com", Method: "POST", Service: action.GitRemote}
	leak, elsewhere := push, action.Part{Host: "other.example.com", Method: "POST"}
	leak.Marks = []action.Mark{action.CarriesSecret}

	b.approve(b.shell(ViaGateway, "c1", line).Approval)
	for i, step := range []struct{ got, want bool }{
		{b.request(push).Allowed(), false},
		{b.shell(ViaGateway, "c2", line).Allowed(), true},
		{b.shell(ViaHook, "c2", line).Allowed(), true},
		{b.shell(ViaHook, "c2", line).Allowed(), false},
		{b.shell(ViaGateway, "c3", line).Allowed(), false},
		{b.request(push).Allowed(), true},
		{b.request(leak).Allowed(), false},
		{b.request(elsewhere).Allowed(), false},
		{b.Result(b.run, "c2", "Bash", false) == nil, true},
		{b.request(push).Allowed(), false},
	} {
		if step.got != step.want {
			t.Errorf("step %d: %v", i, step.got)
		}
	}
}

func TestAResultIsRecordedOnceAgainstItsDecision(t *testing.T) {
	b := newBed(t, action.Recommended)
	withID, without := b.shell(ViaGateway, "c1", "ls"), b.shell(ViaGateway, "", "pwd")
	b.written()
	for range 2 {
		must(t, b.Result(b.run, "c1", "Bash", false))
		must(t, b.Result(b.run, "made-up", "Bash", true))
	}
	if records := b.written(); len(records) != 2 || records[0].Ref != withID.Seq || records[1].Ref != without.Seq {
		t.Errorf("%+v", records)
	}
}

func TestPlaceholdersGoHomeAndNowhereElse(t *testing.T) {
	b := newBed(t, action.Recommended)
	secret, placeholder := b.carried()
	env := filepath.Join(b.run.Spec.Workspace, ".env")
	b.write(env, "TOKEN="+secret+"\n")
	write := func(via, path, content string) CallOutcome {
		return b.call(via, "", "Write", map[string]string{"file_path": path, "content": content})
	}
	if out := write(ViaGateway, env, placeholder); !out.Allowed() || !strings.Contains(string(out.Input), secret) {
		t.Errorf("into the workspace: %+v", out)
	}
	withheld := scantest.Secret("AnthropicKey")
	b.run.Secrets.Withhold("ProviderKey", withheld)
	const unknown = "[REDACTED:GitHubToken#00000000]"
	for name, out := range map[string]CallOutcome{
		"outside the workspace": write(ViaGateway, "/tmp/x", placeholder),
		"to a program":          b.shell(ViaGateway, "", "./script "+placeholder),
		"through the hook":      write(ViaHook, env+".2", placeholder),
		"the broker's own":      write(ViaGateway, env+".3", b.run.Secrets.Mask(withheld)),
		"over a secret":         write(ViaGateway, env, unknown),
		"mangled over a secret": write(ViaGateway, env, "[REDACTED:GitHubToken]"),
	} {
		if out.Allowed() || out.Rule != "placeholder" || out.Input != nil {
			t.Errorf("%s: %+v", name, out)
		}
	}
	if out := write(ViaGateway, env+".md", unknown); !out.Allowed() {
		t.Errorf("as an example in a new file: %+v", out)
	}
	for _, r := range b.written() {
		if data, _ := json.Marshal(r); strings.Contains(string(data), secret) {
			t.Errorf("a record holds the secret: %s", data)
		}
	}
}

func TestObserveLiftsNeitherTheAdministratorsRulesNorTheVault(t *testing.T) {
	b := newBed(t, action.Observe)
	b.write(b.admin, `[{"id": "admin", "match": {"command": ["ls*"]}, "decision": "deny"}]`)
	task := action.Action{Kind: action.Task, Parts: []action.Part{{Type: action.Execute, Marks: []action.Mark{action.ReleasesValue}}}}
	if b.shell(ViaHook, "", "ls").Allowed() || b.Decide(t.Context(), b.run, Question{Action: task}).Allowed() || !b.shell(ViaHook, "", "sudo id").Allowed() {
		t.Error("only the profile's own rules may be lifted")
	}
}

func TestAPolicyThatHasNeverLoadedDeniesEverything(t *testing.T) {
	b := newBed(t, action.Observe)
	b.write(b.admin, "{")
	if out := b.shell(ViaHook, "", "ls"); out.Allowed() || !strings.Contains(out.Reason, b.admin) {
		t.Errorf("%+v", out)
	}
}

func TestAHeldActionEndsByTimeOrWithItsCaller(t *testing.T) {
	b := newBed(t, action.Recommended)
	task := action.Action{Kind: action.Task, Parts: []action.Part{{Type: action.Execute, Marks: []action.Mark{action.ReleasesValue}}}}
	if out := b.Decide(t.Context(), b.run, Question{Action: task, Wait: time.Millisecond}); out.Allowed() || !strings.Contains(out.Reason, "nobody answered") {
		t.Errorf("%+v", out)
	}
	ctx, hangUp := context.WithCancel(t.Context())
	out := b.Decide(ctx, b.run, Question{Action: task, Wait: time.Hour, Held: func(id string) {
		b.approve(id)
		hangUp()
	}})
	if out.Allowed() || len(b.approvals.Given())+len(b.approvals.Pending()) != 0 {
		t.Errorf("an approval outlived the caller that asked: %+v", out)
	}
}

func TestBudgetsWarnThenDenyAndTheDaySurvivesARestart(t *testing.T) {
	b := newBed(t, action.Recommended)
	b.write(b.dirs.ConfigFile(), `{"budgets": {"tokens_per_run": 100, "tokens_per_day": 1000}}`)
	b.Spend(b.run, 0, action.Usage{Input: 70, Output: 9})()
	b.Spend(b.run, 0, action.Usage{Input: -500})()
	if len(b.written()) != 1 {
		t.Error("a warning came early")
	}
	b.Spend(b.run, 0, action.Usage{Output: 1})()
	if records := b.written(); len(records) != 2 || !strings.Contains(records[0].Note, "80% of this run's") || !b.request(modelRequest).Allowed() {
		t.Errorf("at 80%%: %+v", records)
	}
	b.Spend(b.run, 0, action.Usage{Input: 20})
	if b.request(modelRequest).Rule != "budget" || !b.shell(ViaHook, "", "ls").Allowed() {
		t.Error("a used budget must stop model requests, and only those")
	}
	if b.run = b.newRun(action.Recommended); !b.request(modelRequest).Allowed() {
		t.Error("a new run was charged for the old")
	}
	b.Spend(b.run, 0, action.Usage{Input: 900})()
	b.restart(b.journal)
	if b.run = b.newRun(action.Recommended); !strings.Contains(b.request(modelRequest).Reason, "today's budget") {
		t.Error("the day's count was lost")
	}
}
