package toolenv

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// npmLogin starts the variables that hold a registry's stand-in. A shell would
// drop such names, so they go in a file.
const npmLogin = "npm_config_//"

// npmSettings returns the user's own settings without their credentials, since
// their file is hidden, and moves the run's stand-ins there from the environment.
func (e *Env) npmSettings() string {
	own, _ := userfs.Local.Read(dirs.Resolve(cmp.Or(e.Vars["npm_config_userconfig"], e.Vars["NPM_CONFIG_USERCONFIG"],
		filepath.Join(e.Home, ".npmrc"))))
	settings := withoutNPMLogins(string(own))
	for _, name := range slices.Sorted(maps.Keys(e.Vars)) {
		if strings.HasPrefix(name, npmLogin) {
			settings += strings.TrimPrefix(name, "npm_config_") + "=" + e.Vars[name] + "\n"
			delete(e.Vars, name)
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
		key, value = strings.TrimSpace(key), gitrepo.WithoutLogin(strings.Trim(value, " \t\r\n\"'"))
		if key == "" || strings.ContainsAny(key[:1], "/_;#[") || key == "otp" || strings.HasSuffix(key, "proxy") ||
			namedAsSecret(key, value) {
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
func (e *Env) ghWrapper() string {
	if e.Sandbox == nil || e.InRun || e.Task ||
		cmp.Or(e.Vars["GH_TOKEN"], e.Vars["GH_ENTERPRISE_TOKEN"], e.Vars["GITHUB_TOKEN"]) != "" {
		return ""
	}
	gh := e.Tools.Find("gh")
	quoted, err := syntax.Quote(gh, syntax.LangPOSIX)
	if gh == "" || err != nil {
		return ""
	}
	return fmt.Sprintf(ghScript, quoted)
}
