package homecopy

import (
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/rawjson"
)

func decode(value jsontext.Value, text *string) bool { return json.Unmarshal(value, text) == nil }

// ReadLogin returns the secrets of the user's own login, as they are now.
func (c *Copy) ReadLogin() (api.HarnessLogin, error) {
	h := harness.Named(c.Harness)
	s, login := session{Copy: c, Files: &h.Files}, api.HarnessLogin{Secrets: map[harness.Role]string{}}
	for _, secret := range h.Login.Secrets {
		f, err := s.readReal(secret.File)
		if err != nil {
			return login, err
		}
		value, _ := rawjson.Parse(f.content) // then it holds no secret
		for key := range strings.SplitSeq(secret.Key, ".") {
			value = value.Get(key)
		}
		if value.Kind() == rawjson.String && value.Text() != "" {
			login.Secrets[secret.Role] = value.Text()
		}
	}
	return login, nil
}

// SaveLogin puts what a provider has issued where the harness expects it, outside. Nothing in it is a run's word.
func (c *Copy) SaveLogin(issued api.HarnessLogin) error {
	return c.with(func(s *session) (err error) {
		edits := map[string][]settings.Edit{}
		set := func(file, key string, value jsontext.Value) {
			if key != "" {
				edits[file] = append(edits[file], settings.Edit{Path: strings.Split(key, "."), Value: value})
			}
		}
		for _, secret := range s.login.Secrets {
			if value := issued.Secrets[secret.Role]; value != "" {
				set(secret.File, secret.Key, settings.Encode(value))
			}
			if secret.Role != harness.Access || issued.Secrets[secret.Role] == "" {
				continue
			}
			now := time.Now()
			set(secret.File, s.login.Issued, settings.Encode(now.UTC().Format(time.RFC3339)))
			if issued.ExpiresIn > 0 {
				set(secret.File, s.login.Expires, settings.Encode(now.UnixMilli()+issued.ExpiresIn*1000))
			}
			if issued.Scope != "" {
				set(secret.File, s.login.Scopes, settings.Encode(strings.Fields(issued.Scope)))
			}
		}
		for name := range edits {
			_, failed := s.editReal(name, edits[name])
			err = errors.Join(err, failed)
		}
		return err
	})
}
