package toolenv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/broker/api"
)

// The commands of agentctl that git in a run starts in place of ssh, and of the program that signs.
const (
	SSHHelper  = "git-ssh"
	SignHelper = "git-sign"
)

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
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := e.routeSigning(self); err != nil {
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

// Signer returns the format of the user's signatures, and the program that makes them.
func Signer(repo *gitrepo.Repository) (format, program string) {
	format = cmp.Or(repo.Get("gpg.format"), "openpgp")
	usual := map[string]string{"openpgp": cmp.Or(repo.Get("gpg.program"), "gpg"), "x509": "gpgsm", "ssh": "ssh-keygen"}
	return format, cmp.Or(repo.Get("gpg."+format+".program"), usual[format])
}

// routeSigning has git ask the broker for its signatures, unless the run may have been given a key's agent.
func (e *Env) routeSigning(self string) error {
	always := e.Repo.Enabled("commit.gpgsign") || e.Repo.Enabled("tag.gpgsign")
	switch {
	case e.Sandbox == nil, e.InRun:
		return nil
	case e.Sandbox.Signs:
	case len(e.Sandbox.Sockets) > 0:
		return nil
	case always:
		e.Say("git will not sign in this run, since your keys are hidden; to have it sign: agentctl share --signing")
	case e.Repo.Get("user.signingkey") == "":
		return nil
	}
	format, program := Signer(e.Repo)
	helper := filepath.Join(e.Scratch.Given(), SignHelper)
	e.Vars.ConfigureGit("gpg."+format+".program", helper)
	e.Vars.ConfigureGit("include.path", e.unsignedFile())
	e.Vars.ConfigureGit("user.signingkey", "chosen-outside") // or git would look for one
	script := fmt.Sprintf("#!/bin/sh\nexec %s %s %s \"$@\"\n", Quote(self), SignHelper, Quote(program))
	return errors.Join(os.WriteFile(helper, []byte(script), 0o700), e.SetSigning(e.Sandbox.Signs))
}

func (e *Env) unsignedFile() string { return filepath.Join(e.Scratch.Given(), "unsigned.gitconfig") }

// SetSigning says whether git, in a run that may have started, signs as its own settings say.
func (e *Env) SetSigning(on bool) error {
	settings := "[commit]\ngpgsign = false\n[tag]\ngpgsign = false\n"
	if on {
		settings = ""
	}
	return os.WriteFile(e.unsignedFile(), []byte(settings), 0o600)
}

// ConfigureGit overrides one of git's settings.
func (v Variables) ConfigureGit(key, value string) {
	n, _ := strconv.Atoi(v["GIT_CONFIG_COUNT"])
	v["GIT_CONFIG_KEY_"+strconv.Itoa(n)], v["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = key, value
	v["GIT_CONFIG_COUNT"] = strconv.Itoa(n + 1)
}
