package wiring

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/joho/godotenv"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/models"
	"agentctl/helper/managed"
)

// Models is what a user's own settings for a harness say of its models. A repository's settings play no part.
type Models struct {
	// Vars are the variables about models that the settings give the harness.
	Vars map[string]string
	// Hosts are the base URLs that they name in another way, and Keys the variables with keys for those.
	Hosts []api.ModelHost
	Keys  []harness.Key
}

// Models reads the settings that command would start the harness with. The harness
// itself reports a file that it cannot read.
func (w *Wiring) Models(command, environ []string) Models {
	found := Models{Vars: map[string]string{}}
	if w.models != nil {
		l := &Launch{Command: slices.Clone(command), Env: environ}
		l.state, _ = w.Files.Locate(l.getenv("HOME"), l.getenv(w.Files.Variable))
		l.Own = l.state
		w.models(l, max(w.Position(command), 0), &found)
		found.readProviders(l, &w.Files)
	}
	return found
}

func isAboutModels(name string, h *harness.Harness) bool {
	c := &h.Clouds
	if slices.Contains(slices.Concat(c.Bedrock, c.Vertex, c.Others, c.NoAWSLogin, c.NoGoogleLogin), name) {
		return true
	}
	return models.IsVariable(name) || slices.ContainsFunc(h.Keys, func(k harness.Key) bool { return k.Variable == name })
}

// claudeModels reads each "env", the one that counts most last. All outrank the environment.
func claudeModels(l *Launch, program int, found *Models) {
	usual, _ := readObject(filepath.Join(l.state, "settings.json"))
	given, _ := takeSettingsFlag(l, program)
	company, _ := readObject(managed.Path)
	for _, layer := range []object{usual, given, company} {
		env, _ := layer.object("env")
		for name, value := range env {
			text := string(value) // a number, or true
			_ = json.Unmarshal(value, &text)
			if isAboutModels(name, harness.Named("claude-code")) {
				found.Vars[name] = text
			}
		}
	}
}

// geminiModels reads the user's .env, which cannot change a variable that is set.
func geminiModels(l *Launch, _ int, found *Models) {
	usual, _ := godotenv.Read(filepath.Join(l.state, ".env"))
	for name, value := range usual {
		if l.getenv(name) == "" && isAboutModels(name, harness.Named("gemini")) {
			found.Vars[name] = value
		}
	}
	doc := readSettings(filepath.Join(l.state, "settings.json"))
	if settings.As[string](doc, settings.Path{"security", "auth", "selectedType"}) == "vertex-ai" {
		found.Vars["GOOGLE_GENAI_USE_VERTEXAI"] = "true"
	}
}

func codexModels(l *Launch, program int, found *Models) {
	for key, value := range codexServers(l, program) {
		server, field := "openai", key
		if rest, ok := strings.CutPrefix(key, "model_providers."); ok {
			server, field, _ = strings.Cut(rest, ".")
			server = "codex-" + server // so that OpenAI's key is not sent there
		}
		switch field {
		case "env_key":
			found.Keys = append(found.Keys, harness.Key{Variable: value, Provider: server})
		case "requires_openai_auth":
			base := codexServers(l, program)[strings.TrimSuffix(key, field)+"base_url"]
			found.Hosts = append(found.Hosts, api.ModelHost{Provider: "openai", URL: base})
		default:
			found.Hosts = append(found.Hosts, api.ModelHost{Provider: server, URL: value})
		}
	}
	// Codex lets the user's .env outrank the environment, but takes none of its own variables from there.
	usual, _ := godotenv.Read(filepath.Join(l.state, ".env")) // most users have none
	for name, value := range usual {
		isKey := slices.ContainsFunc(found.Keys, func(k harness.Key) bool { return k.Variable == name })
		if (isKey || isAboutModels(name, harness.Named("codex"))) && !strings.HasPrefix(name, "CODEX_") {
			found.Vars[name] = value
		}
	}
}

// codexServers returns the settings that name a model server or its key, by their
// dotted keys, from the user's file and then from -c.
func codexServers(l *Launch, program int) map[string]string {
	named := map[string]string{}
	note := func(key, value string) {
		own := strings.HasPrefix(key, "model_providers.")
		switch field := key[strings.LastIndexByte(key, '.')+1:]; {
		case key == "openai_base_url", own && field == "base_url", own && field == "env_key":
			named[key] = value
		case own && field == "requires_openai_auth" && value == "true":
			named[key] = value
		}
	}
	config := codexConfig(l)
	for _, path := range append(config.Expand(settings.Path{"model_providers", "*", "*"}),
		settings.Path{"openai_base_url"}) {
		if value := config.Get(path); value != nil {
			note(path.String(), strings.Trim(string(value), `"`))
		}
	}
	for i, word := range l.Command[program+1:] {
		setting, joined := strings.CutPrefix(word, "--config=")
		if flag := l.Command[program+i]; joined || flag == "-c" || flag == "--config" {
			key, value, _ := strings.Cut(setting, "=")
			note(strings.TrimSpace(key), strings.Trim(value, ` "'`))
		}
	}
	return named
}

// aliasLocalServers has Codex reach its local model servers through the gateway, as it would not by the loopback.
func aliasLocalServers(l *Launch, program int) {
	for key, value := range codexServers(l, program) {
		if alias := models.Aliased(value); alias != value {
			end := slices.Index(append(slices.Clone(l.Command[program:]), "--"), "--") // of its flags, since the last counts
			l.Command = slices.Insert(l.Command, program+end, "-c", key+"="+string(encode(alias)))
		}
	}
}
