package launch

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/userfs"
)

// npmLogin starts the variables that hold a registry's stand-in. A shell would
// drop such names, so they go in a file.
const npmLogin = "npm_config_//"

// npmSettings returns the user's own settings without their credentials, since
// their file is hidden, and moves the run's stand-ins there from the environment.
func (l *launch) npmSettings() string {
	own, _ := userfs.Local.Read(resolve(cmp.Or(l.env["npm_config_userconfig"], l.env["NPM_CONFIG_USERCONFIG"], filepath.Join(l.home, ".npmrc"))))
	settings := withoutNPMLogins(string(own))
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		if strings.HasPrefix(name, npmLogin) {
			settings += strings.TrimPrefix(name, "npm_config_") + "=" + l.env[name] + "\n"
			delete(l.env, name)
		}
	}
	return settings
}

// withoutNPMLogins drops comments too: an old token is often kept in one.
func withoutNPMLogins(npmrc string) string {
	var kept strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(npmrc, "\ufeff"), "\r", "\n")) {
		key, value, assigned := strings.Cut(line, "=")
		if !assigned {
			value = "true"
		}
		value, _, _ = strings.Cut(strings.ReplaceAll(value, " ;", " #"), " #")
		key, value = strings.TrimSpace(key), withoutLogin(strings.Trim(value, " \t\r\n\"'"))
		if key == "" || strings.ContainsAny(key[:1], "/_;#[") || key == "otp" || strings.HasSuffix(key, "proxy") || namedAsSecret(key, value) {
			continue
		}
		fmt.Fprintf(&kept, "%s=%s\n", key, value)
	}
	return kept.String()
}

// ghScript runs gh, and explains its status for a missing login. It makes no
// request then, so the gateway cannot.
const ghScript = `#!/bin/sh
%s "$@"
status=$?
[ $status != 4 ] || echo "agentctl: your gh login is hidden from this run; in your own terminal, run: agentctl secret import gh" >&2
exit $status
`

// ghWrapper returns the script that stands in for gh, or "" if none is needed.
func (l *launch) ghWrapper() string {
	if l.policy == nil || l.inRun || l.Task != "" || cmp.Or(l.env["GH_TOKEN"], l.env["GH_ENTERPRISE_TOKEN"], l.env["GITHUB_TOKEN"]) != "" {
		return ""
	}
	gh := l.findTool("gh")
	quoted, err := syntax.Quote(gh, syntax.LangPOSIX)
	if gh == "" || err != nil {
		return ""
	}
	return fmt.Sprintf(ghScript, quoted)
}
