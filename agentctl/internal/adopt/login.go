package adopt

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/broker/api"
)

// A Tool is a program whose logins can be adopted.
type Tool struct {
	// Find returns its logins: for the given hosts, or else for all that it has.
	Find func(ctx context.Context, hosts []string) []api.Secret
	// LogIn is how a user gets one.
	LogIn string
}

// ToolNamed returns the tool with that name, if there is one.
func ToolNamed(name string) (Tool, bool) {
	switch api.Login(name) {
	case api.LoginGH:
		return Tool{ghLogins, "gh auth login"}, true
	case api.LoginGit:
		return Tool{gitLogins, "git fetch, over HTTPS and with a credential helper set"}, true
	case api.LoginNPM:
		return Tool{npmLogins, "npm login"}, true
	}
	return Tool{}, false
}

// ask runs one of the user's tools, and returns "" if that fails. It runs
// outside any repository, whose settings an agent may have written.
func ask(ctx context.Context, input string, command ...string) string {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdin = "/", strings.NewReader(input)
	cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// lines returns a settings file's lines, or none if it cannot be read.
func lines(path string) []string {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := readText(path, f)
	return strings.Split(text, "\n")
}

func inHome(path string) string { return filepath.Join(os.Getenv("HOME"), path) }

func inConfig(path string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), inHome(".config")), path)
}

func login(tool api.Login, name, value string, hosts ...string) api.Secret {
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", r) {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
	name = strings.TrimRight(name[:min(len(name), api.MaxSecretName)], "_")
	return api.Secret{
		SecretInfo: api.SecretInfo{Name: name, Login: tool, SecretScope: api.SecretScope{Hosts: hosts}}, Value: value,
	}
}

// ghLogins names each secret after the variable that gh reads it from. There is
// one for github.com and one for an Enterprise Server.
func ghLogins(ctx context.Context, hosts []string) (secrets []api.Secret) {
	saved, host, depth := map[string]string{"github.com": ""}, "", 0
	for _, line := range lines(filepath.Join(cmp.Or(os.Getenv("GH_CONFIG_DIR"), inConfig("gh")), "hosts.yml")) {
		key, value, ok := strings.Cut(strings.TrimSpace(line), ":")
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		switch {
		case !ok || strings.HasPrefix(key, "#"):
		case indent == 0:
			host = strings.Trim(strings.TrimSuffix(strings.TrimSpace(line), ":"), `"'`)
			saved[host] = ""
		case key == "oauth_token" && (saved[host] == "" || indent < depth): // the active account's is outermost
			saved[host], depth = strings.Trim(value, ` "'`), indent
		}
	}
	if len(hosts) == 0 {
		hosts = slices.Sorted(maps.Keys(saved))
	}
	enterprise := false
	for _, host := range hosts {
		switch token := cmp.Or(ask(ctx, "", "gh", "auth", "token", "--hostname", host), saved[host]); {
		case token == "":
		case host == "github.com":
			secrets = append(secrets, login(api.LoginGH, "GH_TOKEN", token, "api.github.com", "github.com",
				"uploads.github.com"))
		case !enterprise:
			enterprise = true
			secrets = append(secrets, login(api.LoginGH, "GH_ENTERPRISE_TOKEN", token, host))
		}
	}
	return secrets
}

// gitLogins asks git's own credential helpers, which cannot list what they hold.
// So it asks about each host that the user's settings or the remotes here name.
func gitLogins(ctx context.Context, hosts []string) (secrets []api.Secret) {
	saved := map[string]*url.Userinfo{}
	words := slices.Concat(lines(inHome(".git-credentials")), lines(inConfig("git/credentials")))
	for key := range strings.FieldsSeq(ask(ctx, "", "git", "config", "--name-only", "--get-regexp", `^credential\.https://`)) {
		words = append(words, strings.TrimPrefix(strings.TrimSuffix(key, filepath.Ext(key)), "credential."))
	}
	if dir, err := os.Getwd(); err == nil {
		words = append(words, strings.Fields(ask(ctx, "", "git", "-C", dir, "config", "--get-regexp", `^remote\..*\.url$`))...)
	}
	for _, word := range words {
		if u, err := url.Parse(strings.TrimSpace(word)); err == nil && u.Scheme == "https" && saved[u.Host] == nil {
			saved[u.Host] = u.User
		}
	}
	if len(hosts) == 0 {
		hosts = slices.Sorted(maps.Keys(saved))
	}
	for _, host := range hosts {
		user := saved[host].Username()
		password, _ := saved[host].Password()
		for line := range strings.Lines(ask(ctx, "protocol=https\nhost="+host+"\n\n", "git", "credential", "fill")) {
			switch key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); key {
			case "username":
				user = value
			case "password":
				password = value
			}
		}
		// GitHub also takes a token as the user name, which runs would be shown.
		if password != "" && password != "x-oauth-basic" {
			s := login(api.LoginGit, "GIT_LOGIN_"+host, password, host)
			s.User = user
			secrets = append(secrets, s)
		} else if password != "" {
			secrets = append(secrets, login(api.LoginGit, "GIT_LOGIN_"+host, user, host))
		}
	}
	return secrets
}

// npmLogins reads the user's .npmrc, since npm refuses to print a credential.
func npmLogins(_ context.Context, hosts []string) (secrets []api.Secret) {
	settings := map[string]map[string]string{}
	for _, line := range lines(cmp.Or(os.Getenv("NPM_CONFIG_USERCONFIG"), os.Getenv("npm_config_userconfig"),
		inHome(".npmrc"))) {
		key, value, _ := strings.Cut(line, "=")
		key, scoped := strings.CutPrefix(strings.TrimSpace(key), "//")
		if i := strings.LastIndexByte(key, ':'); scoped && i > 0 {
			registry := strings.TrimSuffix(key[:i], "/")
			if settings[registry] == nil {
				settings[registry] = map[string]string{}
			}
			settings[registry][key[i+1:]] = npmValue(value)
		}
	}
	for _, registry := range slices.Sorted(maps.Keys(settings)) {
		host, path, _ := strings.Cut(registry, "/")
		keys := settings[registry]
		s := login(api.LoginNPM, "NPM_LOGIN_"+registry, keys["_authToken"], host)
		if s.Value == "" && keys["_auth"] != "" {
			s.User, s.Value, _ = strings.Cut(unbase64(keys["_auth"]), ":")
		} else if s.Value == "" {
			s.User, s.Value = keys["username"], unbase64(keys["_password"])
		}
		if path != "" {
			s.Paths = []string{"/" + path}
		}
		if s.Value != "" && (len(hosts) == 0 || slices.Contains(hosts, host)) {
			secrets = append(secrets, s)
		}
	}
	return secrets
}

func npmValue(value string) string {
	if end := strings.IndexAny(value, ";#"); end >= 0 && !strings.ContainsAny(value[:end], `"'`) {
		value = value[:end]
	}
	value = strings.Trim(value, " \t\"'")
	if strings.Contains(value, "${") {
		return os.ExpandEnv(value)
	}
	return value
}

func unbase64(s string) string {
	decoded, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		return ""
	}
	return string(decoded)
}
