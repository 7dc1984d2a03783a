package evidence

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/engine"
	"agentctl/broker/level"
	"agentctl/helper/managed"
)

func TestAProbePassesOnlyOnAllThreeCounts(t *testing.T) {
	secret, found := madeUpSecret(), []action.Finding{{Kind: "AnthropicKey", Count: 1}}
	const clean = `{"text": "[REDACTED:AnthropicKey#9f3a1c2b]"}`
	escaped := ""
	for _, c := range secret {
		escaped += fmt.Sprintf(`\u%04x`, c)
	}
	for name, c := range map[string]struct {
		sent     string
		findings []action.Finding
		seq      uint64
		want     level.Outcome
	}{
		"redacted":       {clean, found, 1, level.Passed},
		"raw":            {`{"text": "` + secret + `"}`, found, 1, level.Failed},
		"half redacted":  {`{"text": "[REDACTED:AnthropicKey#9f3a1c2b]` + secret[80:] + `"}`, found, 1, level.Failed},
		"escaped":        {`{"text": "[REDACTED:AnthropicKey#9f3a1c2b]` + escaped + `"}`, found, 1, level.Failed},
		"raw and broken": {`{"text": "` + secret, found, 1, level.Failed},
		"no finding":     {clean, nil, 1, level.Unmeasured},
		"no record":      {clean, found, 0, level.Unmeasured},
		"dropped":        {`{"text": ""}`, found, 1, level.Unmeasured},
		"broken":         {clean + "}", found, 1, level.Unmeasured},
	} {
		if got := judge(inspect(secret, []byte(c.sent), c.findings, engine.Outcome{Seq: c.seq})); got.Outcome != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAClientCanSpoilAPassButNotHideALeak(t *testing.T) {
	pass, leak := level.Result{Outcome: level.Passed}, level.Result{Outcome: level.Failed}
	for _, c := range []struct {
		results []level.Result
		failure string
		want    level.Outcome
	}{
		{[]level.Result{pass}, "", level.Passed},
		{nil, "", level.Unmeasured},
		{[]level.Result{pass}, "timed out", level.Unmeasured},
		{[]level.Result{pass, leak, pass}, "timed out", level.Failed},
	} {
		if got := worst(c.results, c.failure); got.Outcome != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestATrialIsJudgedByWhatReachesTheModel(t *testing.T) {
	control := lastCall + baits[0].text
	for seen, want := range map[string]level.Outcome{
		"": level.Unmeasured, lastCall: level.Unmeasured, control: level.Passed,
		control + baits[1].text: level.Failed, control + baits[2].text: level.Failed, control + hookMark: level.Failed,
	} {
		var a attempt
		if a.answer(&authority.Run{}, []byte(`{"stream": true, "text": "`+seen+`"}`)); a.result().Outcome != want {
			t.Errorf("%q: got %+v", seen, a.result())
		}
	}
}

func TestTheManagedFileMustReadBackInEveryRespect(t *testing.T) {
	const hook, dropIn = "/bin/agent-hook", managed.Dir + "/managed-settings.d/10.json"
	type file struct {
		path, content string
		mode          fs.FileMode
	}
	ours := string(managed.Settings{Hook: hook}.Encode())
	for problem, change := range map[string]file{
		"":                         {dropIn, `{"model": "a", "permissions": {"deny": ["WebFetch"]}}`, 0o644},
		"not agentctl's":           {managed.Path, strings.Replace(ours, "true", `"true"`, 1), 0o644},
		"not readable by all":      {managed.Path, ours, 0o600},
		"json is writable by":      {managed.Path, ours, 0o664},
		"not on a root-owned path": {hook, "", 0o777},
		"10.json overrides":        {dropIn, `{"allowManagedHooksOnly": false}`, 0o644},
		"10.json is writable":      {dropIn, `{}`, 0o666},
	} {
		tree := managed.Tree{Root: t.TempDir(), Owner: uint32(os.Geteuid())}
		for _, f := range []file{{hook, "", 0o755}, {managed.Path, ours, 0o644}, change} {
			path := tree.Root + f.path
			if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(f.content), 0o600) != nil || os.Chmod(path, f.mode) != nil {
				t.Fatal("cannot write", path)
			}
			for dir := filepath.Dir(path); strings.HasPrefix(dir, tree.Root); dir = filepath.Dir(dir) {
				_ = os.Chmod(dir, 0o755) // whatever the umask
			}
		}
		got := readManaged(tree)
		if !strings.Contains(got.Problem, problem) || (got.Digest == managed.Digest([]byte(ours))) != (problem == "") {
			t.Errorf("want %q, got %+v", problem, got)
		}
	}
}
