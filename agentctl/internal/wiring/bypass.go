package wiring

import (
	"net/url"
	"slices"
	"strings"

	"agentctl/broker/harness"
	"agentctl/broker/level"
)

// A sign is a flag or a variable that can weaken a harness. A flag is matched with what follows it or its "=".
type sign struct {
	name   string
	when   func(value string) bool
	bypass level.Bypass
}

// tlsOff weakens every harness.
var tlsOff = sign{"NODE_TLS_REJECT_UNAUTHORIZED", is("0"), level.TLSOff}

func is(want string) func(string) bool { return func(value string) bool { return value == want } }

func always(string) bool { return true }

func on(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

func mentions(word string) func(string) bool {
	return func(value string) bool { return strings.Contains(value, word) }
}

// foreignURL reports whether a base URL is set, and to something other than a
// harness's own provider over HTTPS.
func foreignURL(base string) bool {
	u, err := url.Parse(base)
	if err == nil && u.Scheme == "https" {
		for _, h := range harness.All() {
			if len(h.Keys) > 0 && strings.EqualFold(strings.TrimSuffix(u.Host, ":443"), h.Keys[0].Host) {
				return false
			}
		}
	}
	return base != ""
}

// Sightings lists the bypasses in a harness's arguments and environment, each
// with the flag or variable that shows it. It never returns a value.
func (w *Wiring) Sightings(args, env []string) (found []level.Sighting) {
	look := func(signs []sign, name, value string) {
		for _, s := range signs {
			if s.name == name && s.when(value) {
				found = append(found, level.Sighting{Bypass: s.bypass, Where: name})
			}
		}
	}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		look(w.flags, name, value)
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		look([]sign{tlsOff}, name, value)
		look(w.variables, name, value)
	}
	return found
}

// Bypasses is what a launcher reports of a launch.
func (w *Wiring) Bypasses(args, env []string) (found []level.Bypass) {
	for _, s := range w.Sightings(args, env) {
		found = append(found, s.Bypass)
	}
	return found
}
