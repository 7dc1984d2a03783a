package config

import (
	"fmt"

	"agentctl/broker/api"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// CAFiles returns the certificate files that c names, by their JSON Pointers.
func (c *Config) CAFiles() map[string]string {
	named := map[string]string{}
	add := func(pointer string, file CAFile) {
		if file != "" {
			named[pointer] = string(file)
		}
	}
	add("/ca", c.CA)
	add("/otlp/ca", c.OTLP.CA)
	for i, route := range c.Routes {
		add(fmt.Sprintf("/routes/%d/ca", i), route.CA)
	}
	return named
}

// Change checks a config file, and reads the certificate files that it names
// for a broker that cannot. Those in the broker's own state are left to it.
func Change(name string, text []byte, state string) (api.ConfigChange, error) {
	change := api.ConfigChange{Text: text, Roots: map[string][]byte{}}
	cfg, err := Parse(name, text)
	if err != nil {
		return change, err
	}
	for pointer, path := range cfg.CAFiles() {
		if dirs.Within(state, path) {
			continue
		}
		if change.Roots[path], err = userfs.Local.Read(path); err != nil {
			return change, Locate(name, text, At(pointer, err))
		}
	}
	return change, nil
}
