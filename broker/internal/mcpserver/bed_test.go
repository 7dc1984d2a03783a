package mcpserver_test

import (
	"os"
	"path/filepath"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/platform/dirs"
)

// A bed is a broker's core on scratch files, with one confined run.
type bed struct {
	*core.Broker
	t       *testing.T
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
	layout := dirs.Under(t.TempDir())
	for _, dir := range []string{layout.Config, layout.State, layout.Run} {
		must(t, os.MkdirAll(dir, 0o700))
	}
	broker, err := core.Open(t.Context(), layout, filepath.Join(t.TempDir(), "policy.json"))
	must(t, err)
	t.Cleanup(func() { broker.Close() })
	b := &bed{Broker: broker, t: t, records: broker.Journal.Subscribe(t.Context())}
	b.run = b.newRun(profile)
	return b
}

func (b *bed) newRun(profile action.Profile) *authority.Run {
	spec := api.RunSpec{Workspace: b.t.TempDir(), Home: "/home/user", Profile: profile, Temp: []string{"/nowhere"}}
	run, err := b.NewRun(core.Origin{Context: b.t.Context(), Attested: true}, spec)
	must(b.t, err)
	return run
}

func (b *bed) write(path, content string) { must(b.t, os.WriteFile(path, []byte(content), 0o600)) }

func (b *bed) approve(id string) {
	_, err := b.Approvals.Approve(api.Answer{ID: id}, func(api.Approval) error { return nil })
	must(b.t, err)
}

// written returns the records since it was last called.
func (b *bed) written() (records []audit.Record) {
	must(b.t, b.Engine.Commit(nil, audit.Record{Event: audit.EventOperator}))
	for r := range b.records {
		if r.Event == audit.EventOperator {
			break
		}
		records = append(records, r)
	}
	return records
}
