package sandbox

import (
	"flag"
	"os"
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
			Ports:    []int{3000},
		},
		"home":    {Writable: []string{home}, Hidden: []string{home + "/.config/gh/hosts.yml"}, ReadOnly: []string{home + "/.zshrc"}},
		"quoting": {Writable: []string{home + `/a "b") (allow default) \`}},
	} {
		got, file := Seatbelt(&policy, 49152, scratch+"/1/given/sock"), "testdata/"+name+".sb"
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
