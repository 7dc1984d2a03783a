package policy_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentctl/broker/action"
	"agentctl/broker/policy"
)

const clean = `{"rules": [{"id": "mine", "match": {"host": ["*.example.com"], "method": ["GET"]}, "decision": "deny"}]}`

func TestAPolicyMeansTheSameHoweverItIsSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		"\ufeff" + clean, wide, "// a\r\n" + strings.ReplaceAll(clean, "]", ",]\r\n") + "// b",
		"[" + rule(`"host": " *.Example.COM. ", "method": "get"`, "DENY") + "]",
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, parse(t, clean)) {
			t.Errorf("%q: %+v", text, got)
		}
	}
}

func TestABadPolicyIsRefusedWithItsFileLineAndCause(t *testing.T) {
	inRule := func(match, decision string) string { return "[\n" + rule(match, decision) + "]" }
	for text, cause := range map[string]string{
		"{\n\"rule\": []}":                         `unknown key "rule"`,
		"{\"rules\": [],\n\"rules\": []}":          "twice",
		"{\n\"rules\": [":                          "EOF",
		"{\n\"version\": 2, \"new\": 1}":           "newer",
		"{\n\"profile\": \"lax\"}":                 "recommended, strict",
		"\nnull":                                   "an object",
		"[\nnull]":                                 "decision",
		inRule(`"comand": "a"`, "deny"):            `unknown key "comand"`,
		inRule(`"command": "a"`, "block"):          "allow, ask, deny",
		inRule(``, "allow"):                        "something to match",
		inRule(`"command": []`, "allow"):           "empty list",
		inRule(`"command": null`, "allow"):         "empty list",
		inRule(`"confined": [null]`, "deny"):       "confined",
		inRule(`"command": "curl * | sh"`, "deny"): "matched alone",
		inRule(`"command": "a \"b\""`, "deny"):     "single ones",
		inRule(`"command": "a*\u0000"`, "deny"):    "control character",
		inRule(`"host": "https://a.com"`, "deny"):  "no scheme",
		inRule(`"host": "a.com, b.com"`, "deny"):   "not a host",
		inRule(`"method": "GET, POST"`, "deny"):    "not an HTTP method",
		inRule(`"path": "a/[b"`, "deny"):           "not closed",
		inRule(`"confidence_tier": 5`, "deny"):     "1 to 4",
		inRule(`"confidence_tier": "3"`, "deny"):   "whole number",
		inRule(`"action_type": "exec"`, "deny"):    "execute",
		inRule(`"confined": "yes"`, "deny"):        "true or false",
		"[" + rule(`"tool": "a"`, "ask") + ",\n" + rule(`"tool": "b"`, "ask") + "]": "already called",
	} {
		_, err := policy.Parse("policy.json", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "policy.json: line ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v, want %q", text, err, cause)
		}
	}
}

var layouts = []string{
	"", "// only a comment", "{}", "[]", `{"rules": null}`, `{"profile": "strict", /* a */}`, clean,
	"{\r\n\t\"rules\": [ // mine\r\n\t\t" + rule(`"tool": "a"`, "ask") + " // why\r\n\t]\r\n} // end",
	"\ufeff[\n  " + rule(`"tool": "a"`, "ask") + ", /* b */\n]",
}

func checkAppend(t *testing.T, text string) {
	old, err := policy.Parse("policy.json", []byte(text))
	if err != nil {
		return
	}
	added := policy.AllowHost("added.example", nil)
	once, err := policy.Append("policy.json", []byte(text), added)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	now := parse(t, string(once))
	if want := slices.Concat(old.Rules, added); !reflect.DeepEqual(now.Rules, want) || now.Profile != old.Profile {
		t.Errorf("%q became %q", text, once)
	}
	if twice, _ := policy.Append("policy.json", once, added); string(twice) != string(once) {
		t.Errorf("%q grew again: %q", once, twice)
	}
	for _, kept := range []string{"// mine", "// why", "// end", "/* a */", "/* b */", "// only a comment"} {
		if strings.Contains(text, kept) && !strings.Contains(string(once), kept) {
			t.Errorf("%q lost %q", once, kept)
		}
	}
}

func TestAppendingKeepsWhatWasWritten(t *testing.T) {
	for _, text := range layouts {
		parse(t, text)
		checkAppend(t, text)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range layouts {
		f.Add(text)
	}
	f.Add("[" + rule(`"command": "rm -r? *", "path": ["../a/**", "{b,c}"]`, "deny") + "]")
	actions := []*action.Action{shell("sh -c 'rm -rf a/b'"), request("GET", "a.example.com", "/a")}
	f.Fuzz(func(t *testing.T, text string) {
		checkAppend(t, text)
		if file, err := policy.Parse("policy.json", []byte(text)); err == nil {
			for _, a := range actions {
				if (policy.Layers{}).Judge(a).Ruled.Verdict.Stricter((policy.Layers{Project: file}).Judge(a).Ruled.Verdict) {
					t.Errorf("a project's policy loosened %s", a.Text)
				}
			}
		}
	})
}
