package toolenv

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/broker/api"
)

// SSHHelper is the command of agentctl that git in a run starts in place of ssh.
const SSHHelper = "git-ssh"

// Quote makes text one word for any shell, as git does.
func Quote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`).Replace(text) + "'"
}

// SSHCommand is the command line with which git would start ssh.
func SSHCommand(env Variables, repo *gitrepo.Repository) string {
	return cmp.Or(env["GIT_SSH_COMMAND"], repo.Get("core.sshcommand"), Quote(cmp.Or(env["GIT_SSH"], "ssh")))
}

// routeGit sends git's SSH through the broker, and overrides the settings that cannot work in a run.
func (e *Env) routeGit(info *api.RunInfo) error {
	env := e.Vars
	if e.Repo.Get("http.proxy") != "" {
		env.ConfigureGit("http.proxy", info.Proxy)
	}
	if e.Sandbox != nil && len(e.Sandbox.Sockets) == 0 &&
		(e.Repo.Enabled("commit.gpgsign") || e.Repo.Enabled("tag.gpgsign")) {
		env.ConfigureGit("commit.gpgsign", "false")
		env.ConfigureGit("tag.gpgsign", "false")
		e.Say("git will not sign in this run, since your keys are hidden (grant their agent with --socket PATH)")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if e.InRun && env["GIT_SSH_COMMAND"] != "" {
		return nil
	}
	// One shell reads the option, and ssh hands its value to another.
	proxy := "ProxyCommand=" + Quote(strings.ReplaceAll(self, "%", "%%")) + " connect %h %p"
	tunnelled := SSHCommand(env, e.Repo) + " -o ControlPath=none -o " + Quote(proxy)
	env["GIT_SSH_COMMAND"], env["GIT_SSH_VARIANT"] = Quote(self)+" "+SSHHelper+" "+Quote(tunnelled), "ssh"
	return nil
}

// ConfigureGit overrides one of git's settings.
func (v Variables) ConfigureGit(key, value string) {
	n, _ := strconv.Atoi(v["GIT_CONFIG_COUNT"])
	v["GIT_CONFIG_KEY_"+strconv.Itoa(n)], v["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = key, value
	v["GIT_CONFIG_COUNT"] = strconv.Itoa(n + 1)
}
