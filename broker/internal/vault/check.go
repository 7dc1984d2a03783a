package vault

import (
	"errors"
	"fmt"
	"net/textproto"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"agentctl/broker/api"
	"agentctl/broker/netaddr"
)

// maxLifetime is the longest grant that a secret may be set up for.
const maxLifetime = 30 * 24 * time.Hour

var errTooMany = fmt.Errorf("%w request: the vault's limit is %d secrets", ErrInvalid, api.MaxSecrets)

// normalise checks secrets, and gives each part of their scopes one spelling.
func normalise(secrets []api.Secret) ([]api.Secret, error) {
	if len(secrets) > api.MaxSecrets {
		return nil, errTooMany
	}
	secrets = slices.Clone(secrets)
	for i := range secrets {
		s := &secrets[i]
		if !api.IsSecretName(s.Name) {
			// The name is not repeated: it may be a value, typed in the wrong place.
			return nil, fmt.Errorf("%w name: a secret is named like a variable, with up to %d letters, digits and _",
				ErrInvalid, api.MaxSecretName)
		}
		if err := errors.Join(checkValue(s), normaliseScope(&s.SecretScope)); err != nil {
			return nil, fmt.Errorf("%w secret %s: %w", ErrInvalid, s.Name, err)
		}
	}
	return secrets, nil
}

func checkValue(s *api.Secret) error {
	switch {
	case s.Value == "":
		return errors.New("the value is empty")
	case len(s.Value) > api.MaxSecretSize:
		return fmt.Errorf("the value is over the limit of %d KiB", api.MaxSecretSize>>10)
	case !utf8.ValidString(s.Value) || strings.Contains(s.Value, "\x00"):
		return errors.New("the value is not UTF-8 text")
	case s.Cloud != nil && (s.Cloud.Cloud != api.AWS || s.Login != ""):
		return errors.New("only AWS keys can be stored as a cloud's, and only for tasks")
	case s.Login != "" && len(s.Hosts) == 0:
		return errors.New("a login needs a host")
	}
	return nil
}

func normaliseScope(s *api.SecretScope) (err error) {
	switch {
	case s.Header != "" && !httpguts.ValidHeaderFieldName(s.Header):
		return fmt.Errorf("%q is not a header's name", s.Header)
	case s.Requests < 0 || s.Connections < 0:
		return errors.New("a quota is negative")
	case s.LifetimeSecs < 0 || s.LifetimeSecs > int64(maxLifetime/time.Second):
		return fmt.Errorf("the lifetime is not between a second and %d days", maxLifetime/(24*time.Hour))
	}
	s.Header = textproto.CanonicalMIMEHeaderKey(s.Header)
	if s.Hosts, err = each(s.Hosts, normaliseHost); err != nil {
		return err
	}
	if s.Methods, err = each(s.Methods, normaliseMethod); err != nil {
		return err
	}
	s.Paths, err = each(s.Paths, normalisePrefix)
	return err
}

func each(in []string, normalise func(string) (string, error)) (out []string, _ error) {
	for _, s := range in {
		s, err := normalise(strings.TrimSpace(s))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(out, s) {
			out = append(out, s)
		}
	}
	return out, nil
}

func normaliseHost(host string) (string, error) {
	target, err := netaddr.ParseTarget(strings.TrimSuffix(strings.TrimPrefix(host, "https://"), "/"), 443)
	if err != nil {
		return "", fmt.Errorf("%q is not one exact HTTPS host, such as api.example.com", host)
	}
	return target.Authority(443), nil
}

func normaliseMethod(method string) (string, error) {
	if !httpguts.ValidHeaderFieldName(method) {
		return "", fmt.Errorf("%q is not an HTTP method", method)
	}
	return strings.ToUpper(method), nil
}

func normalisePrefix(prefix string) (string, error) {
	if _, err := url.PathUnescape(prefix); err != nil || prefix == "" || strings.ContainsAny(prefix, "*?#") ||
		strings.Contains(prefix, "..") {
		return "", fmt.Errorf("%q is not a plain path prefix, such as /repos/acme", prefix)
	}
	return path.Clean("/" + prefix), nil
}
