package launch

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"agentctl/agentctl/internal/harness"
	"agentctl/broker/api"
	"agentctl/broker/scan"
	"agentctl/platform/dirs"
)

// An environment holds variables by name.
type environment map[string]string

func parseEnvironment(pairs []string) environment {
	env := environment{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

func (e environment) list() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		pairs = append(pairs, name+"="+e[name])
	}
	return pairs
}

var (
	// secretWords mark a credential wherever they stand in a name, and secretEndings
	// at the end of one of its words.
	secretWords   = []string{"KEY", "PASS", "PAT", "AUTH", "DSN", "COOKIE", "CREDS", "JWT", "BEARER", "WEBHOOK"}
	secretEndings = []string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"}
	// plainWords, at the end of a name, say that it is only about a credential.
	plainWords = []string{"FILE", "PATH", "DIR", "SOCK", "HELPER", "TYPE", "MODE", "METHOD", "LIMIT", "TTL", "MS", "NAME", "PROVIDER", "ENDPOINT", "STORE"}
	// secretNames fit no rule.
	secretNames = []string{"MYSQL_PWD", "BW_SESSION", "OTEL_EXPORTER_OTLP_HEADERS"}
	// providers names the API behind each host that a harness has a key for.
	providers = [][2]string{{"api.anthropic.com", "anthropic"}, {"api.openai.com", "openai"}, {"generativelanguage.googleapis.com", "gemini"}}
)

// namedAsSecret reports whether a variable's name says that value is a credential.
func namedAsSecret(name, value string) bool {
	if _, err := strconv.ParseBool(value); err == nil || value == "" {
		return false
	}
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') })
	if len(words) == 0 || slices.Contains(plainWords, words[len(words)-1]) || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	return slices.Contains(secretNames, name) || strings.HasPrefix(name, "OP_SESSION_") || slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// sortCredentials takes the credentials out of the environment. It returns the
// values that the user gave to the run with --env, which stay.
func (l *launch) sortCredentials() (given []string, err error) {
	kept := map[string]bool{}
	for _, flag := range l.Env {
		name, value, assigned := strings.Cut(flag, "=")
		if _, set := l.env[name]; assigned {
			l.env[name] = value
		} else if !set {
			l.notes.say("--env " + name + ": no such variable is set")
			continue
		}
		kept[name], given = true, append(given, l.env[name])
	}
	for _, h := range harness.All() {
		for _, key := range h.Keys {
			i := slices.IndexFunc(providers, func(p [2]string) bool { return p[0] == key.Host })
			if value := l.env[key.Variable]; value != "" && !kept[key.Variable] && (l.harness == nil || l.harness == h) && i >= 0 {
				l.keys = append(l.keys, api.ProviderKey{Provider: providers[i][1], Variable: key.Variable, Value: value})
				if kept[key.Variable] = true; !l.inRun { // inside a run it is a stand-in already
					delete(l.env, key.Variable)
				}
			}
		}
	}
	scanner, err := scan.New(scan.Options{Key: make([]byte, 32)})
	if err != nil {
		return nil, err
	}
	for name, value := range l.env {
		if kept[name] || name == dirs.TokenVariable || name == gatewayVariable || slices.Contains(proxyVariables, name) {
			continue
		}
		if _, found := scanner.Redact(value); len(found) > 0 || namedAsSecret(name, value) {
			l.withheld = append(l.withheld, name)
			if l.env[name] = ""; !strings.HasPrefix(name, "GIT_CONFIG_VALUE_") { // git stops if one of those is missing
				delete(l.env, name)
			}
		}
	}
	return given, nil
}

// reportWithheld names the variables that the command will not have.
func (l *launch) reportWithheld(standIns map[string]string) {
	for _, key := range l.keys {
		if l.env[key.Variable] == "" {
			l.withheld = append(l.withheld, key.Variable)
		}
	}
	names := slices.DeleteFunc(unique(l.withheld), func(name string) bool { return standIns[name] != "" })
	if len(names) > 0 {
		l.notes.say("left out of the environment: " + strings.Join(names, ", ") + " (pass one with --env NAME)")
	}
}
