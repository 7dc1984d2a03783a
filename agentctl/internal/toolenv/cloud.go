package toolenv

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// loginFiles name files that say how to log in, which may be by running a program.
var loginFiles = []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"}

// Clouds finds the user's cloud logins, outside the sandbox.
type Clouds struct {
	vars  Variables
	tools *Tools
	// pinned has the login files that a run could write, as they were before it began.
	pinned map[string][]byte
}

// NewClouds finds logins as a program would that had vars, and was started in dir.
func NewClouds(vars Variables, dir string, writable func() []string) *Clouds {
	c := &Clouds{vars: maps.Clone(vars), pinned: map[string][]byte{}}
	for _, name := range loginFiles {
		file := vars[name]
		if file == "" {
			continue
		}
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		c.vars[name] = dirs.Resolve(file)
		if dirs.WithinAny(writable(), c.vars[name]) {
			c.pinned[name], _ = userfs.Local.Read(c.vars[name]) // the SDK will say that it finds nothing there
		}
	}
	c.tools = NewTools(c.vars.List(), writable)
	return c
}

// Clouds are the logins of the launcher's own user. A task's variables may be an agent's, and play no part.
func (e *Env) Clouds() *Clouds {
	if e.clouds != nil {
		return e.clouds
	}
	if e.Task {
		e.clouds = NewClouds(Parse(os.Environ()), "/", e.Tools.writable)
	} else {
		e.clouds = NewClouds(e.Vars, e.Dir, e.Tools.writable)
	}
	return e.clouds
}

// Keys returns what a login gives now. As in AWS's tools for Node, a named profile comes before keys in the
// environment.
func (c *Clouds) Keys(login api.CloudLogin) (api.CloudKeys, error) {
	id, secret := c.vars["AWS_ACCESS_KEY_ID"], c.vars["AWS_SECRET_ACCESS_KEY"]
	if login.Cloud == api.AWS && id != "" && secret != "" && (login.Profile == "" || login.KeyID == id) {
		region := cmp.Or(c.vars["AWS_REGION"], c.vars["AWS_DEFAULT_REGION"])
		return api.CloudKeys{KeyID: id, Secret: secret, Token: c.vars["AWS_SESSION_TOKEN"], Region: region, Fixed: true}, nil
	}
	return c.ask(login.Cloud, login.Profile)
}

func (c *Clouds) ask(what, profile string) (keys api.CloudKeys, err error) {
	program, err := dirs.Program("agent-cloud")
	if err != nil {
		return keys, err
	}
	files, err := json.Marshal(c.pinned)
	if err != nil {
		return keys, err
	}
	out, err := c.tools.run("/", bytes.NewReader(files), program, what, profile)
	if err != nil {
		return keys, api.Errorf(api.Failed, "%w", err)
	}
	return keys, json.Unmarshal(out, &keys)
}

// giveCloudFiles puts a run's stand-ins where the clouds' SDKs look for a login, under whatever profile they
// are told to use.
func (e *Env) giveCloudFiles(given map[string]string, give func(name string, content []byte) string) {
	env := e.Vars
	if region := given[api.RegionVariable]; region != "" {
		region = cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"], region)
		env["AWS_REGION"], env["AWS_DEFAULT_REGION"] = region, region
	}
	if id := given["AWS_ACCESS_KEY_ID"]; strings.HasPrefix(id, api.StandInPrefix) {
		var file []byte
		for _, profile := range dirs.Unique([]string{"default", cmp.Or(env["AWS_PROFILE"], "default")}) {
			file = fmt.Appendf(file, "[%s]\naws_access_key_id = %s\naws_secret_access_key = %[2]s\n", profile, id)
		}
		env["AWS_SHARED_CREDENTIALS_FILE"], env["AWS_CONFIG_FILE"] = give("aws-credentials", file), give("aws-config", nil)
		env["AWS_EC2_METADATA_DISABLED"] = "true"
		if env["AWS_PROFILE"] != "" && !e.Task { // Node's SDK warns if it has both
			delete(env, "AWS_ACCESS_KEY_ID")
			delete(env, "AWS_SECRET_ACCESS_KEY")
		}
	} else if id != "" {
		delete(env, "AWS_PROFILE") // which would outrank the task's keys
	}
	if token := given["CLOUDSDK_AUTH_ACCESS_TOKEN"]; strings.HasPrefix(token, api.StandInPrefix) {
		const login = `{"type":"authorized_user","client_id":"agentctl","client_secret":%q,"refresh_token":%[1]q}`
		env["GOOGLE_APPLICATION_CREDENTIALS"] = give("google-login.json", fmt.Appendf(nil, login, token))
		env["METADATA_SERVER_DETECTION"] = "none"
	}
}
