// Package config reads config.json, and holds the JSON decoding and reloading
// that it shares with the policy files.
package config

import (
	"errors"
	"fmt"
	"slices"

	"agentctl/broker/models"
	"agentctl/broker/userfs"
)

// Version is the newest format of config.json. A file without one is version 1.
const Version = 1

// Config is config.json. Its zero value is the defaults.
type Config struct {
	Version int `json:"version"`
	Network
	Redaction Redaction     `json:"redaction"`
	Budgets   Budgets       `json:"budgets"`
	Prices    models.Prices `json:"prices,omitzero"`
	Undo      Undo          `json:"undo,omitzero"`
	OTLP      OTLP          `json:"otlp"`

	fixed []string
}

// Fixes reports whether the administrator's file, and not the user's, sets a top-level key.
func (c *Config) Fixes(key string) bool { return slices.Contains(c.fixed, key) }

// Budgets limit the tokens that providers report, and what they cost. Zero is no limit.
type Budgets struct {
	TokensPerRun  int64   `json:"tokens_per_run"`
	TokensPerDay  int64   `json:"tokens_per_day"`
	DollarsPerRun float64 `json:"dollars_per_run,omitzero"`
	DollarsPerDay float64 `json:"dollars_per_day,omitzero"`
}

// Parse decodes and checks a config file.
func Parse(name string, data []byte) (*Config, error) {
	var c Config
	if err := Decode(name, data, &c); err != nil {
		return nil, err
	}
	for _, check := range []func() error{c.checkOwn, c.check, c.Redaction.check, c.OTLP.check, c.Undo.check} {
		if err := check(); err != nil {
			return nil, Locate(name, data, err)
		}
	}
	return &c, nil
}

// Watch follows the config file at path.
func Watch(path string) *Watched[Config] {
	return &Watched[Config]{FS: userfs.Local, Path: path, Parse: Parse}
}

func (c *Config) checkOwn() error {
	negative := errors.New("must not be negative")
	switch {
	case c.Version > Version:
		return At("/version", fmt.Errorf("version %d needs a newer agentctl", c.Version))
	case c.Budgets.TokensPerRun < 0:
		return At("/budgets/tokens_per_run", negative)
	case c.Budgets.TokensPerDay < 0:
		return At("/budgets/tokens_per_day", negative)
	case c.Budgets.DollarsPerRun < 0:
		return At("/budgets/dollars_per_run", negative)
	case c.Budgets.DollarsPerDay < 0:
		return At("/budgets/dollars_per_day", negative)
	}
	for model, p := range c.Prices {
		if min(p.Input, p.Output, p.Cached, p.CacheWrite) < 0 || max(p.Input, p.Output, p.Cached, p.CacheWrite) > 1e6 {
			return At("/prices", fmt.Errorf("a price of %.100q is not between 0 and a million dollars", model))
		}
	}
	return nil
}
