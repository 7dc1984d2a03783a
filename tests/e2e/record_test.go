package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

func TestATurnThatWritesAFileLeavesItsDigestAndLittleElse(t *testing.T) {
	h, provider, client := gatewayScene(t)
	const activityRecord = 450 // what a confined run adds, to name the file that changed
	content, secret := strings.Repeat("a line of the file\n", 22<<10/19), scantest.Secret("GitHubToken")
	provider.Play(mock.Always(mock.Turn{Calls: []mock.Call{
		{Tool: "Write", Input: `{"file_path":` + jsonString(h.Workspace+"/src/main.go") + `,"content":` + jsonString(content) + `}`},
	}}))
	const turns = 5
	before, results := 0, ""
	for turn := range turns + 1 {
		reply, err := gatewayPost(client, messagesURL, `{"messages":[{"role":"user","content":[`+results+`{"type":"text","text":"`+secret+`"}]}]}`)
		rig.Must(t, err)
		id := regexp.MustCompile(`"id":\s*("(?:toolu|call)[^"]*")`).FindStringSubmatch(reply)[1]
		results += `{"type":"tool_result","tool_use_id":` + id + `,"content":"written"},`
		rig.Eventually(t, "the cost is recorded", func() bool { return strings.Count(string(h.Chain()), `"event":"usage"`) > turn })
		if turn == 0 {
			before = len(h.Chain())
		}
	}
	chain := string(h.Chain())
	size := (len(chain)-before)/turns + activityRecord
	if t.Logf("%d bytes a turn", size); size > 3<<10 {
		t.Errorf("a turn takes %d bytes, want at most 3 KiB:\n%s", size, chain[len(chain)-size:])
	}
	if digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))); strings.Contains(chain, "a line of") || !strings.Contains(chain, digest) {
		t.Errorf("want %s in the chain, and not the content", digest)
	}
	if page := h.OK("audit", "report", "-"); !strings.Contains(page, "<b>1</b>secrets redacted") {
		t.Errorf("the report has %s, want the secret counted once", regexp.MustCompile(`.*secrets redacted`).FindString(page))
	}
}

func TestAStoryTellsWhatAScriptDid(t *testing.T) {
	t.Parallel()
	h := rig.NewOrdinary(t)
	h.NeedSandbox()
	library := h.Write(h.User+"/library/notes", "")
	h.Write("build.sh", "#!/bin/sh\ncp "+library+" built\ntouch "+library+"\n")
	const harness = `echo '{"tool_name": "Bash", "tool_input": {"command": "./build.sh"}}' | agent-hook claude-code; ./build.sh`
	h.Run("run", "--read", library, "--", "sh", "-c", harness)
	id := regexp.MustCompile(`"run":"(\w+)".*"kind":"share"`).FindSubmatch(h.Chain())[1]
	story := h.OK("audit", "log", "--run", string(id))
	t.Log(story)
	before, after, _ := strings.Cut(strings.Join(strings.Fields(story), " "), "allow Bash: ./build.sh")
	for _, want := range []string{"cp " + library + " built", "created built", "refused write " + library} {
		if !strings.Contains(after, want) || !strings.Contains(before, "Shares read "+library) {
			t.Errorf("want the share, and %q after the call", want)
		}
	}
}

func TestAPeriodIsExportedAndThenPruned(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	h.OK("run", "--no-sandbox", "--", "true")
	between := time.Now().Format(time.RFC3339Nano)
	h.OK("run", "--no-sandbox", "--", "true")
	h.OK("audit", "export", "later.jsonl", "--since", between)
	if got := h.OK("audit", "verify", "later.jsonl"); !strings.Contains(got, "part of a chain") || strings.Contains(got, "records 1 to") {
		t.Errorf("got %q, want the later run's records verified", got)
	}
	if got := h.OK("audit", "prune", "--before", between); !strings.Contains(got, "Nothing was dropped") && time.Now().UTC().Hour() > 0 {
		t.Errorf("got %q, want a file with later records kept", got)
	}
	h.OK("audit", "prune", "--before", "0s")
	h.OK("run", "--no-sandbox", "--", "true")
	h.OK("audit", "export", "rest.jsonl")
	for _, got := range []string{h.OK("audit", "verify"), h.OK("audit", "verify", "rest.jsonl")} {
		if !strings.Contains(got, "were pruned") {
			t.Errorf("got %q, want to be told of the prune", got)
		}
	}
	if _, err := os.Stat(h.Dirs.AuditDir() + "/00000001.jsonl"); err == nil {
		t.Error("the first file is still there")
	}
}

func TestPruneKeepsWhatACollectorHasYetToTake(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	h.Config(`{"otlp": {"endpoint": "` + down.URL + `"}}`)
	h.OK("run", "--no-sandbox", "--", "true")
	if got := h.OK("audit", "prune", "--before", "0s"); !strings.Contains(got, "Nothing was dropped") {
		t.Errorf("got %q, want the undelivered records kept", got)
	}
}

func TestCheckKnowsTheModelHosts(t *testing.T) {
	t.Parallel()
	got := rig.New(t).OK("check", "--confined", "--", "curl https://api.openai.com/v1/models")
	if !strings.HasPrefix(got, "allow (model-host)") {
		t.Errorf("got %q, want it allowed as in a run", got)
	}
}
