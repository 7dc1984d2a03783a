package confine

import (
	"cmp"
	"path/filepath"
	"strings"
)

// A toolHome is where a tool keeps what it fetches, builds or installs.
type toolHome struct {
	// variable moves it from usual, which is in the home.
	variable, usual string
	// parts are all that is shown of it, where the rest may hold credentials or projects.
	parts string
}

// caches hold only what can be fetched or built again.
var caches = []toolHome{
	{"XDG_CACHE_HOME", usualCaches, ""}, {"", usualCaches, ""}, // many tools use it whatever the variable says
	{"GOCACHE", "", ""}, {"GOMODCACHE", "", ""}, {"GOPATH", "go", "pkg"},
	{"PIP_CACHE_DIR", "", ""}, {"UV_CACHE_DIR", "", ""}, {"CCACHE_DIR", ".ccache", ""},
	{"npm_config_cache", ".npm", ""}, {"YARN_GLOBAL_FOLDER", ".yarn/berry", ""},
	{"BUN_INSTALL_CACHE_DIR", ".bun/install/cache", ""}, {"", ".pnpm-store", ""},
	{"CARGO_HOME", ".cargo", "registry git"}, {"GRADLE_USER_HOME", ".gradle", "caches wrapper jdks"},
	{"", ".m2", "repository wrapper"}, {"", ".ivy2/cache", ""}, {"", ".sbt/boot", ""},
	{"NUGET_PACKAGES", ".nuget/packages", ""}, {"PUB_CACHE", ".pub-cache", "hosted git"}, {"", ".hex/packages", ""},
}

// toolchains are what version managers and package managers install.
var toolchains = []toolHome{
	{"", ".local/bin", ""}, {"", ".local/lib", ""}, {"GOBIN", "", ""}, {"GOPATH", "go", "bin"},
	{"CARGO_HOME", ".cargo", "bin"}, {"RUSTUP_HOME", ".rustup", ""},
	{"NVM_DIR", ".nvm", ""}, {"FNM_DIR", ".local/share/fnm", ""}, {"VOLTA_HOME", ".volta", ""},
	{"", ".npm-global", ""}, {"PNPM_HOME", usualPnpm, ""}, {"BUN_INSTALL", ".bun", "bin install/global"},
	{"", ".deno/bin", ""}, {"PYENV_ROOT", ".pyenv", ""}, {"PIPX_HOME", ".local/share/pipx", ""},
	{"", ".local/share/uv", ""}, {"UV_PYTHON_INSTALL_DIR", "", ""}, {"UV_TOOL_DIR", "", ""},
	{"MISE_DATA_DIR", ".local/share/mise", ""}, {"MISE_STATE_DIR", ".local/state/mise", ""},
	{"ASDF_DATA_DIR", ".asdf", ""}, {"SDKMAN_DIR", ".sdkman", ""}, {"", ".jdks", ""},
	{"RBENV_ROOT", ".rbenv", ""}, {"GEM_HOME", ".gem/ruby", ""}, {"", ".local/share/gem/ruby", ""},
	{"", ".ghcup", ""}, {"OPAMROOT", ".opam", ""}, {"ELAN_HOME", ".elan", ""}, {"", ".dotnet/tools", ""},
}

// personalCaches hold what a person has looked at or typed, and nothing that a build needs.
var personalCaches = []string{
	".cache/mozilla", ".cache/thunderbird", ".cache/google-chrome", ".cache/chromium", ".cache/BraveSoftware",
	".cache/microsoft-edge", ".cache/thumbnails", ".cache/evolution", ".cache/tracker3", ".cache/JetBrains",
	".cache/keepassxc", ".cache/gh", ".npm/_logs",
}

// paths returns the directories of a tool's that are shown.
func (c *Plan) paths(t toolHome) (paths []string) {
	// GOPATH may be a list, and npm takes its variables in either case.
	top, _, _ := strings.Cut(cmp.Or(c.Vars[t.variable], c.Vars[strings.ToUpper(t.variable)]), ":")
	switch {
	case filepath.IsAbs(top):
	case t.usual == "":
		return nil
	default:
		top = c.inHome(t.usual)
	}
	for part := range strings.SplitSeq(t.parts, " ") {
		paths = append(paths, filepath.Join(top, part))
	}
	return paths
}

// inHome returns where a path is that is usually in the home.
func (c *Plan) inHome(usual string) string {
	return append(c.Vars.Moved(usual), filepath.Join(c.Home, usual))[0]
}
