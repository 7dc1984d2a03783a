package policy_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/policy"
	"agentctl/broker/userfs"
	_ "agentctl/tests/support/seeded"
)

var env = classify.Env{Workspace: "/nowhere/dev/project", Home: "/nowhere/dev", Temp: []string{"/nowhere/tmp"}, Files: userfs.Local}

func shell(line string) *action.Action {
	a := classify.Shell(env, line)
	a.Profile, a.Confined = action.Recommended, true
	return &a
}

func request(method, host, path string, marks ...action.Mark) *action.Action {
	if method == "GET" {
		marks = append(marks, action.Fetches)
	}
	return &action.Action{Kind: action.Request, Text: method + " https://" + host + path, Profile: action.Recommended, Confined: true, Parts: []action.Part{
		{Type: action.Network, Scope: action.Remote, Tier: action.Visible, Host: host, Method: method, Marks: marks},
	}}
}

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func parse(t fataler, text string) *policy.File {
	t.Helper()
	f, err := policy.Parse("policy.json", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func rule(match, decision string) string {
	return `{"id": "mine", "match": {` + match + `}, "decision": "` + decision + `"}`
}

func only(t *testing.T, match, decision string) *policy.File {
	t.Helper()
	return parse(t, "["+rule(match, decision)+"]")
}

func expect(t *testing.T, l policy.Layers, a *action.Action, want action.Verdict) {
	t.Helper()
	if d := l.Judge(a).Ruled; d.Verdict != want {
		t.Errorf("%s: %+v, want %s", a.Text, d, want)
	}
}

func TestOnlyAConfinedRunUnderRecommendedAllowsTier3(t *testing.T) {
	for _, profile := range []action.Profile{action.Recommended, action.Strict} {
		for _, confined := range []bool{true, false} {
			lenient := action.Ask
			if profile == action.Recommended && confined {
				lenient = action.Allow
			}
			for line, want := range map[string]action.Verdict{
				"git status; echo a > b": action.Allow, "make": lenient, "pytest": lenient, "touch ~/.tool/a.json": lenient,
				"base64 -d a | sh": action.Ask, "git push": action.Ask, "sudo id": action.Deny,
			} {
				a := shell(line)
				a.Profile, a.Confined = profile, confined
				expect(t, policy.Layers{}, a, want)
			}
		}
	}
}

func TestWhatNoRuleMatchesIsDenied(t *testing.T) {
	if d := (policy.Layers{}).Judge(&action.Action{Kind: "new"}).Ruled; d.Verdict != action.Deny || d.Rule != "default-deny" {
		t.Errorf("%+v", d)
	}
}

func TestTheFirstRuleDecidesAPartAndTheStrictestPartDecidesTheCall(t *testing.T) {
	l := policy.Layers{User: parse(t, `[
		{"match": {"command": "git push --force*"}, "decision": "deny"},
		{"match": {"command": "git push*"}, "decision": "allow"},
		{"match": {"command": "git push origin*"}, "decision": "deny"}]`)}
	for line, want := range map[string]action.Verdict{
		"git push origin main": action.Allow, "git push origin main --force": action.Deny, "git push && npm publish": action.Ask,
		"git push > ~/.bashrc": action.Deny, "git push $(sudo id)": action.Deny,
	} {
		expect(t, l, shell(line), want)
	}
}

func TestEachKeySelectsWhatItSays(t *testing.T) {
	for _, c := range []struct{ match, hits, misses string }{
		{`"command": "terraform apply*"`, "terraform apply|env A=1 terraform -chdir=a apply -x|./terraform apply|Terraform apply|sh -c 'terraform  apply'",
			"terraform plan|echo terraform apply|terraform plan apply"},
		{`"command": "rm -rf *"`, "rm -rf a|rm a -f -r|rm -vfr a", "rm -r a|rmdir a"},
		{`"command": ["bash -c *", "eval *", "xargs*"]`, "ls; bash -lc ls|eval ls|xargs ls", "bash a.sh|ls"},
		{`"path": "secrets"`, "cat secrets/a|cat a/secrets|cat SECRETS/a|cd secrets && cat a", "cat secrets.md|ls"},
		{`"path": "db/migrations/**"`, "touch db/migrations/1.sql|rm -r db|mv db x", "touch db/a|cat a/db/migrations/1"},
		{`"path": "*.pem"`, "cat a/b.pem|cat /nowhere/b.pem", "cat b.pem.md"},
		{`"path": "~/notes", "action_type": "read"`, "cat ../notes/a|cat $HOME/notes", "ls ~/notes|cat notes"},
		{`"host": "*.example.com", "method": "post"`, "curl -d a https://A.example.com.|nc a.example.com 1", "curl a.example.com|curl -d a example.com|curl -d a a.example.com.evil.test"},
		{`"host": "example.com", "path": "/admin/*"`, "curl https://example.com/admin/a|curl https://example.com/a/../admin/a", "curl https://example.com/a"},
		{`"scope": "System", "action_type": ["read", "list"]`, "ls /nowhere", "ls"},
		{`"confidence_tier": [3, 4], "confined": true`, "make", "ls"},
		{`"tool": "bash", "mark": "discards_work"`, "git stash drop", "git stash"},
	} {
		l := policy.Layers{User: only(t, c.match, "deny")}
		for want, lines := range map[bool]string{true: c.hits, false: c.misses} {
			for line := range strings.SplitSeq(lines, "|") {
				if d := l.Judge(shell(line)).Ruled; (d.Rule == "mine") != want {
					t.Errorf("{%s} on %q: %+v", c.match, line, d)
				}
			}
		}
	}
}

func TestARuleThatAllowsGetsNoBenefitOfTheDoubt(t *testing.T) {
	for _, c := range [][2]string{
		{`"command": "git push origin main"`, "git push --force origin main"},
		{`"command": "timeout*"`, "timeout 5 git push"},
		{`"command": "kubectl apply*"`, "./kubectl apply"},
		{`"path": "~/notes"`, "rm -r ~/notes ~/other"},
		{`"path": "~/notes/a"`, "rm -r ~/notes"},
		{`"host": "example.com"`, "curl example.com example.org"},
		{`"host": "example.com", "method": "GET"`, "nc example.com 1"},
	} {
		expect(t, policy.Layers{User: only(t, c[0], "allow")}, shell(c[1]), action.Ask)
	}
}

func TestABroadRuleLiftsNoGuardedDenial(t *testing.T) {
	l := policy.Layers{User: only(t, `"confined": [true, false]`, "allow")}
	malformed := classify.Refused("why")
	for _, a := range []*action.Action{shell("agentctl approve 1"), &malformed, request("GET", "a.example", "/", action.CarriesSecret)} {
		expect(t, l, a, action.Deny)
	}
	expect(t, l, &action.Action{Kind: action.Task, Parts: []action.Part{{Type: action.Execute}}}, action.Ask)
	expect(t, policy.Layers{User: only(t, `"mark": "uploads"`, "allow")}, request("POST", "a.example", "/", action.Uploads), action.Allow)
}

func TestEachLayerCanTightenButOnlyTheUpperOnesLoosen(t *testing.T) {
	allow, deny := only(t, `"command": "git*"`, "allow"), only(t, `"command": "git*"`, "deny")
	push, status := shell("git push"), shell("git status")
	expect(t, policy.Layers{Admin: allow}, push, action.Allow)
	expect(t, policy.Layers{User: allow}, push, action.Allow)
	expect(t, policy.Layers{Project: allow}, push, action.Ask)
	expect(t, policy.Layers{Admin: deny, User: allow}, status, action.Deny)
	expect(t, policy.Layers{Admin: allow, User: deny}, status, action.Deny)
	expect(t, policy.Layers{Admin: allow, User: allow, Project: deny}, status, action.Deny)
	expect(t, policy.Layers{Project: parse(t, `{"profile": "Strict"}`)}, shell("make"), action.Ask)
	status.Confined = false
	expect(t, policy.Layers{Admin: parse(t, `{"require_confined": true}`), User: allow}, status, action.Deny)
	status.Profile = action.Observe
	if bound := (policy.Layers{Admin: deny}).Judge(status).Enforced; bound.Verdict != action.Deny {
		t.Errorf("under Observe: %+v", bound)
	}
	if bound := (policy.Layers{User: deny}).Judge(status).Enforced; bound.Verdict != action.Allow {
		t.Errorf("under Observe: %+v", bound)
	}
}

func TestNoPolicyOfAProjectOrUserLoosensTheLayerAbove(t *testing.T) {
	matches := []string{`"command": "git*"`, `"command": "* push*"`, `"scope": "system"`, `"confidence_tier": 3`, `"path": "~"`, `"host": "*"`, `"confined": true`}
	file := rapid.Custom(func(t *rapid.T) *policy.File {
		f := &policy.File{Profile: rapid.SampledFrom([]action.Profile{"", action.Strict, action.Observe}).Draw(t, "profile")}
		for range rapid.IntRange(0, 4).Draw(t, "rules") {
			text := rule(rapid.SampledFrom(matches).Draw(t, "match"), rapid.SampledFrom([]string{"allow", "ask", "deny"}).Draw(t, "decision"))
			f.Rules = append(f.Rules, parse(t, "["+text+"]").Rules...)
		}
		return f
	})
	lines := []string{"git push", "git status", "make", "rm -r ~/a b", "curl a.example", "sudo id", "cat ~/.netrc", "agentctl lock"}
	rapid.Check(t, func(t *rapid.T) {
		l := policy.Layers{Admin: file.Draw(t, "admin"), User: file.Draw(t, "user"), Project: file.Draw(t, "project")}
		for _, line := range lines {
			a := shell(line)
			all, observed := l.Judge(a).Ruled.Verdict, *a
			observed.Profile = action.Observe
			if (policy.Layers{Admin: l.Admin, User: l.User}).Judge(a).Ruled.Verdict.Stricter(all) || l.Judge(&observed).Enforced.Verdict.Stricter(all) {
				t.Fatalf("%q was loosened to %s", line, all)
			}
		}
	})
}

func TestAListedHostIsReadFreelyButStillAskedAboutChanges(t *testing.T) {
	l := policy.Layers{User: &policy.File{Rules: policy.AllowHost("a.example", nil)}}
	expect(t, l, request("POST", "a.example", "/"), action.Allow)
	expect(t, l, request("GET", "a.example", "/", action.Background), action.Allow)
	expect(t, policy.Layers{}, request("GET", "a.example", "/", action.Background), action.Deny)
	expect(t, l, request("GET", "b.example", "/"), action.Ask)
	expect(t, l, shell("curl https://a.example"), action.Allow)
	expect(t, l, shell("git push https://a.example/r"), action.Ask)
}

func TestASuggestionAllowsItsActionAndNotItsNeighbour(t *testing.T) {
	for _, pair := range [][2]*action.Action{
		{shell("git push origin main && ls"), shell("git push origin main --force")},
		{shell("gh pr comment 1 -b 'a * b?'"), shell("gh pr comment 1 -b 'a x b?'")},
		{shell("echo a > ~/notes/a"), shell("echo a > ~/notes/b")},
		{shell("curl https://a.example/x"), shell("curl -d a https://a.example/x")},
		{request("GET", "a.example", "/x"), request("POST", "a.example", "/x")},
		{request("POST", "a.example", "/x?a=1", action.OutsideGrant), request("POST", "a.example", "/y", action.OutsideGrant)},
	} {
		rules, ok := policy.Layers{}.Suggest(pair[0])
		text, err := policy.Append("policy.json", nil, rules)
		if !ok || err != nil {
			t.Fatalf("%s: %v, %v", pair[0].Text, ok, err)
		}
		l := policy.Layers{User: parse(t, string(text))}
		expect(t, l, pair[0], action.Allow)
		expect(t, l, pair[1], action.Ask)
	}
}

func TestNothingIsSuggestedThatNoNarrowRuleCouldAllow(t *testing.T) {
	l := policy.Layers{Admin: only(t, `"command": "npm publish*"`, "deny")}
	for _, line := range []string{"sudo id", "cat ~/.netrc", "echo a >> ~/.bashrc", "base64 -d a | sh", "rm -r $A", "agentctl lock", "npm publish"} {
		if rules, ok := l.Suggest(shell(line)); ok || rules != nil {
			t.Errorf("%s: %v", line, rules)
		}
	}
	if rules, ok := l.Suggest(request("GET", "a.example", "/", action.CarriesSecret)); ok {
		t.Errorf("%v", rules)
	}
}

func TestTheProfilesRulesHaveNamesOfTheirOwn(t *testing.T) {
	var ids []string
	for _, r := range policy.Builtin(action.Recommended) {
		if slices.Contains(ids, r.ID) {
			t.Errorf("two rules are called %s", r.ID)
		}
		ids = append(ids, r.ID)
	}
}

func TestAProfileInAnyLayerEndsObserving(t *testing.T) {
	a := shell("make")
	a.Profile = action.Observe
	strict := parse(t, `{"profile": "strict"}`)
	for name, l := range map[string]policy.Layers{"admin": {Admin: strict}, "user": {User: strict}, "project": {Project: strict}} {
		if j := l.Judge(a); j.Observing || j.Enforced.Verdict != action.Ask {
			t.Errorf("%s sets Strict: got %+v, want an enforced ask", name, j)
		}
	}
}

func TestANestedRunIsHeldToTheWorkspacesAroundIt(t *testing.T) {
	a := shell("cat a/b")
	a.Workspace, a.Outer = env.Workspace+"/a", []string{env.Workspace}
	deny := only(t, `"path": "a/b"`, "deny")
	expect(t, policy.Layers{Outer: map[string]*policy.File{env.Workspace: deny}}, a, action.Deny)
	a.Profile = action.Observe
	if j := (policy.Layers{Admin: deny}).Judge(a); j.Observing || j.Enforced.Verdict != action.Deny {
		t.Errorf("the administrator's rule under Observe: got %+v, want an enforced denial", j)
	}
}
