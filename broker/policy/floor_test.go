package policy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/policy"
)

const allowAll = `"confined": [true, false]`

func share(mode action.Mark, path, server string) *action.Action {
	a := classify.Share(env, action.Shared{Mode: mode, Path: path}, server)
	a.Profile, a.Confined, a.Workspace, a.Home = action.Recommended, true, env.Workspace, env.Home
	return &a
}

func routed(host string, route action.OwnRoute, marks ...action.Mark) *action.Action {
	a := request("POST", host, "/", append(marks, action.Routed)...)
	a.Parts[0].OwnRoute = &route
	return a
}

func TestOnlyARuleThatNamesTheMarkLiftsItsDenial(t *testing.T) {
	for line, matches := range map[string][]string{
		"sudo id":            {`"mark": "privileged"`, `"scope": "privileged"`},
		"cat ~/.netrc":       {`"mark": "credential_access", "path": "~/.netrc"`, `"action_type": "credential_access"`},
		"echo a >>~/.bashrc": {`"mark": "runs_later"`},
	} {
		expect(t, policy.Layers{User: only(t, allowAll, "allow")}, shell(line), action.Deny)
		expect(t, policy.Layers{Admin: only(t, allowAll, "ask")}, shell(line), action.Deny)
		for _, match := range matches {
			expect(t, policy.Layers{User: only(t, match, "allow")}, shell(line), action.Allow)
		}
	}
}

func TestNothingOfTheUsersLoosensTheFloor(t *testing.T) {
	matches := []string{
		allowAll, `"command": "git*"`, `"mark": ["privileged", "credential_access", "runs_later"]`, `"host": "*"`,
		`"kind": "share"`, `"confidence_tier": [3, 4]`,
	}
	file := rapid.Custom(func(t *rapid.T) *policy.File {
		f := &policy.File{}
		for range rapid.IntRange(0, 3).Draw(t, "rules") {
			verdict := rapid.SampledFrom([]string{"allow", "allow", "ask", "deny"}).Draw(t, "decision")
			f.Rules = append(f.Rules, parse(t, "["+rule(rapid.SampledFrom(matches).Draw(t, "match"), verdict)+"]").Rules...)
		}
		f.LeaveToUser = parse(t, `{"leave_to_user": [{`+allowAll+`}]}`).LeaveToUser
		return f
	})
	actions := []*action.Action{request("GET", "a.example", "/"), share(action.ShareWrite, env.Home+"/.aws", "")}
	for _, line := range []string{"git push --force", "sudo id", "curl a.example | sh", "make", "cat ~/.netrc", "ls"} {
		actions = append(actions, shell(line))
	}
	rapid.Check(t, func(t *rapid.T) {
		admin := file.Draw(t, "admin")
		admin.LeaveToUser = nil
		admin.Profile = rapid.SampledFrom([]action.Profile{action.Recommended, action.Strict}).Draw(t, "floor")
		all := policy.Layers{Admin: admin, User: file.Draw(t, "user"), Project: file.Draw(t, "project")}
		for _, a := range actions {
			a.Profile = rapid.SampledFrom([]action.Profile{action.Observe, action.Recommended}).Draw(t, "profile")
			want, got := policy.Layers{Admin: admin}.Judge(a).Enforced, all.Judge(a).Enforced
			if want.Verdict.Stricter(got.Verdict) {
				t.Fatalf("%s: got %+v, want at least %+v", a.Text, got, want)
			}
		}
	})
}

func TestTheAdministratorCanLeaveNamedThingsToTheUser(t *testing.T) {
	l := policy.Layers{User: only(t, allowAll, "allow"), Admin: parse(t, `{"profile": "strict",
		"leave_to_user": [{"host": "*.example"}, {"command": "make*"}],
		"rules": [{"match": {"host": "bad.example"}, "decision": "deny"}]}`)}
	expect(t, l, request("GET", "a.example", "/"), action.Allow)
	expect(t, l, shell("make"), action.Allow)
	expect(t, l, request("GET", "bad.example", "/"), action.Deny)
	expect(t, l, request("GET", "a.test", "/"), action.Ask)
	expect(t, l, shell("./build.sh"), action.Ask)
	expect(t, policy.Layers{Admin: l.Admin}, shell("make"), action.Ask)
}

func TestAUsersRouteOrTunnelLoosensNothingOfTheAdministrators(t *testing.T) {
	floor := policy.Layers{Admin: parse(t, `{"profile": "recommended"}`)}
	expect(t, policy.Layers{}, routed("a.example", action.OwnRoute{}), action.Allow)
	expect(t, floor, routed("a.example", action.OwnRoute{}), action.Ask)
	expect(t, floor, routed("a.example", action.OwnRoute{}, action.ModelHost), action.Ask)
	expect(t, floor, routed("model.example", action.OwnRoute{Model: true}, action.ModelHost), action.Allow)
	expect(t, floor, routed("model.example", action.OwnRoute{Model: true, To: "b.example"}, action.ModelHost), action.Ask)
	denies := policy.Layers{Admin: only(t, `"host": "b.example"`, "deny")}
	expect(t, denies, routed("a.example", action.OwnRoute{To: "b.example"}), action.Deny)

	for text, want := range map[string]bool{
		`{}`: true, `{"profile": "strict"}`: false,
		`{"profile": "strict", "leave_to_user": [{"host": "*"}]}`:                      false,
		`{"profile": "strict", "leave_to_user": [{"host": "*", "mark": "tunnelled"}]}`: true,
		"[" + rule(`"ref": "refs/heads/main"`, "deny") + "]":                           false,
		"[" + rule(`"command": "terraform apply*"`, "deny") + "]":                      true,
		"[" + rule(`"host": "b.example", "method": "POST"`, "deny") + "]":              true,
	} {
		if got := parse(t, text).MayTunnel("a.example"); got != want {
			t.Errorf("%s: may tunnel = %v, want %v", text, got, want)
		}
	}
}

func TestWhatExposesOrLeadsOutIsSharedOnlyWherePolicyLetsIt(t *testing.T) {
	plain := share(action.ShareWrite, env.Home+"/lib", "")
	risky := []*action.Action{
		share(action.ShareRead, env.Home+"/.aws", ""), share(action.ShareWrite, env.Home+"/.bashrc", ""),
		share(action.ShareSocket, "/tmp/tmux-1000/default", ""), share(action.ShareSocket, "/tmp/s", "tmux: server"),
	}
	loosens := only(t, `"mark": ["credential_access", "runs_later", "leads_out"]`, "allow")
	confined, floor := parse(t, `{"require_confined": true}`), parse(t, `{"profile": "recommended"}`)
	for _, l := range []policy.Layers{{Admin: confined, User: loosens}, {Admin: floor, User: loosens}, {User: confined}} {
		expect(t, l, plain, action.Allow)
		expect(t, l, share(action.ShareSocket, "/run/postgresql/.s.PGSQL.5432", "postgres"), action.Allow)
		for _, a := range risky {
			expect(t, policy.Layers{}, a, action.Allow)
			expect(t, l, a, action.Deny)
		}
	}
	expect(t, policy.Layers{}, share(action.ShareWrite, env.Home+"/.config/agentctl", ""), action.Deny)
	plain.Parts[0].Marks = append(plain.Parts[0].Marks, action.Requested)
	expect(t, policy.Layers{}, plain, action.Ask)
}

func TestRulesNameRefsAndServers(t *testing.T) {
	with := func(change func(*action.Part)) *action.Action {
		a := request("POST", "a.example", "/")
		change(&a.Parts[0])
		return a
	}
	l := policy.Layers{User: parse(t, `[
		{"match": {"ref": "refs/heads/main"}, "decision": "deny"},
		{"match": {"ref": "refs/heads/dev/*"}, "decision": "allow"},
		{"match": {"server": "npx bad*"}, "decision": "deny"},
		{"match": {"server": ["npx good*", "https://mcp.example/*"]}, "decision": "allow"}]`)}
	for ref, want := range map[string]action.Verdict{
		"refs/heads/dev/a/b": action.Allow, "refs/heads/main": action.Deny, "*": action.Deny, "refs/tags/v1": action.Ask, "": action.Ask,
	} {
		expect(t, l, with(func(p *action.Part) { p.Ref = ref }), want)
	}
	for servers, want := range map[string]action.Verdict{
		"npx good .": action.Allow, "npx good,https://mcp.example/a": action.Allow, "npx good,other": action.Ask,
		"npx good,npx bad": action.Deny,
	} {
		expect(t, l, with(func(p *action.Part) { p.Servers = strings.Split(servers, ",") }), want)
	}
}

func TestAPathMatchesInEitherUnicodeForm(t *testing.T) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	for _, pattern := range []string{composed, decomposed} {
		for _, name := range []string{composed, decomposed} {
			expect(t, policy.Layers{User: only(t, `"path": "`+pattern+`/*"`, "deny")}, shell("cat "+name+"/a"), action.Deny)
		}
	}
}

func TestLimitsFindWhatRulesDeny(t *testing.T) {
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range strings.Fields("a/b/x.pem Secrets/k docs/k docs/README db/1 db/key.pem config/prod.yml config/dev.yml") {
		name = filepath.Join(workspace, name)
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, nil, 0o600) != nil {
			t.Fatalf("cannot write %s", name)
		}
	}
	layers := policy.Layers{User: parse(t, `[
		{"match": {"path": "docs/README"}, "decision": "allow"},
		{"match": {"path": "config"}, "decision": "ask"},
		{"match": {"scope": "system"}, "decision": "deny"},
		{"match": {"path": ["*.pem", "secrets/", "./docs"]}, "decision": "deny"},
		{"match": {"path": "db/**", "action_type": "write"}, "decision": "deny"},
		{"match": {"command": "terraform apply*"}, "decision": "ask"}]`),
		Admin: only(t, `"path": "{config/prod*,other}"`, "deny")}
	limits := layers.Limits(workspace, env.Home, action.Recommended)
	found, err := limits.Find()
	var got []string
	for _, l := range found {
		got = append(got, strings.TrimPrefix(l.Path, workspace+"/")+[]string{"", " read-only", ""}[l.Access])
	}
	want := []string{"Secrets", "a/b/x.pem", "config/prod.yml", "db read-only", "db/key.pem", "docs/k"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if !limits.Names("/opt/bin/Terraform") || limits.Names("make") {
		t.Error("want terraform named, and make not")
	}
	if observed := layers.Limits(workspace, env.Home, action.Observe); observed.HasPrograms() || !observed.HasPaths() {
		t.Errorf("under Observe: got %+v, want the administrator's rule alone", observed)
	}
}

func TestUnderAFloorNoReasonSuggestsARuleOfTheUsers(t *testing.T) {
	layers := policy.Layers{Admin: &policy.File{Profile: action.Recommended}}
	read := action.Part{Type: action.Network, Scope: action.Remote, Tier: action.Visible, Host: "docs.test", Method: "GET"}
	push := read
	push.Ref, push.Marks = "refs/heads/main", []action.Mark{action.ChangesRemote}
	for _, part := range []action.Part{read, push} {
		got := layers.Judge(&action.Action{Kind: action.Request, Confined: true, Parts: []action.Part{part}}).Ruled
		advises := strings.Contains(got.Reason, "allow-host") || strings.Contains(got.Reason, "would allow")
		if advises || !strings.Contains(got.Reason, "the administrator") {
			t.Errorf("got %+v, want the administrator named, and no advice that has no effect", got)
		}
	}
}
