package models

import (
	"math"
	"testing"

	"agentctl/broker/action"
)

func TestAModelHasOnePriceOnEveryCloud(t *testing.T) {
	for plain, spellings := range map[string][]string{
		"claude-sonnet-4-5": {
			"claude-sonnet-4-5-20250929", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929",
			"anthropic/claude-sonnet-4.5", "Claude-Sonnet-4-5[1m]",
			"arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-sonnet-4-5-20250929-v1:0",
		},
		"claude-opus-4-6": {"eu.anthropic.claude-opus-4-6-v1"},
		"gpt-4o-mini":     {"gpt-4o-mini-2024-07-18", "openai/gpt-4o-mini"},
		"gpt-5-4":         {"gpt-5.4", "openai.gpt-5.4"},
		"gemini-2-5-pro":  {"models/gemini-2.5-pro"},
	} {
		for _, name := range spellings {
			if got, ok := Prices(nil).Of(name); !ok || got != builtIn()[plain] {
				t.Errorf("%s: got %v and %v, want the price of %s", name, got, ok, plain)
			}
		}
	}
	for _, name := range []string{"", "mock", "gpt-5-turbo-max", "claude-opus-4-99", "gpt-4o:free", "my-gpt-4o"} {
		if got, ok := Prices(nil).Of(name); ok {
			t.Errorf("%q: got %v, want no price", name, got)
		}
	}
}

func TestTheUsersPricesComeFirst(t *testing.T) {
	own := Prices{"claude-sonnet-4.5": {Input: 1, Output: 2}, "local": {}}
	price, _ := own.Of("us.anthropic.claude-sonnet-4-5-20250929-v1:0")
	if _, free := own.Of("local"); price.Input != 1 || !free {
		t.Errorf("got %v and %v, want the user's price, and a price of nothing to count as one", price, free)
	}
}

func TestEachKindOfTokenHasItsPrice(t *testing.T) {
	used := action.Usage{Input: 15e6, Cached: 2e6, CacheWrites: 12e6, HourWrites: 8e6, Output: 1e6}
	if got, want := (Price{3, 15, 0.3, 3.75}).Dollars(used), 3+0.6+15+48+15; math.Abs(got-want) > 1e-9 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyAModelsPathsAreAModelHosts(t *testing.T) {
	for at, want := range map[[2]string]string{
		{"openrouter.ai", "/api/v1/chat/completions"}: "openrouter", {"api.githubcopilot.com", "/responses"}: Copilot,
		{"api.githubcopilot.com", "/mcp/"}: "", {"api.githubcopilot.com", "/x/../mcp"}: "", {"api.githubcopilot.com", "//MCP"}: "",
		{"api.github.com", "/copilot_internal/user"}: Copilot, {"api.github.com", "/copilot_internal/../gists"}: "",
		{"api.github.com", "/user"}: "", {"bedrock-runtime.us-east-1.amazonaws.com", "/model/m/invoke"}: "",
	} {
		if got := At(at[0], at[1]); got != want {
			t.Errorf("%s: got %q, want %q", at, got, want)
		}
	}
}
