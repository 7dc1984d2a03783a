package toolenv

import (
	"slices"
	"strconv"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/scan"
	"agentctl/platform/dirs"
)

// namedAsSecret reports whether a variable's name says that value is a credential.
func namedAsSecret(name, value string) bool {
	if _, err := strconv.ParseBool(value); err == nil || value == "" {
		return false
	}
	return scan.NamesCredential(name)
}

// sortCredentials takes the credentials out of the environment. It returns the
// values that the user gave to the run with --env, which stay.
func (e *Env) sortCredentials() (given []string, err error) {
	kept := map[string]bool{}
	for _, flag := range e.Given {
		name, value, assigned := strings.Cut(flag, "=")
		if _, set := e.Vars[name]; assigned {
			e.Vars[name] = value
		} else if !set {
			e.Say("--env " + name + ": no such variable is set")
			continue
		}
		kept[name], given = true, append(given, e.Vars[name])
	}
	for _, h := range harness.All() {
		for _, key := range h.Keys {
			if value := e.Vars[key.Variable]; value != "" && !kept[key.Variable] && (e.Harness == nil || e.Harness == h) {
				e.keys = append(e.keys, api.ProviderKey{Provider: key.Provider, Variable: key.Variable, Value: value})
				kept[key.Variable] = true
				if !e.InRun { // inside a run it is a stand-in already
					delete(e.Vars, key.Variable)
				}
			}
		}
	}
	scanner, err := scan.New(scan.Options{Key: make([]byte, 32)})
	if err != nil {
		return nil, err
	}
	for name, value := range e.Vars {
		if kept[name] || name == dirs.TokenVariable || name == gatewayVariable || slices.Contains(proxyVariables, name) {
			continue
		}
		_, found := scanner.Redact(value)
		if len(found) > 0 || namedAsSecret(name, value) {
			e.withheld = append(e.withheld, name)
			e.Vars[name] = ""
			if !strings.HasPrefix(name, "GIT_CONFIG_VALUE_") { // git stops if one of those is missing
				delete(e.Vars, name)
			}
		}
	}
	return given, nil
}

// reportWithheld names the variables that the command will not have.
func (e *Env) reportWithheld(standIns map[string]string) {
	for _, key := range e.keys {
		if e.Vars[key.Variable] == "" {
			e.withheld = append(e.withheld, key.Variable)
		}
	}
	names := slices.DeleteFunc(dirs.Unique(e.withheld), func(name string) bool { return standIns[name] != "" })
	if len(names) > 0 {
		e.Say("left out of the environment: " + strings.Join(names, ", ") + " (pass one with --env NAME)")
	}
}
