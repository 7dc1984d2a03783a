package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/netaddr"
	"agentctl/platform/durable"
)

const (
	learnedVersion = 1
	// toolLimit is how long one of the user's tools has to answer.
	toolLimit = 20 * time.Second
)

// learned is what the user's tools said of their registries. It is a cache, named
// after its sources. One of another version is made again.
type learned struct {
	Version    int      `json:"version"`
	Registries []string `json:"registries"`
	// Roots are the CA files that the tools are set to use.
	Roots []string `json:"roots"`
}

// A registryTool is a package manager that can be asked where it fetches from.
type registryTool struct {
	command []string
	// prefixes are of its variables, in lower case, and files are in the home.
	prefixes, files []string
	read            func(out []byte) learned
}

// askPip prints pip's indexes, which include its built-in one unless that is replaced.
const askPip = `
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
o, _ = create_command("install").parse_args([])
print(o.index_url, *o.extra_index_urls, *o.find_links)
if PyPI.simple_url in [u.rstrip("/") for u in [o.index_url, *o.extra_index_urls]]: print("https://" + PyPI.file_storage_domain)
print(o.cert or "")`

func registryTools() []registryTool {
	return []registryTool{
		{[]string{"go", "env", "GOPROXY", "GOSUMDB"}, []string{"goproxy", "gosumdb", "goenv"}, []string{".config/go/env", "Library/Application Support/go/env"}, readGo},
		{[]string{"npm", "config", "list", "--json", "--global", "--logs-max=0", "--update-notifier=false", "--cache=" + os.DevNull}, []string{"npm_config_"}, []string{".npmrc"}, readNPM},
		{[]string{"python3", "-I", "-B", "-c", askPip}, []string{"pip_"}, []string{".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf", "/etc/pip.conf"}, readPip},
	}
}

func readGo(out []byte) (found learned) {
	proxies, sums, _ := strings.Cut(string(out), "\n")
	found.Registries = strings.FieldsFunc(proxies, func(r rune) bool { return r == ',' || r == '|' })
	if words := strings.Fields(sums); len(words) > 1 {
		found.Registries = append(found.Registries, words[1])
	} else if len(words) == 1 && words[0] != "off" {
		name, _, _ := strings.Cut(words[0], "+")
		found.Registries = append(found.Registries, "https://"+name)
	}
	return found
}

func readNPM(out []byte) (found learned) {
	var settings object
	_ = json.Unmarshal(out, &settings) // what cannot be read teaches nothing
	for name, raw := range settings {
		var value string
		if json.Unmarshal(raw, &value) != nil || value == "" {
			continue
		}
		if name == "registry" || strings.HasSuffix(name, ":registry") {
			found.Registries = append(found.Registries, value)
		} else if name == "cafile" {
			found.Roots = append(found.Roots, value)
		}
	}
	return found
}

func readPip(out []byte) (found learned) {
	for line := range strings.Lines(string(out)) {
		if line = strings.TrimSpace(line); filepath.IsAbs(line) {
			found.Roots = append(found.Roots, line)
		} else {
			found.Registries = append(found.Registries, strings.Fields(line)...)
		}
	}
	return found
}

// learn asks the user's tools for their registries, from a directory in which no
// project's settings apply, unless it has asked them before.
func (l *launch) learn() (all learned) {
	tools := slices.DeleteFunc(registryTools(), func(t registryTool) bool { return l.findTool(t.command[0]) == "" })
	file := filepath.Join(l.dirs.Cache, "registries", l.sources(tools)+".json")
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &all) == nil && all.Version == learnedVersion {
		return all
	}
	all = learned{Version: learnedVersion}
	var mu sync.Mutex
	var asking sync.WaitGroup
	complete := true
	for _, tool := range tools {
		asking.Go(func() {
			out, err := l.ask("/", nil, tool.command[0], tool.command[1:]...)
			found := tool.read(out)
			mu.Lock()
			defer mu.Unlock()
			complete = complete && !errors.Is(err, context.DeadlineExceeded)
			for _, registry := range found.Registries {
				if strings.HasPrefix(registry, "https://") || strings.HasPrefix(registry, "http://") {
					all.Registries = append(all.Registries, withoutLogin(registry))
				}
			}
			all.Roots = append(all.Roots, found.Roots...)
		})
	}
	asking.Wait()
	all.Registries = unique(all.Registries)
	if data, err := json.Marshal(all); err == nil && complete && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = durable.WriteFile(file, data, 0o600) // or else the next launch asks again
	}
	return all
}

// reportUnrouted gives the route that each registry at a private address lacks.
// A client does not ask the gateway for localhost, so no refusal would name it.
func (l *launch) reportUnrouted(routes []api.Route) {
	if l.policy == nil || l.notes.quiet {
		return
	}
	for _, registry := range l.learned.Registries {
		u, err := url.Parse(registry)
		if err != nil {
			continue
		}
		at, err := netaddr.ParseTarget(u.Host, map[string]uint16{"http": 80, "https": 443}[u.Scheme])
		routed := func(r api.Route) bool { return r.Host == at.Host && (r.Port == 0 || r.Port == at.Port) }
		if err == nil && netaddr.SpaceOfHost(at.Host) == netaddr.Private && !slices.ContainsFunc(routes, routed) {
			l.notes.say(fmt.Sprintf(`the registry %s is at a private address; to reach it, add {"host": %q, "address": %q} to "routes" in %s`,
				registry, at, u.Scheme+"://"+at.String(), l.dirs.ConfigFile()))
		}
	}
}

// sources digests whatever could change the tools' answers.
func (l *launch) sources(tools []registryTool) string {
	var text strings.Builder
	for _, tool := range tools {
		files := []string{l.findTool(tool.command[0])}
		for _, file := range tool.files {
			files = append(append(files, l.gitPath(l.home, file)), l.moved(file)...)
		}
		for _, pair := range l.Environ {
			name, value, _ := strings.Cut(pair, "=")
			if slices.ContainsFunc(tool.prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }) {
				fmt.Fprintln(&text, pair)
				files = append(files, value)
			}
		}
		for _, file := range files {
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				fmt.Fprintln(&text, file, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return digest(text.String())
}

// trustedPath is the PATH without the directories that a run could have written.
func (l *launch) trustedPath() []string {
	var r resolver
	return slices.DeleteFunc(filepath.SplitList(l.env["PATH"]), func(dir string) bool {
		return !filepath.IsAbs(dir) || withinAny(l.writable, r.resolve(dir))
	})
}

// findTool returns the path of a program that the launcher may run, or "".
func (l *launch) findTool(name string) string {
	for _, dir := range l.toolPath {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !withinAny(l.writable, resolve(program)) {
			return program
		}
	}
	return ""
}

// ask runs one of the user's tools, outside the sandbox, for its output.
func (l *launch) ask(dir string, input io.Reader, name string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, l.findTool(name), args...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = dir, input, &complaint, time.Second
	cmd.Env = append(slices.Clone(l.Environ), "PATH="+strings.Join(l.toolPath, ":"), "GOTOOLCHAIN=local", "GOFLAGS=", "NODE_OPTIONS=",
		"TEST_TELEMETRY_DIR="+os.DevNull) // or go would leave its counters in the home
	out, err := cmd.Output()
	if err != nil && complaint.Len() > 0 {
		err = errors.New(strings.TrimSpace(complaint.String()))
	}
	return out, errors.Join(err, ctx.Err())
}

// withoutLogin removes the user and password from a web URL.
func withoutLogin(address string) string {
	if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return address
}
