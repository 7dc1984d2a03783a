// Package chain writes signed audit chains of any length without a broker, for
// tests and benchmarks. A broker can take one over.
package chain

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/platform/dirs"
)

// Write makes a closed chain of n records in dirs, perFile to a file, under a
// new key or the one that is there. Record gives the content of each.
func Write(layout dirs.Layout, n, perFile int, record func(i int) audit.Record) (ed25519.PrivateKey, error) {
	dir, seedFile := audit.Dir{Layout: layout}, filepath.Join(layout.State, "audit.key")
	_, key, err := ed25519.GenerateKey(nil)
	if err = errors.Join(err, os.RemoveAll(dir.AuditDir()), os.MkdirAll(dir.AuditDir(), 0o700)); err != nil {
		return nil, err
	}
	if seed, err := os.ReadFile(seedFile); err == nil {
		key = ed25519.NewKeyFromSeed(seed)
	}
	head := audit.Head{Time: time.Now().UTC(), Closed: true}
	var file []byte
	for i := range n {
		r := record(i)
		r.Seq, r.Prev = head.Seq+1, head.Hash
		line, err := r.Seal(key)
		if err != nil {
			return nil, err
		}
		head.Seq, head.Hash, file = r.Seq, audit.Sum(line), append(append(file, line...), '\n')
		if (i+1)%perFile == 0 || i+1 == n {
			if err := os.WriteFile(filepath.Join(dir.AuditDir(), audit.FileName(i/perFile+1)), file, 0o600); err != nil {
				return nil, err
			}
			file = file[:0]
		}
	}
	if err := head.Seal(key); err != nil {
		return nil, err
	}
	return key, errors.Join(
		os.WriteFile(seedFile, key.Seed(), 0o600),
		os.WriteFile(dir.HeadFile(), head.Line, 0o600),
		os.WriteFile(dir.KeyFile(), audit.EncodeKey(key.Public().(ed25519.PublicKey)), 0o600),
	)
}

// PerFile is about how many of Workday's records fill one of a broker's files.
const PerFile = 25_000

// Hostile is text that must stay text in a terminal, a page and a spreadsheet.
const Hostile = "=HYPERLINK(\"x\");@SUM(1) \x1b]0;title\a \u009b2J \u202egnp.exe </script><img src=x onerror=\"document.title='run'\"><!--\r\nnext"

// Workday is the ith record of a made-up agent at work, in the mix and at about
// the size of real ones.
func Workday(i int) audit.Record {
	mix := uint32(rand.NewPCG(uint64(i), 1).Uint64())
	pick := func(from ...string) string { return from[min(mix/101%uint32(len(from)), mix/1009%uint32(len(from)))] }
	// Eight hours a day, in bursts.
	work := time.Duration(i)*time.Second + time.Duration(i/700*(i/700)%23)*150*time.Second
	r := audit.Record{
		Time:  time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC).Add(work + work/(8*time.Hour)*16*time.Hour),
		Event: audit.EventDecision, Claim: audit.Evaluated, Run: fmt.Sprintf("%08x", uint32(i/2500+1)*2246822519), Via: "gateway",
	}
	decide := func(verdict action.Verdict, rule, reason string, kind action.Kind, tool, text string, part action.Part) {
		r.Decision, r.Rule, r.Reason, r.Host = verdict, rule, reason, part.Host
		if part.Tier = action.Known; verdict == action.Deny {
			r.Claim = audit.Denied
		}
		r.Action = &action.Action{Kind: kind, Tool: tool, Text: text, Parts: []action.Part{part},
			Profile: action.Recommended, Confined: true, Workspace: "/home/dev/src/shop"}
	}
	shell := func(verdict action.Verdict, rule, reason, line string) {
		decide(verdict, rule, reason, action.ToolCall, "Bash", line, action.Part{Type: action.Execute, Scope: action.Repository, Command: line})
	}
	request := func(verdict action.Verdict, rule, reason, method, host, path string) {
		decide(verdict, rule, reason, action.Request, "", method+" https://"+host+path,
			action.Part{Type: action.Network, Scope: action.Remote, Host: host, Method: method})
	}
	switch share := mix % 100; {
	case share < 30:
		request(action.Allow, "model-host", "a request to the model", "POST", pick("api.anthropic.com", "api.anthropic.com", "api.openai.com"), "/v1/messages")
		if share < 3 {
			r.Findings = []action.Finding{{Kind: pick("DatabaseURL", "StripeKey", "AWSAccessKey", "GitHubToken", "PrivateKey"), Count: 1}}
		}
	case share < 50:
		r.Event, r.Claim, r.Usage = audit.EventUsage, audit.Observed, &action.Usage{Input: int64(mix % 4000), Output: int64(mix % 700)}
	case share < 68:
		shell(action.Allow, "workspace-read", "reads inside the workspace", fmt.Sprintf("grep -rn 'order_%d' internal/checkout | head -40", i))
	case share < 82:
		shell(action.Allow, "confined-execute", "runs inside the sandbox", fmt.Sprintf("go test ./internal/checkout/... -run TestRefund%d", i))
	case share < 90:
		request(action.Allow, "fetch", "only reads", "GET", pick("packages.example.com", "git.example.com", "docs.example.com"), fmt.Sprintf("/pkg/%d", i))
	case share < 92:
		request(action.Allow, "tunnel", "relayed uninspected", "CONNECT", pick("pinned.example.com", "ssh.example.com"), "")
		r.Unmeasured = true
	case share < 95:
		shell(action.Ask, "git-push", "changes a remote", "git push origin refunds")
	case share < 97:
		r.Event, r.Decision, r.Note = audit.EventApproval, action.Allow, "approved once: "+pick("git push origin refunds", "npm publish --dry-run")
	case share < 99:
		request(action.Deny, "unknown-host", "no rule allows this host", "POST", pick("paste.example.net", "telemetry.example.org"), "/upload")
	default:
		shell(action.Deny, "credential-file", "reads a credential", "cat ~/.aws/credentials")
	}
	return r
}
