package toolenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/store"
	"agentctl/platform/dirs"
)

// learned is what the user's tools said of their registries. It is a cache, named
// after its sources. One of another version is made again.
type learned struct {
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

// askRuby prints RubyGems' sources, the index that goes with its built-in one, and Bundler's mirrors.
const askRuby = `
Gem.configuration
puts Gem.sources.to_a, (Gem.sources.to_a & Gem.default_sources).map { |s| s.sub("//", "//index.") }
require "bundler"
puts Bundler.settings.all.grep(/^mirror\./).map { |key| Bundler.settings[key] }`

func registryTools() []registryTool {
	yarnPrefixes, yarnFiles := []string{"yarn_", "npm_config_"}, []string{".yarnrc", ".yarnrc.yml", ".npmrc"}
	pnpmPrefixes := []string{"pnpm_", "npm_config_"}
	pnpmFiles := []string{".npmrc", ".config/pnpm/rc", ".config/pnpm/config.yaml", "Library/Preferences/pnpm/rc"}
	return []registryTool{
		{
			[]string{"go", "env", "GOPROXY", "GOSUMDB"}, []string{"goproxy", "gosumdb", "goenv"},
			[]string{".config/go/env", "Library/Application Support/go/env"}, readGo,
		},
		{
			[]string{
				"npm", "config", "list", "--json", "--global", "--logs-max=0", "--update-notifier=false", "--cache=" + os.DevNull,
			}, []string{"npm_config_"}, []string{".npmrc"}, readNPM,
		},
		{
			[]string{"python3", "-I", "-B", "-c", askPip}, []string{"pip_"}, []string{
				".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf", "/etc/pip.conf",
			}, readPip,
		},
		// Yarn 1 and later ones name the setting differently, and each says "undefined" to the other's.
		{[]string{"yarn", "config", "get", "registry"}, yarnPrefixes, yarnFiles, readURLs},
		{[]string{"yarn", "config", "get", "npmRegistryServer"}, yarnPrefixes, yarnFiles, readURLs},
		{[]string{"pnpm", "config", "get", "registry"}, pnpmPrefixes, pnpmFiles, readURLs},
		{[]string{"pnpm", "config", "list", "--json"}, pnpmPrefixes, pnpmFiles, readNPM},
		{
			[]string{
				"uv", "pip", "compile", "--offline", "--no-cache", "--no-header", "--emit-index-url", "--emit-find-links", "-",
			}, []string{"uv_"}, []string{".config/uv/uv.toml", "/etc/uv/uv.toml"}, readURLs,
		},
		{
			[]string{"ruby", "-e", askRuby}, []string{"gem", "bundle_"},
			[]string{".gemrc", ".config/gem/gemrc", ".bundle/config", "/etc/gemrc"}, readURLs,
		},
	}
}

// readURLs takes every word, and learn keeps those that are URLs.
func readURLs(out []byte) learned { return learned{Registries: strings.Fields(string(out))} }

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
	var settings map[string]jsontext.Value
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
		line = strings.TrimSpace(line)
		if filepath.IsAbs(line) {
			found.Roots = append(found.Roots, line)
		} else {
			found.Registries = append(found.Registries, strings.Fields(line)...)
		}
	}
	return found
}

// learn asks the user's tools for their registries, from a directory in which no
// project's settings apply, unless it has asked them before.
func (e *Env) learn() (all learned) {
	tools := slices.DeleteFunc(registryTools(), func(t registryTool) bool { return e.Tools.Find(t.command[0]) == "" })
	file := store.File[learned]{
		Path: filepath.Join(e.Dirs.Cache, "registries", e.sources(tools)+".json"), Version: 1,
	}
	if cached, err := file.Read(); err == nil && dirs.Exists(file.Path) {
		return cached
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	complete := true
	for _, tool := range tools {
		asking.Go(func() {
			out, err := e.Tools.Ask("/", nil, tool.command[0], tool.command[1:]...)
			found := tool.read(out)
			mu.Lock()
			defer mu.Unlock()
			complete = complete && !errors.Is(err, context.DeadlineExceeded)
			for _, registry := range found.Registries {
				if strings.HasPrefix(registry, "https://") || strings.HasPrefix(registry, "http://") {
					all.Registries = append(all.Registries, gitrepo.WithoutLogin(registry))
				}
			}
			all.Roots = append(all.Roots, found.Roots...)
		})
	}
	asking.Wait()
	all.Registries = dirs.Unique(all.Registries)
	if complete {
		_ = file.Write(all) // or else the next launch asks again
	}
	return all
}

// sources digests whatever could change the tools' answers.
func (e *Env) sources(tools []registryTool) string {
	var text strings.Builder
	for _, tool := range tools {
		files := []string{e.Tools.Find(tool.command[0])}
		for _, file := range tool.files {
			files = append(append(files, gitrepo.Path(e.Home, e.Home, file)), e.Vars.Moved(file)...)
		}
		for _, pair := range e.Tools.Environ {
			name, value, _ := strings.Cut(pair, "=")
			if slices.ContainsFunc(tool.prefixes, func(prefix string) bool {
				return strings.HasPrefix(strings.ToLower(name), prefix)
			}) {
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
	return rundir.Digest(text.String())
}
