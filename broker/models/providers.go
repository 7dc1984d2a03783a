// Package models says who serves models, where, and at what price. It imports
// little, so that the launcher and the broker can read the same tables.
package models

import (
	"slices"
	"strings"
)

// A Provider is all that is particular to one vendor of model APIs.
type Provider struct {
	Name string
	// Hosts are always model hosts, and the first is its public API. Except is a path on them that is no model's.
	Hosts  []string
	Except string
	// Keyed is its URL, if that is a model host only for a run that was launched with its key.
	Keyed string
	// Account is a host and path, elsewhere, at which its clients look up their account with the same key.
	Account string
	// Errors is the path of the API whose errors its clients expect, on a path that has none of its own.
	Errors string
	// Keys are the variables that hold its key.
	Keys []string
	// KeyStart goes before a stand-in, if its clients ignore a key that starts otherwise.
	KeyStart string
	// BaseURLs are the variables that name another host for it, which is then a model host for that run.
	BaseURLs []string
	// Resources are those that name a customer's host, each with the URL in which its value takes the place of *.
	Resources [][2]string
}

// The providers that have code of their own.
const (
	Gemini  = "gemini"
	Bedrock = "bedrock"
	Vertex  = "vertex"
	Copilot = "copilot"
)

var providers = []Provider{
	{
		Name: "anthropic", Hosts: []string{"api.anthropic.com"}, Errors: "/v1/messages",
		Keys:     []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
		BaseURLs: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"},
	},
	{
		Name: "openai", Hosts: []string{"api.openai.com", "chatgpt.com"}, Errors: "/chat/completions",
		Keys:     []string{"OPENAI_API_KEY"},
		BaseURLs: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
	},
	{
		Name: Gemini, Hosts: []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"},
		Errors:   ":generateContent",
		Keys:     []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		BaseURLs: []string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL", "GEMINI_API_BASE"},
	},
	{Name: "cohere", Hosts: []string{"api.cohere.com", "api.cohere.ai"}, Keys: []string{"CO_API_KEY", "COHERE_API_KEY"}},
	{
		Name: "openrouter", Hosts: []string{"openrouter.ai"}, Errors: "/chat/completions",
		Keys:     []string{"OPENROUTER_API_KEY"},
		BaseURLs: []string{"OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"},
	},
	{
		Name: Copilot,
		Hosts: []string{
			"api.githubcopilot.com", "api.individual.githubcopilot.com", "api.business.githubcopilot.com",
			"api.enterprise.githubcopilot.com",
		},
		Except: "/mcp", Account: "api.github.com/copilot_internal", Errors: "/chat/completions",
		Keys: []string{"COPILOT_GITHUB_TOKEN"}, KeyStart: "gho_",
		BaseURLs: []string{"COPILOT_API_URL"},
	},
	{
		Name: "azure", Errors: "/chat/completions",
		Keys:      []string{"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY"},
		BaseURLs:  []string{"AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL", "AZURE_API_BASE"},
		Resources: [][2]string{{"AZURE_RESOURCE_NAME", "https://*.openai.azure.com"}},
	},
	{
		Name: "foundry", Errors: "/v1/messages",
		Keys:      []string{"ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"},
		BaseURLs:  []string{"ANTHROPIC_FOUNDRY_BASE_URL"},
		Resources: [][2]string{{"ANTHROPIC_FOUNDRY_RESOURCE", "https://*.services.ai.azure.com"}},
	},
	{
		Name: Bedrock,
		Keys: []string{"AWS_BEARER_TOKEN_BEDROCK"},
		BaseURLs: []string{
			"ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
		},
	},
	{Name: Vertex, Errors: ":generateContent", BaseURLs: []string{"ANTHROPIC_VERTEX_BASE_URL", "GOOGLE_VERTEX_BASE_URL"}},
	{Name: "opencode", Keyed: "https://opencode.ai", Keys: []string{"OPENCODE_API_KEY"}},
	{Name: "deepseek", Keyed: "https://api.deepseek.com", Keys: []string{"DEEPSEEK_API_KEY"}},
	{Name: "groq", Keyed: "https://api.groq.com", Keys: []string{"GROQ_API_KEY"}},
	{Name: "cerebras", Keyed: "https://api.cerebras.ai", Keys: []string{"CEREBRAS_API_KEY"}},
	{Name: "mistral", Keyed: "https://api.mistral.ai", Keys: []string{"MISTRAL_API_KEY"}},
	{Name: "xai", Keyed: "https://api.x.ai", Keys: []string{"XAI_API_KEY"}},
	{Name: "zai", Keyed: "https://api.z.ai", Keys: []string{"ZAI_API_KEY"}},
	{Name: "moonshotai", Keyed: "https://api.moonshot.ai", Keys: []string{"MOONSHOT_API_KEY"}},
	{Name: "litellm", Keys: []string{"LITELLM_PROXY_API_KEY"}, BaseURLs: []string{"LITELLM_PROXY_API_BASE"}},
	{Name: "ollama", Errors: "/api/chat", BaseURLs: []string{"OLLAMA_API_BASE", "OLLAMA_BASE_URL", "OLLAMA_HOST"}},
}

// Providers returns the table. Callers must not change it.
func Providers() []Provider { return providers }

// Named returns a provider's row, or the zero Provider.
func Named(name string) Provider {
	if i := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == name }); i >= 0 {
		return providers[i]
	}
	return Provider{}
}

// At names the built-in provider at a host and an unescaped path, or is "". The
// host must be in lower case, without a port or a final dot.
func At(host, path string) string {
	for i := range providers {
		switch p := &providers[i]; {
		case strings.Contains(path, "..") && (p.Except != "" || p.Account != ""):
			// Servers differ on where such a path leads, so it gets none of a model host's rights.
		case slices.Contains(p.Hosts, host) && !under("/"+strings.ToLower(strings.TrimLeft(path, "./")), p.Except),
			under(host+path, p.Account):
			return p.Name
		}
	}
	return ""
}

func under(path, prefix string) bool { return prefix != "" && strings.HasPrefix(path+"/", prefix+"/") }
