package authority

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/api"
	_ "agentctl/tests/support/seeded"
)

func recorded(api.Approval) error { return nil }

func addRun(ctx context.Context, g *Registry, run *Run) *Run {
	if err := g.Add(ctx, run); err != nil {
		panic(err)
	}
	return run
}

func runIn(t *testing.T, workspace string) *Run {
	return addRun(t.Context(), new(Registry), &Run{Spec: api.RunSpec{Workspace: workspace}, Confined: true})
}

// need is a call whose text is line, and whose asked part is command.
func need(run *Run, line, command string) Need {
	a := &action.Action{Kind: action.ToolCall, Text: line, Parts: []action.Part{{Command: line + " (the rest)"}, {Command: command}}}
	return Need{Run: run, Action: a, Shown: a, Decision: action.Decision{Verdict: action.Ask, Asked: []int{1}}}
}

func open(t *testing.T, path string) *Approvals {
	a, err := OpenApprovals(path)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func fresh(t *testing.T) *Approvals { return open(t, filepath.Join(t.TempDir(), "approvals.json")) }

func give(t *testing.T, a *Approvals, n Need, answer api.Answer) string {
	t.Helper()
	_, question, _ := a.Seek(n)
	answer.ID = question.ID
	if _, err := a.Approve(answer, recorded); err != nil {
		t.Fatal(err)
	}
	return question.ID
}

func passes(a *Approvals, n Need) bool {
	id, _, _ := a.Seek(n)
	return id != ""
}

func TestASingleApprovalIsUsedOnceUnderARace(t *testing.T) {
	a, n := fresh(t), need(runIn(t, "/w"), "git push", "git push")
	give(t, a, n, api.Answer{})
	var passed atomic.Int64
	var racers sync.WaitGroup
	for range 32 {
		racers.Go(func() {
			if passes(a, n) {
				passed.Add(1)
			}
		})
	}
	if racers.Wait(); passed.Load() != 1 {
		t.Errorf("%d passed", passed.Load())
	}
}

func TestApprovalsAndQuestionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, run := fresh(t), runIn(t, "/w")
		give(t, a, need(run, "x", "x"), api.Answer{Seconds: 60})
		give(t, a, need(run, "y", "y"), api.Answer{})
		if time.Sleep(59 * time.Second); !passes(a, need(run, "x | tail", "x")) {
			t.Error("it ended early")
		}
		if time.Sleep(2 * time.Second); passes(a, need(run, "x", "x")) {
			t.Error("it outlived its time")
		}
		if time.Sleep(lapse + time.Second); len(a.Pending())+len(a.Given()) != 0 {
			t.Errorf("left: %v %v", a.Pending(), a.Given())
		}
	})
}

func TestAlwaysSurvivesARestartInItsWorkspaceUntilRevoked(t *testing.T) {
	a := fresh(t)
	id := give(t, a, need(runIn(t, "/w"), "x", "x"), api.Answer{Always: true})
	a = open(t, a.file.Path)
	unconfined := runIn(t, "/w")
	unconfined.Confined = false
	if !passes(a, need(runIn(t, "/w"), "x", "x")) || passes(a, need(runIn(t, "/other"), "x", "x")) || passes(a, need(unconfined, "x", "x")) {
		t.Error("it must hold for confined runs in its own workspace, and no others")
	}
	if found, err := a.Revoke(id); !found || err != nil || passes(open(t, a.file.Path), need(runIn(t, "/w"), "x", "x")) {
		t.Errorf("after revoking: %v, %v", found, err)
	}
	_ = os.WriteFile(a.file.Path, []byte(`{"version": 2}`), 0o600)
	if _, err := OpenApprovals(a.file.Path); !api.Is(err, api.Incompatible) {
		t.Errorf("a newer file: %v", err)
	}
}

func TestAnApprovalNeedsItsRecordAndTheDigestThatWasShown(t *testing.T) {
	a, n := fresh(t), need(runIn(t, "/w"), "x", "x")
	_, question, _ := a.Seek(n)
	full := func(api.Approval) error { return errors.New("disk full") }
	_, unrecorded := a.Approve(api.Answer{ID: question.ID}, full)
	_, stale := a.Approve(api.Answer{ID: question.ID, Digest: "other"}, recorded)
	if unrecorded == nil || stale == nil || passes(a, n) {
		t.Errorf("errors: %v, %v", unrecorded, stale)
	}
	if err := a.Deny(question.ID, full); err != nil || !question.Denied() {
		t.Errorf("a denial must work without its record: %v", err)
	}
}

func TestPendingQuestionsAreLimitedPerRun(t *testing.T) {
	a, run := fresh(t), runIn(t, "/w")
	for i := range MaxPending + 1 {
		_, _, err := a.Seek(need(run, fmt.Sprint(i), "x"))
		if refused := err != nil && strings.Contains(err.Error(), "limit of 64"); refused != (i == MaxPending) {
			t.Fatalf("question %d: %v", i, err)
		}
	}
	if _, question, _ := a.Seek(need(runIn(t, "/w"), "x", "x")); question == nil {
		t.Error("another run was refused")
	}
}

func TestApprovalsCoverExactlyWhatAModelSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		type use struct {
			run           *Run
			line, command string
		}
		a, registry := &Approvals{}, new(Registry)
		runs := []*Run{addRun(ctx, registry, &Run{}), addRun(ctx, registry, &Run{})}
		once, wide := map[use]bool{}, map[use]bool{}
		for range 30 {
			i := rapid.IntRange(0, 1).Draw(t, "run")
			u := use{runs[i], rapid.SampledFrom([]string{"a", "b"}).Draw(t, "line"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "command")}
			part := use{run: u.run, command: u.command}
			id, question, _ := a.Seek(need(u.run, u.line, u.command))
			if want := wide[part] || once[u]; (id != "") != want {
				t.Fatalf("passed: %v, want %v", id != "", want)
			}
			if id != "" {
				once[u] = false
				continue
			}
			switch rapid.IntRange(0, 4).Draw(t, "answer") {
			case 0:
				_, err := a.Approve(api.Answer{ID: question.ID}, recorded)
				once[u] = err == nil
			case 1:
				_, err := a.Approve(api.Answer{ID: question.ID, Seconds: 600}, recorded)
				wide[part] = err == nil
			case 2:
				_ = a.Deny(question.ID, recorded)
			case 3:
				u.run.End(ErrFinished)
				if _, err := a.Approve(api.Answer{ID: question.ID}, recorded); err == nil {
					t.Fatal("approved for a run that has ended")
				}
				runs[i] = addRun(ctx, registry, &Run{})
			}
		}
	})
}
