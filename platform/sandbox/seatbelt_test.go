package sandbox

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden profiles")

func TestSeatbeltProfilesAreTheReviewedOnes(t *testing.T) {
	const home, scratch = "/Users/a", "/private/var/T/agentctl-501"
	for name, policy := range map[string]Policy{
		"project": {
			Writable: []string{home + "/project", home + "/.claude"},
			Private:  []string{scratch + "/1/tmp"},
			Hidden:   []string{home + "/.ssh", home + "/Library/Application Support/agentctl", scratch},
			Readable: []string{home + "/.ssh/known_hosts", scratch + "/1/given"},
			ReadOnly: []string{home + "/.zshrc", home + "/.claude/settings.json", home + "/project/.envrc", home + "/project/.git/hooks"},
			Sockets:  []string{"/private/tmp/agent.sock"},
			Ports:    []int{3000, 5432},
			Seatbelt: Particulars{
				Listens: []int{3000}, Listed: []string{home}, Preferences: []string{"org.example"},
				Terminals: []string{"/dev/ttys003"},
			},
		},
		"home":    {Writable: []string{home}, Hidden: []string{home + "/.config/gh/hosts.yml"}, ReadOnly: []string{home + "/.zshrc"}},
		"quoting": {Writable: []string{home + `/a "b") (allow default) \`}},
	} {
		got, file := strings.TrimPrefix(Seatbelt(&policy, 49152, scratch+"/1/given/sock"), seatbeltBase), "testdata/"+name+".sb"
		if *update {
			if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(file); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); if this is right, run with -update:\n%s", file, err, got)
		}
	}
}

func TestTheBaseProfileIsWholeAndOpensNoKnownWayOut(t *testing.T) {
	rules := regexp.MustCompile(`(?m)^ *;.*\n`).ReplaceAllString(seatbeltBase, "")
	for _, rule := range strings.Split(rules, "\n(") {
		if open := strings.Count("("+strings.TrimPrefix(rule, "("), "(") - strings.Count(rule, ")"); open != 0 {
			t.Errorf("wanted a whole rule; got %q", rule)
		}
	}
	for word, why := range map[string]string{
		"TIOCSTI": "macOS 13 and 14 lack the name", "trustd": "it fetches what a certificate names",
		"SecurityServer": "it serves the Keychain", "launchservicesd": "it opens applications",
		"pasteboard": "it holds what the user copied", "network-": "only a policy names ports",
		"dnssd": "names can carry data", "(allow user-preference-read)": "preferences hold other programs' secrets",
	} {
		if strings.Contains(rules, word) {
			t.Errorf("wanted no %s in the profile, since %s", word, why)
		}
	}
}
