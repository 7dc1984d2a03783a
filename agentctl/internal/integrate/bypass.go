package integrate

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"agentctl/agentctl/internal/harness"
	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/level"
)

// A survey looks for bypasses in one settings file.
type survey struct {
	*settings.Document
	file  string
	found *[]level.Sighting
}

// survey runs look on each of the named files of the user and of the project.
// One that does not parse sets nothing, because the tool cannot read it either.
func (in *Integration) survey(look func(survey), names ...string) (found []level.Sighting) {
	for _, dir := range slices.Compact([]string{in.stateDir(""), in.stateDir(in.workspace)}) {
		for _, name := range names {
			if doc, err := readDocument(filepath.Join(dir, name)); err == nil {
				look(survey{doc, filepath.Join(dir, name), &found})
			}
		}
	}
	return found
}

func (s survey) saw(b level.Bypass, key string) {
	*s.found = append(*s.found, level.Sighting{Bypass: b, Where: key + " in " + s.file})
}

// where reports b for each key that matches the dotted pattern and whose value passes test.
func (s survey) where(b level.Bypass, pattern string, test func(string) bool) {
	for _, path := range expand(s.Document, strings.Split(pattern, ".")) {
		if test(s.text(path)) {
			s.saw(b, path.String())
		}
	}
}

// text is a string's content, or any other value's JSON.
func (s survey) text(path settings.Path) string { return strings.Trim(string(s.Get(path)), `"`) }

func is(want string) func(string) bool { return func(value string) bool { return value == want } }

func claudeBypasses(in *Integration) []level.Sighting {
	found := in.survey(func(s survey) {
		s.where(level.PermissionsOff, "permissions.defaultMode", is("bypassPermissions"))
		s.where(level.HooksOff, "disableAllHooks", is("true"))
		for _, name := range s.Keys(settings.Path{"env"}) {
			for _, seen := range in.Sightings(nil, []string{name + "=" + s.text(settings.Path{"env", name})}) {
				s.saw(seen.Bypass, "env."+name)
			}
		}
	}, "settings.json", "settings.local.json")
	// Claude Code keeps here what its organisation's server last sent.
	served := filepath.Join(in.stateDir(""), "remote-settings.json")
	if doc, err := readDocument(served); err == nil && len(doc.Keys(nil)) > 0 {
		found = append(found, level.Sighting{Bypass: level.ServerManaged, Where: served})
	}
	return found
}

func codexBypasses(in *Integration) []level.Sighting {
	return in.survey(func(s survey) {
		s.where(level.HooksOff, "features.hooks", is("false"))
		s.where(level.ForeignBaseURL, "openai_base_url", harness.ForeignURL)
		s.where(level.CloudProvider, "model_provider", func(name string) bool { return name != "openai" })
		for _, hook := range expand(s.Document, settings.Path{"hooks", "state", "*"}) {
			if s.text(hook.Join("enabled")) == "false" && in.manages(s.file, hook.Join("trusted_hash")) {
				s.saw(level.HooksOff, hook.String())
			}
		}
	}, "config.toml")
}

// manages reports whether a receipt has set the key.
func (in *Integration) manages(file string, key settings.Path) bool {
	receipts, _ := in.receipts(Anywhere) // one that does not load is reported as such
	return slices.ContainsFunc(receipts, func(r *receipt) bool {
		return slices.ContainsFunc(r.file(file).entries(), func(e entry) bool { return slices.Equal(e.Path, key) })
	})
}

func geminiBypasses(in *Integration) []level.Sighting {
	found := in.survey(func(s survey) {
		s.where(level.HooksOff, "hooksConfig.enabled", is("false"))
		s.where(level.HooksOff, "hooksConfig.disabled", func(list string) bool { return strings.Contains(list, "agent-hook") })
		s.where(level.CloudProvider, "security.auth.selectedType", is("vertex-ai"))
	}, "settings.json")
	for _, dir := range slices.Compact([]string{in.stateDir(""), in.stateDir(in.workspace)}) {
		file := filepath.Join(dir, ".env")
		data, _, _ := readFile(file)
		variables, _ := godotenv.UnmarshalBytes(data)
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			for _, seen := range in.Sightings(nil, []string{name + "=" + variables[name]}) {
				found = append(found, level.Sighting{Bypass: seen.Bypass, Where: name + " in " + file})
			}
		}
	}
	return found
}
