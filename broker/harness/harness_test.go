package harness

import (
	"slices"
	"strings"
	"testing"
)

func TestHarnessesAreKnownByTheirCommands(t *testing.T) {
	for line, want := range map[string]*Harness{
		"claude -p hi": &claude, "/opt/bin/codex": &codex, "npx -y @google/gemini-cli@latest -p x": &gemini,
		"npx": nil, "npx -y": nil, "npx @openai/codex-sdk": nil, "echo claude": nil, "claudette": nil, "": nil,
	} {
		if got := Detect(strings.Fields(line)); got != want {
			t.Errorf("Detect(%q) = %v, want %v", line, got, want)
		}
	}
}

func TestEachHarnessHasWhatItsUsersRelyOn(t *testing.T) {
	for _, h := range All() {
		if slices.Contains([]string{h.Name, h.Title, h.Command, h.Files.Dir, h.RootsVariable}, "") {
			t.Errorf("%q: want a name, title, command, directory and variable for certificates; got %+v", h.Name, h)
		}
		if Named(h.Name) != h || Detect([]string{h.Command}) != h {
			t.Errorf("%q shares its name or its command with another harness", h.Name)
		}
		for _, secret := range h.Login.Secrets {
			if !slices.ContainsFunc(h.Files.Documents, func(d Document) bool { return d.Name == secret.File }) {
				t.Errorf("%q: want the login's file %q among its documents, got %v", h.Name, secret.File, h.Files.Documents)
			}
		}
	}
}
