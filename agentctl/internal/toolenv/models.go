package toolenv

import (
	"cmp"
	"maps"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/models"
)

// providerKeys are the variables that get stand-ins: a harness's own, or for any other command every provider's.
func (e *Env) providerKeys(named []api.ModelHost) (keys []harness.Key) {
	if e.mayUseAny() {
		keys = harness.Collect(func(h *harness.Harness) []harness.Key { return h.Keys })
		for _, p := range models.Providers() {
			for _, variable := range p.Keys {
				keys = append(keys, harness.Key{Variable: variable, Provider: p.Name})
			}
		}
	} else {
		keys = e.Harness.Keys
	}
	return slices.DeleteFunc(slices.Concat(e.models.Keys, keys), func(key harness.Key) bool {
		isNamed := slices.ContainsFunc(named, func(host api.ModelHost) bool { return host.Provider == key.Provider })
		return !isNamed && len(models.Named(key.Provider).Hosts) == 0 // it has nowhere to go
	})
}

// nameModels adds to spec the model hosts and cloud logins that the environment and the user's settings name.
func (e *Env) nameModels(spec *api.RunSpec) {
	name := func(provider string, urls ...string) {
		for _, address := range urls {
			if u, err := url.Parse(strings.TrimSpace(address)); err == nil && u.Host != "" {
				spec.Models = append(spec.Models, api.ModelHost{Provider: provider, URL: u.Scheme + "://" + u.Host})
			}
		}
	}
	for _, host := range e.models.Hosts {
		name(host.Provider, host.URL)
	}
	for _, p := range models.Providers() {
		for _, variable := range p.BaseURLs {
			name(p.Name, e.Vars[variable])
		}
		isStored := slices.ContainsFunc(e.models.Keys, func(key harness.Key) bool { return key.Provider == p.Name })
		if isStored || (e.mayUseAny() && len(e.values(p.Keys...)) > 0) {
			name(p.Name, p.Keyed)
		}
		for _, resource := range p.Resources {
			for _, label := range e.labels(resource[0]) {
				name(p.Name, strings.Replace(resource[1], "*", label, 1))
			}
		}
	}
	if e.usesBedrock() {
		for _, region := range e.labels(models.AWSRegions...) {
			name(models.Bedrock, models.BedrockURLs(region)...)
		}
		skips := e.anyOn(func(h *harness.Harness) []string { return h.Clouds.NoAWSLogin })
		if e.Vars["AWS_BEARER_TOKEN_BEDROCK"] == "" && !skips {
			spec.Clouds = append(spec.Clouds, e.awsLogin())
		}
	}
	if e.usesVertex() {
		for _, location := range e.vertexLocations() {
			name(models.Vertex, models.VertexURL(location))
			name(models.Gemini, models.VertexURL(location)) // it takes an API key too
		}
		if !e.anyOn(func(h *harness.Harness) []string { return h.Clouds.NoGoogleLogin }) {
			spec.Clouds = append(spec.Clouds, api.CloudLogin{Cloud: api.Google, Projects: e.values(models.GoogleProjects...)})
		}
	}
	slices.SortStableFunc(spec.Models, func(a, b api.ModelHost) int { return cmp.Compare(a.URL, b.URL) })
}

// usesBedrock is true if the user has said so, or if a command that may use any provider has a region and a login.
func (e *Env) usesBedrock() bool {
	if !e.anyOn(func(h *harness.Harness) []string { return h.Clouds.Bedrock }) {
		hasLogin := len(e.values("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK")) > 0
		return e.mayUseAny() && hasLogin && len(e.labels(models.AWSRegions...)) > 0
	}
	if e.Vars["AWS_REGION"] == "" { // the run cannot read the profile
		e.Vars["AWS_REGION"] = e.Vars["AWS_DEFAULT_REGION"]
	}
	if e.Vars["AWS_REGION"] == "" {
		profile, _ := e.Clouds().ask("aws-region", e.Vars["AWS_PROFILE"]) // its fault is told when keys are needed
		e.Vars["AWS_REGION"] = cmp.Or(profile.Region, "us-east-1")
	}
	return true
}

func (e *Env) awsLogin() api.CloudLogin {
	login := api.CloudLogin{Cloud: api.AWS, Profile: e.Vars["AWS_PROFILE"]}
	if slices.ContainsFunc(e.Given, func(flag string) bool { return strings.HasPrefix(flag+"=", "AWS_ACCESS_KEY_ID=") }) {
		login.KeyID = e.Vars["AWS_ACCESS_KEY_ID"]
	}
	return login
}

func (e *Env) usesVertex() bool {
	if e.isOn(models.UseVertex) || e.anyOn(func(h *harness.Harness) []string { return h.Clouds.Vertex }) {
		return true
	}
	return e.mayUseAny() && len(e.values(models.GoogleProjects...)) > 0 && len(e.labels(models.GoogleLocations...)) > 0
}

// vertexLocations has the global one, and the one that Claude Code falls back on.
func (e *Env) vertexLocations() []string {
	variables := slices.Clone(models.GoogleLocations)
	for name := range maps.Keys(e.Vars) {
		if strings.HasPrefix(name, models.ModelRegionPrefix) {
			variables = append(variables, name)
		}
	}
	if len(e.labels(models.GoogleLocations...)) == 0 {
		return append(e.labels(variables...), "global", "us-east5")
	}
	return append(e.labels(variables...), "global")
}

func (e *Env) mayUseAny() bool { return e.Harness == nil || e.Harness.AnyProvider }

// anyOn reads every harness's variables, since a script may start any.
func (e *Env) anyOn(variables func(*harness.Harness) []string) bool {
	return e.isOn(harness.Collect(variables)...)
}

func (e *Env) isOn(variables ...string) bool {
	return slices.ContainsFunc(e.values(variables...), func(value string) bool {
		on, _ := strconv.ParseBool(value)
		return on || strings.EqualFold(value, "yes") || strings.EqualFold(value, "on")
	})
}

// values returns what those of the variables hold that are set, each once.
func (e *Env) values(variables ...string) (values []string) {
	for _, name := range variables {
		if value := strings.TrimSpace(e.Vars[name]); value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// labels is values, without any that would make another host of the name that it is put in.
func (e *Env) labels(variables ...string) []string {
	return slices.DeleteFunc(e.values(variables...), func(value string) bool { return strings.ContainsAny(value, `./\:@?#`) })
}

// aliasLocalModels sends a base URL on the loopback through the gateway, for a command that shares that loopback.
func (e *Env) aliasLocalModels() {
	if e.InRun || (e.Sandbox != nil && runtime.GOOS == "linux") {
		return
	}
	for _, p := range models.Providers() {
		for _, variable := range p.BaseURLs {
			if value := e.Vars[variable]; value != "" {
				e.Vars[variable] = models.Aliased(value)
			}
		}
	}
	if !e.mayUseAny() { // its wiring gives the alias to the servers in its settings
		return
	}
	// A harness's own file cannot be given the alias, and NO_PROXY cannot except a port.
	direct := strings.Split(unproxied, ",")
	for _, host := range e.models.Hosts {
		if u, err := url.Parse(host.URL); err == nil && slices.Contains(direct, u.Hostname()) {
			direct = slices.DeleteFunc(direct, func(name string) bool { return name == u.Hostname() })
			e.Vars["NO_PROXY"], e.Vars["no_proxy"] = strings.Join(direct, ","), strings.Join(direct, ",")
			e.Say("your settings name a model at " + u.Hostname() + ", so every request to that name goes through the " +
				"gateway; other servers on this machine are at " + cmp.Or(append(direct, "no other name")...))
		}
	}
}
