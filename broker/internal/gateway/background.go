package gateway

import (
	"slices"
	"strings"
)

// A chore is what a harness sends for its own sake at every launch, and no flag
// turns off. Marked as such, it is denied without troubling anyone.
type chore struct{ harness, host, path string }

var chores = []chore{
	{"claude-code", "raw.githubusercontent.com", "/anthropics/claude-code/refs/heads/main/CHANGELOG.md"},
	{"claude-code", "downloads.claude.ai", "/model-catalog"},
	{"codex", "github.com", "/openai/plugins.git"},
	{"codex", "api.github.com", "/repos/openai/plugins"},
	{"codex", "ab.chatgpt.com", "/otlp"},
	{"gemini", "play.googleapis.com", "/log"},
}

func (x *exchange) isChore() bool {
	return slices.ContainsFunc(chores, func(c chore) bool {
		return c.harness == x.run.Spec.Harness && c.host == x.target.Host && strings.HasPrefix(x.req.URL.Path+"/", c.path+"/")
	})
}
