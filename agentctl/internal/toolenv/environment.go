package toolenv

import (
	"cmp"
	_ "embed" // for the Node preload
	"encoding/pem"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

const (
	// gatewayVariable holds the start of the base URLs, for SDKs that ignore proxies.
	gatewayVariable = "AGENTCTL_GATEWAY"
	// BundleFile is the name of the given file that holds every root that the run trusts.
	BundleFile  = "ca-bundle.pem"
	preloadFlag = " --require "
	// unproxied keeps a server that the run starts for itself within its reach.
	unproxied = "localhost,127.0.0.1,::1,0.0.0.0"
)

var (
	// SystemRoots are where systems keep their bundle of certificates.
	SystemRoots = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	}
	proxyVariables = []string{
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy",
		// These outrank the files in which a user may have named another proxy.
		"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
	}
	rootVariables = slices.Concat(harness.Collect(rootsVariable), []string{
		"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
		"npm_config_cafile", "YARN_HTTPS_CA_FILE_PATH", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
		"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "BUNDLE_SSL_CA_CERT",
		"CONDA_SSL_VERIFY", "HEX_CACERTS_PATH", "NIX_SSL_CERT_FILE",
	})
)

func rootsVariable(h *harness.Harness) []string { return []string{h.RootsVariable} }

//go:embed fetch.cjs
var nodePreload []byte

// parentProxy is how this process would have reached the network.
func (e *Env) parentProxy() api.ParentProxy {
	either := func(name string) string { return cmp.Or(e.Vars[name], e.Vars[strings.ToLower(name)]) }
	return api.ParentProxy{
		HTTPS: either("HTTPS_PROXY"), HTTP: either("HTTP_PROXY"), NoProxy: either("NO_PROXY"), Roots: string(e.roots),
	}
}

// extraRoots returns the certificates that the user's tools trust besides the system's.
func (e *Env) extraRoots() (roots []byte) {
	named := append(slices.Clone(e.learned.Roots), e.Repo.Get("http.sslcainfo"))
	for _, name := range rootVariables {
		named = append(named, e.Vars[name])
	}
	for _, file := range dirs.Unique(named) {
		if file == "" || slices.Contains(SystemRoots, file) {
			continue
		}
		rest, _ := userfs.Local.Read(dirs.Resolve(file)) // its own tool will complain of a missing one
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" { // the file may hold a key as well
				roots = append(roots, pem.EncodeToMemory(block)...)
			}
		}
	}
	return roots
}

// writeBundle writes our root, the user's and the system's: a tunnelled host shows its
// own certificate.
func (e *Env) writeBundle(file, ours string) error {
	candidates := SystemRoots
	if e.InRun {
		candidates = append([]string{e.Vars["SSL_CERT_FILE"]}, candidates...)
	}
	var system []byte
	if i := slices.IndexFunc(candidates, dirs.Exists); i >= 0 {
		system, _ = os.ReadFile(candidates[i])
	}
	return rundir.Rewrite(file, 0o700, []byte(ours+"\n"+string(e.roots)+"\n"), system)
}

// Child routes every common tool through the gateway, and writes the
// files that its variables name.
func (e *Env) Child(info *api.RunInfo) ([]string, error) {
	env := e.Vars
	var failures []error
	give := func(name string, content []byte) string {
		file := filepath.Join(e.Scratch.Given(), name)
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
	bundle := filepath.Join(e.Scratch.Given(), BundleFile)
	failures = append(failures, e.writeBundle(bundle, info.CA))
	set(bundle, rootVariables...)
	set(info.Proxy, proxyVariables...)
	set(unproxied, "NO_PROXY", "no_proxy", "npm_config_noproxy")
	// a POST, which would make every install ask
	set("false", "npm_config_audit")
	if e.Sandbox == nil || e.InRun || runtime.GOOS != "linux" { // otherwise Node needs no proxy
		set("1", "NODE_USE_ENV_PROXY")
		outerRuns := preloadFlag + `"` + filepath.Dir(e.Scratch.Dir)
		options, _, _ := strings.Cut(" "+env["NODE_OPTIONS"], outerRuns)
		env["NODE_OPTIONS"] = strings.TrimSpace(options + preloadFlag + strconv.Quote(give("fetch.cjs", nodePreload)))
	}
	env[gatewayVariable] = "http://" + info.Gateway + "/" + info.Capability
	env[dirs.TokenVariable], env[dirs.RunVariable] = info.Token, info.ID
	env[dirs.SocketVariable] = cmp.Or(dirs.RunSocket(), e.Dirs.AgentSocket())
	if dirs.Resolve(env["PWD"]) != e.Dir || e.Sandbox != nil {
		env["PWD"] = e.Dir
	}
	failures = append(failures, e.routeGit(info))

	if e.Sandbox != nil {
		env[dirs.SocketVariable] = e.Sandbox.AgentSocket
		env["TMPDIR"] = e.Sandbox.Temp
		if agent := env["SSH_AUTH_SOCK"]; agent != "" && slices.Contains(e.Sandbox.Sockets, dirs.Resolve(agent)) {
			env["SSH_AUTH_SOCK"] = dirs.Resolve(agent)
		} else {
			delete(env, "SSH_AUTH_SOCK")
		}
	}
	maps.Copy(env, info.Env)
	e.giveCloudFiles(info.Env, give)
	e.aliasLocalModels()
	hasLogin := slices.ContainsFunc(slices.Collect(maps.Keys(env)), func(name string) bool {
		return strings.HasPrefix(name, npmLogin)
	})
	if e.Sandbox != nil || hasLogin {
		set(give("npmrc", []byte(e.npmSettings())), "npm_config_userconfig")
	}
	if script := e.ghWrapper(); script != "" {
		env["PATH"] = filepath.Dir(give("gh", []byte(script))) + ":" + env["PATH"]
	}
	e.reportWithheld(info.Env)
	return env.List(), errors.Join(failures...)
}
