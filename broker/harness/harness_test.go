package harness

import (
	"slices"
	"strings"
	"testing"
)

func TestHarnessesAreKnownByTheirCommands(t *testing.T) {
	for line, want := range map[string]*Harness{
		"claude -p hi": &claude, "/opt/bin/codex": &codex, "npx -y @google/gemini-cli@latest -p x": &gemini,
		"/home/a/.local/share/claude/versions/2.1.358 -p hi": &claude, "env -u X A=/b/codex claude": &claude,
		"/usr/bin/env nice -n 5 node --no-warnings /lib/node_modules/@anthropic-ai/claude-code/cli.js": &claude,
		"npx -p @openai/codex codex": &codex, "npm exec -- opencode-ai@1": &opencode, "pnpm dlx @github/copilot": &copilot,
		"node ./node_modules/@qwen-code/qwen-code/cli-entry.js": &qwen, "bun x @earendil-works/pi-coding-agent": &pi,
		"env": nil, "env -u claude make": nil, "node build.js claude": nil, "npm install @openai/codex": nil, "npm": nil,
		"/x/@anthropic-ai/claude-code/vendor/rg": nil, "env A=claude": nil,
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
