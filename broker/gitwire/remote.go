package gitwire

import (
	"net"
	"net/url"
	"path"
	"strings"

	"agentctl/broker/netaddr"
)

// A Remote is where a repository is. See "GIT URLS" in git-fetch(1).
type Remote struct {
	SSH bool `json:"ssh,omitzero"`
	// User, Host, Port and Path are as git gives them to ssh. Only Host is never empty.
	User string `json:"user,omitzero"`
	Host string `json:"host"`
	Port string `json:"port,omitzero"`
	Path string `json:"path"`
}

// ParseRemote reads a URL, or [USER@]HOST:PATH. It reports false for a repository
// on this machine, and for an address that ssh could take for an option.
func ParseRemote(address string) (r Remote, ok bool) {
	if u, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		r = Remote{SSH: strings.Contains(u.Scheme, "ssh"), Host: u.Hostname(), Port: u.Port(), Path: u.Path}
		if r.SSH {
			r.User = u.User.Username()
		}
		if r.SSH && strings.HasPrefix(r.Path, "/~") {
			r.Path = r.Path[1:]
		}
	} else {
		login, rest, found := strings.Cut(address, ":")
		if bracketed, after, literal := strings.Cut(address, "]:"); literal {
			login, rest = strings.Replace(bracketed, "[", "", 1), after
		}
		if !found || strings.Contains(login, "/") || strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "//") {
			return Remote{}, false
		}
		r = Remote{SSH: true, Path: rest}
		r.User, r.Host = SplitLogin(login)
	}
	_, err := netaddr.ParseHost(r.Host)
	return r, err == nil && !strings.HasPrefix(r.Login(), "-") && !strings.HasPrefix(r.Path, "-")
}

// SplitLogin reads [USER@]HOST.
func SplitLogin(login string) (user, host string) {
	at := strings.LastIndexByte(login, '@')
	return login[:max(at, 0)], login[at+1:]
}

// Login is [USER@]HOST.
func (r Remote) Login() string { return strings.TrimPrefix(r.User+"@"+r.Host, "@") }

// Hostname is the host in the spelling that rules see.
func (r Remote) Hostname() string {
	host, _ := netaddr.ParseHost(r.Host)
	return host
}

// Repository names the repository however it is reached, as in git.example.com/team/app.
func (r Remote) Repository() string {
	host := r.Hostname()
	switch r.Port {
	case "", "22", "80", "443":
	default:
		host = net.JoinHostPort(host, r.Port)
	}
	return host + strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+r.Path), ".git"), "/")
}

// NameOf returns what a workspace with these remotes calls a repository, or "".
func NameOf(repository string, remotes map[string]string) (name string) {
	for candidate, address := range remotes {
		r, ok := ParseRemote(address)
		if ok && candidate != "" && r.Repository() == repository && (name == "" || candidate < name) {
			name = candidate
		}
	}
	return name
}
