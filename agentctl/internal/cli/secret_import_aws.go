package cli

import (
	"cmp"
	"os"
	"strings"

	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/api"
)

// importAWS makes a secret of an AWS profile, or of the keys in the environment. Keys
// that never change go into the vault. For any others, such as SSO's, only the profile's name does.
func importAWS(profile string, scope api.SecretScope, present []api.SecretInfo) (api.Secret, error) {
	vars := toolenv.Parse(os.Environ())
	dir, _ := os.Getwd() // without one, a relative path finds nothing
	login := api.CloudLogin{Cloud: api.AWS, Profile: cmp.Or(profile, vars["AWS_PROFILE"])}
	keys, err := toolenv.NewClouds(vars, dir, func() []string { return nil }).Keys(login)
	if err != nil {
		return api.Secret{}, err
	}
	s := api.Secret{SecretInfo: api.SecretInfo{Name: "AWS", Cloud: &login}}
	if login.Profile != "" && login.Profile != "default" {
		s.Name += "_" + strings.Map(func(r rune) rune {
			if api.IsSecretName("_" + string(r)) {
				return r
			}
			return '_'
		}, strings.ToUpper(login.Profile))
	}
	if keys.Fixed {
		login.KeyID, s.Value = keys.KeyID, strings.TrimSpace(keys.Secret+" "+keys.Token)
	} else {
		s.Value, s.Setting = cmp.Or(login.Profile, "default"), true
	}

	s.Hosts = []string{api.AWSHosts}
	if keys.Region != "" {
		s.Regions = []string{keys.Region}
	}
	for _, old := range present {
		switch {
		case old.Name != s.Name:
		case old.Cloud == nil:
			return s, api.Errorf(api.Failed, "the vault already has another kind of secret named %s", s.Name).
				WithHint("to replace it, first run: agentctl secret rm " + s.Name)
		default:
			s.SecretScope = old.SecretScope // an import renews the keys, and widens nothing unasked
		}
	}
	for to, asked := range map[*[]string][]string{
		&s.Hosts: scope.Hosts, &s.Services: scope.Services, &s.Regions: scope.Regions,
	} {
		if len(asked) > 0 {
			*to = strings.Fields(strings.ToLower(strings.Join(asked, " ")))
		}
	}
	return s, nil
}
