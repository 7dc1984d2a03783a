package launch

import (
	"bytes"
	"cmp"
	_ "embed" // for the Node preload
	"encoding/pem"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentctl/broker/api"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

const (
	// gatewayVariable holds the start of the base URLs, for SDKs that ignore proxies.
	gatewayVariable = "AGENTCTL_GATEWAY"
	preloadFlag     = " --require "
	// unproxied keeps a server that the run starts for itself within its reach.
	unproxied = "localhost,127.0.0.1,::1,0.0.0.0"
)

var (
	proxyVariables = []string{
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy",
		// These outrank the files in which a user may have named another proxy.
		"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
	}
	rootVariables = []string{
		"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
		"npm_config_cafile", "YARN_HTTPS_CA_FILE_PATH", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "CODEX_CA_CERTIFICATE",
		"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "BUNDLE_SSL_CA_CERT",
		"CONDA_SSL_VERIFY", "HEX_CACERTS_PATH", "NIX_SSL_CERT_FILE",
	}
)

//go:embed fetch.cjs
var nodePreload []byte

// parentProxy is how this process would have reached the network.
func (l *launch) parentProxy() api.ParentProxy {
	either := func(name string) string { return cmp.Or(l.env[name], l.env[strings.ToLower(name)]) }
	return api.ParentProxy{HTTPS: either("HTTPS_PROXY"), HTTP: either("HTTP_PROXY"), NoProxy: either("NO_PROXY"), Roots: string(l.roots)}
}

// extraRoots returns the certificates that the user's tools trust besides the system's.
func (l *launch) extraRoots() (roots []byte) {
	named := append(slices.Clone(l.learned.Roots), l.repo.get("http.sslcainfo"))
	for _, name := range rootVariables {
		named = append(named, l.env[name])
	}
	for _, file := range unique(named) {
		if file == "" || slices.Contains(systemRoots, file) {
			continue
		}
		rest, _ := userfs.Local.Read(resolve(file)) // its own tool will complain of a missing one
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" { // the file may hold a key as well
				roots = append(roots, pem.EncodeToMemory(block)...)
			}
		}
	}
	return roots
}

// bundle is the system's roots, the user's and ours: a tunnelled host shows its
// own certificate.
func (l *launch) bundle(ours string) []byte {
	candidates := systemRoots
	if l.inRun {
		candidates = append([]string{l.env["SSL_CERT_FILE"]}, candidates...)
	}
	var system []byte
	if i := slices.IndexFunc(candidates, exists); i >= 0 {
		system, _ = os.ReadFile(candidates[i])
	}
	return bytes.Join([][]byte{[]byte(ours), l.roots, system}, []byte("\n"))
}

// childEnvironment routes every common tool through the gateway, and writes the
// files that its variables name.
func (l *launch) childEnvironment(info *api.RunInfo) ([]string, error) {
	env := l.env
	var failures []error
	give := func(name string, content []byte) string {
		file := filepath.Join(l.scratch.given(), name)
		failures = append(failures, os.WriteFile(file, content, 0o700))
		return file
	}
	set := func(value string, names ...string) {
		for _, name := range names {
			if strings.HasPrefix(name, "npm_") {
				delete(env, strings.ToUpper(name))
			}
			env[name] = value
		}
	}
	set(give("ca-bundle.pem", l.bundle(info.CA)), rootVariables...)
	set(info.Proxy, proxyVariables...)
	set(unproxied, "NO_PROXY", "no_proxy", "npm_config_noproxy")
	set("1", "NODE_USE_ENV_PROXY")
	set("false", "npm_config_audit")                                                                   // a POST, which would make every install ask
	options, _, _ := strings.Cut(" "+env["NODE_OPTIONS"], preloadFlag+`"`+filepath.Dir(l.scratch.dir)) // without a parent run's
	env["NODE_OPTIONS"] = strings.TrimSpace(options + preloadFlag + strconv.Quote(give("fetch.cjs", nodePreload)))
	env[gatewayVariable] = "http://" + info.Gateway + "/" + info.Capability
	env[dirs.TokenVariable], env[dirs.RunVariable] = info.Token, info.ID
	env[dirs.SocketVariable] = cmp.Or(dirs.RunSocket(), l.dirs.AgentSocket())
	if resolve(env["PWD"]) != l.Dir || l.policy != nil {
		env["PWD"] = l.Dir
	}
	failures = append(failures, l.routeGit(info))

	if l.policy != nil {
		env[dirs.SocketVariable] = l.agentSocket()
		env["TMPDIR"] = l.privateTemp()
		if agent := env["SSH_AUTH_SOCK"]; agent != "" && slices.Contains(l.policy.Sockets, resolve(agent)) {
			env["SSH_AUTH_SOCK"] = resolve(agent)
		} else {
			delete(env, "SSH_AUTH_SOCK")
		}
	}
	maps.Copy(env, info.Env)
	hasLogin := slices.ContainsFunc(slices.Collect(maps.Keys(env)), func(name string) bool { return strings.HasPrefix(name, npmLogin) })
	if l.policy != nil || hasLogin {
		set(give("npmrc", []byte(l.npmSettings())), "npm_config_userconfig")
	}
	if script := l.ghWrapper(); script != "" {
		env["PATH"] = filepath.Dir(give("gh", []byte(script))) + ":" + env["PATH"]
	}
	l.reportWithheld(info.Env)
	return env.list(), errors.Join(failures...)
}

// routeGit sends git's SSH through the gateway, and overrides the settings that cannot work in a run.
func (l *launch) routeGit(info *api.RunInfo) error {
	env := l.env
	if l.repo.get("http.proxy") != "" {
		env.configureGit("http.proxy", info.Proxy)
	}
	if l.policy != nil && len(l.policy.Sockets) == 0 && (l.repo.enabled("commit.gpgsign") || l.repo.enabled("tag.gpgsign")) {
		env.configureGit("commit.gpgsign", "false")
		env.configureGit("tag.gpgsign", "false")
		l.notes.say("git will not sign in this run, since your keys are hidden (grant their agent with --socket PATH)")
	}
	if l.inRun && env["GIT_SSH_COMMAND"] != "" {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// One shell reads the option, and ssh hands its value to another.
	option, err := syntax.Quote(strings.ReplaceAll(self, "%", "%%"), syntax.LangPOSIX)
	if err == nil {
		option, err = syntax.Quote("ProxyCommand="+option+" connect %h %p", syntax.LangPOSIX)
	}
	env["GIT_SSH_COMMAND"] = cmp.Or(env["GIT_SSH_COMMAND"], l.repo.get("core.sshcommand"), "ssh") + " -o ControlPath=none -o " + option
	return err
}

// configureGit overrides one of git's settings.
func (e environment) configureGit(key, value string) {
	n, _ := strconv.Atoi(e["GIT_CONFIG_COUNT"])
	e["GIT_CONFIG_KEY_"+strconv.Itoa(n)], e["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = key, value
	e["GIT_CONFIG_COUNT"] = strconv.Itoa(n + 1)
}

// temporary lists the directories that the command may take for scratch.
func (l *launch) temporary() []string {
	if l.policy != nil {
		return []string{l.privateTemp()}
	}
	return unique([]string{resolve("/tmp"), resolve(cmp.Or(l.env["TMPDIR"], "/tmp"))})
}
