// Package adopt reads the credentials that a user already has, for the vault:
// .env files, and the logins of gh, git and npm. No error repeats a value.
package adopt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"agentctl/broker/api"
	"agentctl/broker/dotenv"
)

// MaxFile is the size of the largest .env file.
const MaxFile = 1 << 20

// usualHosts binds the variables whose name says what they are for.
var usualHosts = []struct{ names, hosts string }{
	{"GITHUB_TOKEN GH_TOKEN", "api.github.com github.com uploads.github.com"},
	{"ANTHROPIC_API_KEY", "api.anthropic.com"},
	{"OPENAI_API_KEY", "api.openai.com"},
	{"GEMINI_API_KEY", "generativelanguage.googleapis.com"},
}

// Dotenv reads a .env file. Of two assignments to one name the later counts.
// The names that have no value are returned in empty.
func Dotenv(name string, r io.Reader) (secrets []api.Secret, empty []string, err error) {
	text, err := readText(name, r)
	if err != nil {
		return nil, nil, err
	}
	var names []string
	values := map[string]string{}
	for a, err := range dotenv.All(text) {
		_, seen := values[a.Name]
		switch {
		case a.Name != "" && !api.IsSecretName(a.Name):
			err = errors.New("expected NAME=value, with only letters, digits and _ in the name")
		case a.Name != "" && cmp.Or(err, checkValue(a.Value)) != nil:
			err = fmt.Errorf("%s: %w", a.Name, cmp.Or(err, checkValue(a.Value)))
		case !seen && len(names) == api.MaxSecrets:
			err = fmt.Errorf("the vault's limit is %d secrets", api.MaxSecrets)
		case !seen:
			names = append(names, a.Name)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", name, a.Line, err)
		}
		values[a.Name] = a.Value
	}
	for _, name := range names {
		s := api.Secret{SecretInfo: api.SecretInfo{Name: name}, Value: values[name]}
		if s.Value == "" {
			empty = append(empty, name)
			continue
		}
		s.Setting = isSetting(name, s.Value)
		for _, row := range usualHosts {
			if slices.Contains(strings.Fields(row.names), name) {
				s.Hosts = strings.Fields(row.hosts)
			}
		}
		secrets = append(secrets, s)
	}
	return secrets, empty, nil
}

func readText(name string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxFile {
		return "", fmt.Errorf("%s is over the limit of %d MiB", name, MaxFile>>20)
	}
	return dotenv.Text(data), nil
}

// Value reads one secret's value. The line ending after a single line is no part of it.
func Value(r io.Reader) (string, error) {
	value, err := readText("the value", r)
	if line := strings.TrimRight(value, "\n"); !strings.Contains(line, "\n") {
		value = line
	}
	return value, cmp.Or(err, checkValue(value))
}

func checkValue(value string) error {
	switch {
	case len(value) > api.MaxSecretSize:
		return fmt.Errorf("the value is over the limit of %d KiB", api.MaxSecretSize>>10)
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return errors.New("the value is not UTF-8 text")
	}
	return nil
}

// settingWords end the names of variables that configure, and hold no secret.
const settingWords = "ENV ENVIRONMENT MODE DEBUG LEVEL HOST HOSTNAME PORT REGION NAME USER USERNAME " +
	"LOCALE LANG TZ TIMEZONE DRIVER CONNECTION ENABLED TIMEOUT VERSION DIR"

// isSetting reports whether both the name and the value are plainly no secret.
func isSetting(name, value string) bool {
	last := strings.ToUpper(name[strings.LastIndexByte(name, '_')+1:])
	if slices.Contains(strings.Fields(settingWords), last) {
		return len(value) < 20 && !strings.ContainsAny(value, "@=")
	}
	u, err := url.Parse(value)
	return err == nil && strings.HasPrefix(u.Scheme, "http") && strings.TrimSuffix(value, "/") == u.Scheme+"://"+u.Host
}
