package confine

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

// toolSettings are the files in the home that tools need in order to behave as they do
// outside. A run gets copies, without any credential.
var toolSettings = []string{
	".config/git/ignore", ".config/git/attributes", ".lfsconfig", ".config/jj/config.toml", ".hgrc",
	".config/go/env", ".cargo/config.toml", ".cargo/config", ".cargo/env", ".config/rustfmt/rustfmt.toml",
	".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/uv/.python-version", ".condarc",
	".config/pypoetry/config.toml", ".config/ruff/ruff.toml", ".yarnrc", ".gemrc", ".m2/toolchains.xml", mavenSettings,
	".config/mise/config.toml", ".tool-versions", ".nvmrc", ".node-version", ".python-version", ".ruby-version",
	".bazelrc", ".editorconfig", ".inputrc", ".ssh/config",
}

const mavenSettings = ".m2/settings.xml"

// A setting is a file that a run is given.
type setting struct {
	path string
	// copied says that the user's file at path is the start of it, and public that this
	// holds no credential, although it may seem to.
	copied, public bool
	// made is added, unless the user's text has key in it.
	made, key string
}

// gitPaths finds the settings of git's that name another file or directory.
var gitPaths = regexp.MustCompile(
	`(?im)^(?:\W*\[.*\])?\s*(path|excludesfile|attributesfile|template|templatedir|hookspath)\s*=\s*"?([^"#;\r\n]+)`)

// settings lists the user's files that the run gets. It shows what git's name.
func (c *Plan) settings() (all []setting) {
	for _, name := range toolSettings {
		all = append(all, setting{path: c.inHome(name), copied: true})
	}
	keys, _ := os.ReadDir(c.Home + "/.ssh")
	for _, key := range keys {
		if path := c.Home + "/.ssh/" + key.Name(); sensitive.Public(c.Home, path) && key.Name() != "config" {
			all = append(all, setting{path: path, copied: true, public: true})
		}
	}
	configs := []string{cmp.Or(c.Vars["GIT_CONFIG_GLOBAL"], c.Home+"/.gitconfig"), c.inHome(".config/git/config")}
	for i := 0; i < len(configs); i++ {
		all = append(all, setting{path: configs[i], copied: true})
		if dirs.WithinAny(c.Writable, c.resolver.Resolve(configs[i])) {
			continue // a run may have written it
		}
		text, _ := userfs.Local.Read(configs[i])
		for _, match := range gitPaths.FindAllStringSubmatch(string(text), -1) {
			key, value := strings.ToLower(match[1]), strings.TrimSpace(match[2])
			path := gitrepo.Path(c.Home, filepath.Dir(configs[i]), value)
			switch {
			case key == "path" && !slices.Contains(configs, path):
				configs = append(configs, path)
			case key != "path" && (filepath.IsAbs(value) || strings.HasPrefix(value, "~/")):
				c.show(path)
			}
		}
	}
	// A link from a setting to the workspace could be turned by a run to lead anywhere.
	return slices.DeleteFunc(all, func(s setting) bool {
		_, links := c.resolver.Trace(s.path)
		return slices.ContainsFunc(links, func(link string) bool { return dirs.WithinAny(c.Writable, link) })
	})
}

func (s setting) content() (content []byte, err error) {
	if s.copied {
		content, _ = userfs.Local.Read(s.path) // its own tool cannot read it either
	}
	if strings.HasSuffix(s.path, mavenSettings) {
		content = mavenRepositories(content)
	}
	if !s.public && len(content) > 0 {
		if content, err = toolenv.WithoutCredentials(content); err != nil {
			return nil, err
		}
	}
	if s.key == "" || !bytes.Contains(content, []byte(s.key)) {
		content = append(content, s.made...)
	}
	return content, nil
}

// mavenRepositories keeps only the parts of Maven's settings that say where it fetches from.
func mavenRepositories(settings []byte) []byte {
	type verbatim struct {
		Text string `xml:",innerxml"`
	}
	var kept struct {
		XMLName  xml.Name  `xml:"settings"`
		Offline  *verbatim `xml:"offline"`
		Mirrors  *verbatim `xml:"mirrors"`
		Groups   *verbatim `xml:"pluginGroups"`
		Active   *verbatim `xml:"activeProfiles"`
		Profiles []struct {
			ID           string    `xml:"id"`
			Activation   *verbatim `xml:"activation"`
			Repositories *verbatim `xml:"repositories"`
			Plugins      *verbatim `xml:"pluginRepositories"`
		} `xml:"profiles>profile"`
	}
	decoder := xml.NewDecoder(bytes.NewReader(settings))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	_ = decoder.Decode(&kept) // what cannot be read is left out
	text, _ := xml.MarshalIndent(kept, "", "  ")
	return text
}
