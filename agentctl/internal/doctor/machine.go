package doctor

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentctl/agentctl/internal/integrate"
	"agentctl/broker/config"
	"agentctl/broker/harness"
	"agentctl/broker/level"
)

// patience bounds the wait for a proxy or for sudo.
const patience = 5 * time.Second

func (e *examination) parentProxy() []Finding {
	const check = "parent proxy"
	proxy, source := config.ProxyURL(cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"))), "HTTPS_PROXY"
	if e.dirs.System && proxy != "" {
		return []Finding{found(check, Warn, "HTTPS_PROXY is set here, and a system broker ignores it").
			fix(`see that "proxy" is in the broker's own settings: agentctl config show`)}
	} else if e.dirs.System {
		return []Finding{found(check, OK, "none is set here; a system broker uses the one in its own settings, if any")}
	}
	// the broker reports a bad file
	if cfg, err := config.Watch(e.dirs.ConfigFile()).Get(); err == nil && cfg.Proxy != "" {
		proxy, source = cfg.Proxy, `"proxy" in `+e.dirs.ConfigFile()
	}
	u, err := proxy.Parse()
	switch {
	case err != nil:
		return []Finding{failed(check, err, "correct "+source)}
	case u == nil:
		return []Finding{found(check, OK, "none is set, so the gateway connects directly")}
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(e.ctx, "tcp", address)
	if err != nil {
		return []Finding{failed(check, err, "join the network that has "+u.Host+", or correct "+source)}
	}
	conn.Close()
	return []Finding{found(check, OK, "%s accepts connections (from %s)", u.Host, source)}
}

func (e *examination) harnesses() (findings []Finding) {
	for _, name := range integrate.Names() {
		h := harness.Named(name)
		in, err := integrate.Open(e.dirs, h.Name, e.workspace)
		var facts level.Facts
		if err == nil {
			facts, err = in.Facts(e.ctx)
		}
		install := "npm install -g " + h.Package + "@latest"
		switch {
		case err != nil:
			findings = append(findings, failed(h.Name, err, "agentctl integrations status "+h.Name))
		case !facts.Present:
			findings = append(findings, found(h.Name, Absent, "%s is not on PATH", h.Command).fix("if you want it: "+install))
		case facts.Version == "":
			findings = append(findings, found(h.Name, Warn, "`%s --version` gives no version", h.Command).fix(install))
		case level.Older(facts.Version, facts.Minimum):
			findings = append(findings,
				found(h.Name, Warn, "%s is older than %s, so its hook may not work", facts.Version, facts.Minimum).
					fix(install))
		default:
			findings = append(findings, found(h.Name, OK, "%s", facts.Version))
		}
	}
	return findings
}

// rootGroups are those whose members can become root without a password.
var rootGroups = []string{"docker", "lxd", "incus-admin", "libvirt", "disk"}

func (e *examination) waysToRoot() []Finding {
	var groups []string
	ids, _ := os.Getgroups()
	for _, id := range append(ids, os.Getegid()) {
		if group, err := user.LookupGroupId(strconv.Itoa(id)); err == nil {
			groups = append(groups, group.Name)
		}
	}
	ctx, cancel := context.WithTimeout(e.ctx, patience)
	defer cancel()
	// Listing runs nothing. -n never prompts, and -k ignores a recent password.
	sudo := exec.CommandContext(ctx, "/usr/bin/sudo", "-n", "-k", "-l")
	sudo.Env = []string{"LC_ALL=C"}
	rules, _ := sudo.Output() // it fails where every rule needs a password
	return waysToRoot(os.Geteuid(), groups, string(rules))
}

func waysToRoot(uid int, groups []string, sudoRules string) (findings []Finding) {
	const check, so = "root", ", so an agent outside a confined run can become root"
	if uid == 0 {
		return []Finding{found(check, Warn, "you are root, so an agent outside a confined run is too").
			fix("work as an ordinary user")}
	}
	if strings.Contains(sudoRules, "NOPASSWD") || strings.Contains(sudoRules, "!authenticate") {
		findings = append(findings, found(check, Warn, "sudo needs no password"+so).
			fix("find the rule with `sudo -l`, and remove its NOPASSWD with visudo"))
	}
	for _, group := range rootGroups {
		if slices.Contains(groups, group) {
			findings = append(findings, found(check, Warn, "you are in the %s group"+so, group).fix(`sudo gpasswd -d "$USER" `+group+", then log in again"))
		}
	}
	if len(findings) == 0 {
		return []Finding{found(check, OK, "no passwordless sudo, and no group that amounts to root")}
	}
	return findings
}
