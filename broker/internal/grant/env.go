package grant

import (
	"cmp"
	"encoding/base64"
	"strings"

	"agentctl/broker/api"
)

// noLogin is git's credential helper of last resort in a sandbox.
const noLogin = `!f() { test "$1" != get || echo "agentctl: your git logins are hidden from this run; in your own terminal, run: agentctl secret import git" >&2; }; f`

// taskGit stops git, in a task, from running what an agent may have written or
// from handing the credential to a helper that stores it.
var taskGit = [][2]string{
	{"core.hooksPath", "/dev/null"},
	{"core.fsmonitor", "false"},
	{"core.askPass", ""},
	{"protocol.ext.allow", "never"},
	{"credential.helper", ""},
}

// Env returns the variables through which the run's tools find their
// credentials: stand-ins, and for a direct task the values themselves.
func (s *Set) Env(confined bool) map[string]string {
	env := map[string]string{}
	var git [][2]string
	if s.task {
		git = append(git, taskGit...)
	}
	for _, g := range s.grants {
		if g.ctx.Err() != nil {
			continue
		}
		if g.kind == forTask && !s.task {
			continue // a run nested in a task is given the task's secrets only by --env
		}
		if g.isCloud(api.AWS) {
			g.awsEnv(env)
			continue
		}
		given := cmp.Or(g.standIn, g.secret.Value)
		if g.kind != forLogin || g.secret.Login == api.LoginGH {
			env[g.secret.Name] = given
		}
		for _, host := range g.secret.Hosts {
			if g.secret.Login == api.LoginNPM {
				registry := "npm_config_//" + strings.TrimSuffix(host+cmp.Or(g.secret.Paths...), "/") + "/:"
				if g.secret.User == "" {
					env[registry+"_authToken"] = given
				} else {
					env[registry+"username"] = g.secret.User
					env[registry+"_password"] = base64.StdEncoding.EncodeToString([]byte(given))
				}
				continue
			}
			key := "credential.https://" + host
			git = append(git,
				[2]string{key + ".username", cmp.Or(g.secret.User, "x-access-token")},
				[2]string{key + ".helper", ""},
				[2]string{key + ".helper", `!f() { test "$1" != get || printf 'password=%s\n' "` + cmp.Or(g.standIn, "$"+g.secret.Name) + `"; }; f`})
		}
	}
	if confined && !s.task {
		git = append(git, [2]string{"credential.helper", noLogin})
	}
	if len(git) > 0 {
		env["GIT_CONFIG_PARAMETERS"] = gitParameters(git)
	}
	return env
}

// gitParameters spells settings as git itself passes -c on to its children.
func gitParameters(settings [][2]string) string {
	quote := strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`)
	words := make([]string, len(settings))
	for i, s := range settings {
		words[i] = "'" + quote.Replace(s[0]+"="+s[1]) + "'"
	}
	return strings.Join(words, " ")
}
