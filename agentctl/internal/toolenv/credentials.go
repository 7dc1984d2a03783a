package toolenv

import (
	"slices"
	"strconv"
	"strings"

	"agentctl/broker/api"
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

// applyGiven sets the variables that the user gave with --env, and returns their names.
func (e *Env) applyGiven(spec *api.RunSpec) (kept map[string]bool) {
	kept = map[string]bool{}
	for _, flag := range e.Given {
		name, value, assigned := strings.Cut(flag, "=")
		if _, set := e.Vars[name]; assigned {
			e.Vars[name] = value
		} else if !set {
			e.Say("--env " + name + ": no such variable is set")
			continue
		}
		kept[name], spec.Given = true, append(spec.Given, e.Vars[name])
	}
	return kept
}

// sortCredentials takes the credentials out of the environment, but for those that are kept.
func (e *Env) sortCredentials(kept map[string]bool, spec *api.RunSpec) error {
	for _, key := range e.providerKeys(spec.Models) {
		if value := e.Vars[key.Variable]; value != "" && !kept[key.Variable] {
			e.keys = append(e.keys, api.ProviderKey{Provider: key.Provider, Variable: key.Variable, Value: value})
			kept[key.Variable] = true
			if !e.InRun { // inside a run it is a stand-in already
				delete(e.Vars, key.Variable)
			}
		}
	}
	scanner, err := scan.New(scan.Options{Key: make([]byte, 32)})
	if err != nil {
		return err
	}
	spec.LeftOut = map[string]string{}
	for name, value := range e.Vars {
		if kept[name] || name == dirs.TokenVariable || name == gatewayVariable || slices.Contains(proxyVariables, name) {
			continue
		}
		_, found := scanner.Redact(value)
		if len(found) > 0 || namedAsSecret(name, value) {
			e.withheld, spec.LeftOut[name] = append(e.withheld, name), value
			e.Vars[name] = ""
			if !strings.HasPrefix(name, "GIT_CONFIG_VALUE_") { // git stops if one of those is missing
				delete(e.Vars, name)
			}
		}
	}
	return nil
}

// reportWithheld names the variables that the command will not have.
func (e *Env) reportWithheld(standIns map[string]string) {
	for _, key := range e.keys {
		if e.Vars[key.Variable] == "" {
			e.withheld = append(e.withheld, key.Variable)
		}
	}
	names := slices.DeleteFunc(dirs.Unique(e.withheld), func(name string) bool {
		hasOther := name == "AWS_SESSION_TOKEN" && standIns["AWS_ACCESS_KEY_ID"] != ""
		return standIns[name] != "" || e.Vars[name] != "" || hasOther
	})
	if len(names) > 0 {
		e.Say("left out of the environment: " + strings.Join(names, ", ") + " (pass one with --env NAME)")
	}
}
