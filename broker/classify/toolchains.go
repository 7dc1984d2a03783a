package classify

import "strings"

// installs reads a package manager's install, which downloads code and may run some.
func installs(c *call) {
	c.effect(&downloads)
	if c.has("-g --global --user --system --break-system-packages") {
		c.effect(&manages)
	}
}

var (
	dryRun   = []command{{names: "--dry-run", does: &loads}}
	formats  = []command{{names: "-w --write -i --in-place", operands: "write"}}
	inPlace  = []command{{names: "--check --diff --check-only", operands: "read"}}
	registry = "view info search outdated audit show ping whoami"
)

func goCommands() []command {
	const buildFlags = "-C=chdir -o=write -tags -ldflags -gcflags -run -skip -bench -count -timeout -p -parallel -coverprofile=write " +
		"-coverpkg -cpuprofile=write -memprofile=write -exec=shell -toolexec=shell -vettool=shell -mod -f"
	return []command{
		{names: "go", does: &runs, long: true, options: buildFlags, subs: []command{
			{names: "build vet fix fmt list", does: &builds, operands: "text"},
			{names: "doc version help", does: &inspects, operands: "text"},
			{names: "test", does: &loads, operands: "text"},
			{names: "run", does: &runs, operands: "rest", then: func(c *call) { c.mentions(c.operands) }},
			{names: "generate", does: &runs},
			{names: "get", does: &builds, operands: "text", then: installs},
			{names: "install", does: &loads, operands: "text", then: installs},
			{names: "mod work", does: &edits, operands: "text", subs: []command{{names: "download tidy vendor", does: &edits, operands: "text", then: installs}}},
			{names: "clean", does: &edits, operands: "text"},
			{names: "env", does: &inspects, operands: "text", when: []command{{names: "-w -u", does: &persists}}, then: goDirectory},
			{names: "tool", does: &runs, subs: []command{{names: "cover pprof nm objdump trace compile dist covdata", does: &builds}}},
		}},
		{names: "gofmt goimports gofumpt golines", long: true, operands: "read", options: "-r -local", when: formats},
		{names: "golangci-lint staticcheck govulncheck gopls revive errcheck deadcode gosec benchstat dupl gocyclo", does: &builds},
		{names: "gotestsum dlv", does: &loads},
		{names: "goreleaser", does: &publishes, when: []command{{names: "--snapshot", does: &runs}}, subs: []command{{names: "build check init healthcheck", does: &runs}}},
	}
}

// goDirectory prints where go keeps something by default.
func goDirectory(c *call) {
	dirs := map[string]string{"GOROOT": "/usr/local/go", "GOPATH": c.env.Home + "/go", "GOMODCACHE": c.env.Home + "/go/pkg/mod"}
	if dir, ok := dirs[c.operand(0)]; ok && len(c.args) == 1 && c.state.find("GOPATH") == nil && c.state.find(c.operand(0)) == nil {
		c.say(dir + "\n")
	}
}

func pythonCommands() []command {
	const pipOptions = "-r=read --requirement=read -c=read -e=address --editable=address -i=address --index-url=address " +
		"--extra-index-url=address -t=fill --target=fill --python"
	pip := []command{
		{names: "install download wheel sync compile", does: &loads, operands: "address", options: pipOptions, then: installs},
		{names: "uninstall", does: &loads, operands: "text"},
		{names: "list show freeze check cache debug inspect tree", does: &inspects, operands: "text"},
		{names: "index search", does: &downloads, operands: "text"},
		{names: "config", does: &persists, subs: []command{{names: "list get debug", does: &inspects}}},
	}
	return []command{
		{names: "pip", does: &runs, subs: pip},
		{names: "uv poetry pdm pipenv hatch rye pixi", does: &runs, options: "--directory=chdir -C=chdir --project --python -p", subs: []command{
			{names: "run", does: &loads, operands: "rest", options: "--with --extra --group --package --env-file=read -e", then: runsInEnvironment},
			{names: "add sync install lock update remove", does: &loads, operands: "address", then: installs},
			{names: "venv init build export version check tree show list env", does: &loads},
			{names: "pip", does: &runs, subs: pip},
			{names: "tool python", does: &manages, subs: []command{{names: "list dir find", does: &surveys}, {names: "run", does: &runs, operands: "wrapped"}}},
			{names: "publish", does: &publishes, when: dryRun},
		}},
		{names: "uvx pipx", does: &runs, operands: "wrapped", options: "--from --with --spec --python", subs: []command{
			{names: "run", does: &runs, operands: "wrapped"}, {names: "install upgrade list inject", does: &manages},
		}},
		{names: "conda mamba micromamba", does: &manages, options: "-n --name -p", subs: []command{
			{names: "run", does: &loads, operands: "wrapped"}, {names: "list info activate deactivate", does: &surveys},
		}},
		{names: "twine flit maturin", does: &loads, subs: []command{{names: "upload publish register", does: &publishes}}},
		{names: "pytest py.test unittest nosetests", does: &loads, options: "-k -m -p -n -W -c=read --rootdir --basetemp=remove --junitxml=write"},
		{names: "mypy pylint pyreverse flake8 sphinx-build sphinx pydoc mkdocs pdoc vulture", does: &loads},
		{names: "pyright pyflakes pycodestyle pydocstyle bandit ty py_compile compileall json.tool codespell pip-audit pipdeptree radon sqlfluff", does: &builds},
		{names: "ruff", does: &builds, subs: []command{{names: "format", operands: "write", here: true, options: "--config --line-length", when: inPlace},
			{names: "check", does: &builds, options: "--config --select --ignore", when: []command{{names: "--fix", operands: "write"}}}}},
		{names: "black isort", operands: "write", options: "-l --line-length --profile --config -t", when: inPlace},
		{names: "autopep8 yapf clang-format shfmt", operands: "read", when: formats},
		{names: "venv virtualenv", operands: "create", options: "-p --python --prompt"},
		{names: "coverage", does: &inspects, subs: []command{{names: "run", does: &runs}}},
		{names: "pre-commit lefthook husky", does: &runs, subs: []command{{names: "install init", does: &persists}}},
		{names: "django-admin django alembic", does: &runs, subs: []command{{names: "flush downgrade", does: &changes}}},
	}
}

func runsInEnvironment(c *call) {
	switch {
	case c.has("-m --module"):
		c.wrap(append([]string{"python", "-m"}, c.operands...))
	case strings.HasSuffix(c.operand(0), ".py") || c.operand(0) == "-":
		c.wrap(append([]string{"python"}, c.operands...))
	default:
		c.wrap(c.operands)
	}
}

func nodeCommands() []command {
	const execOptions = "-p --package -c=shell --call=shell"
	return []command{
		{names: "npm pnpm yarn bun", then: scriptOrTool, options: "--prefix=chdir -C=chdir --dir=chdir --cwd=chdir " +
			"--workspace --filter -F --registry=address --tag --access --otp --userconfig=read", subs: []command{
			{names: "install i ci add update up upgrade uninstall remove rm dedupe prune rebuild link", does: &loads, operands: "address", then: installs},
			{names: "test t", operands: "mention", then: func(c *call) {
				if c.name == "bun" { // its own runner, where the others run a script
					c.effect(&loads)
				} else {
					c.effect(&runs)
				}
			}},
			{names: "run run-script", does: &runs, operands: "target mention"},
			{names: "exec x dlx", does: &loads, operands: "rest", options: execOptions, then: packageBinary},
			{names: "ls list why explain root bin prefix help fund", does: &inspects, operands: "text"},
			{names: registry, does: &downloads, operands: "text"},
			{names: "pack version pkg", does: &loads},
			{names: "publish pub unpublish deprecate star", does: &publishes, when: dryRun},
			{names: "dist-tag owner access team org", does: &publishes, subs: []command{{names: "ls list", does: &downloads}}},
			{names: "npm", does: &runs, subs: []command{{names: "publish", does: &publishes}}},
			{names: "token login adduser logout", does: &reveals},
			{names: "config set", does: &configures, subs: []command{{names: "get list ls", does: &inspects, then: func(c *call) {
				if strings.Contains(c.plain, "_auth") {
					c.effect(&reveals)
				}
			}}}},
		}},
		{names: "npx pnpx bunx", does: &loads, operands: "rest", options: execOptions, then: packageBinary},
		{names: "vite next nuxt astro", does: &runs, subs: []command{{names: "build lint check", does: &loads}}},
		{names: "deno", does: &runs, subs: []command{
			{names: "fmt lint check doc info", does: &builds}, {names: "test", does: &loads}, {names: "publish deploy", does: &publishes, when: dryRun},
			{names: "run", does: &runs, operands: "address", then: func(c *call) {
				if strings.Contains(c.operand(0), "://") {
					c.effectBecause(&hidden, "deno runs what it downloads")
				}
			}},
			{names: "eval", operands: "text", then: func(c *call) { c.code(c.operand(0)) }},
		}},
		{names: "tsc tsgo biome oxlint esbuild swc dprint", does: &builds, options: "--outDir=fill --outdir=fill --outFile=write --outfile=write"},
		{names: "eslint stylelint jest vitest mocha ava playwright cypress vue-tsc svelte-check knip depcheck madge ts-prune publint " +
			"typedoc tsup rollup webpack tailwindcss postcss sass commitlint cspell nyc c8", does: &loads},
		{names: "prettier", does: &loads, operands: "read", options: "--config --parser --log-level", when: formats},
		{names: "lerna changeset vsce ovsx", does: &runs, subs: []command{{names: "publish unpublish", does: &publishes}}},
		{names: "semantic-release release-it np gh-pages", does: &publishes, when: dryRun},
		{names: "prisma", does: &runs, anywhere: true, subs: []command{{names: "deploy reset push", does: &changes}}},
	}
}

// packageBinary reads npx, whose command may carry a version.
func packageBinary(c *call) {
	if len(c.operands) == 0 {
		return
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(c.operands[0], "@biomejs/"), "@")
	if name == "" {
		c.effect(&runs)
		c.guess(c.operands[1:])
		return
	}
	c.wrap(append([]string{name}, c.operands[1:]...))
}

// scriptOrTool reads `yarn NAME` and its like, where NAME is no subcommand.
func scriptOrTool(c *call) {
	if c.evidence != c.name {
		return
	}
	if len(c.operands) == 0 && c.name == "yarn" {
		c.effect(&loads)
		installs(c)
		return
	}
	if c.effect(&runs); len(c.operands) == 0 {
		return
	}
	if c.name == "bun" && c.has("-e --eval") {
		c.code(c.operands[0])
	}
	c.named(c.operands[0])
	if tool := c.commands[c.operands[0]]; tool != nil && tool.does != &disrupts && c.name != "npm" {
		c.wrap(c.operands)
	} else if c.operands[0] == "workspace" || c.operands[0] == "workspaces" {
		c.named(c.operand(2) + "-" + c.operand(3))
	}
}

func buildCommands() []command {
	return []command{
		{names: "make gmake just task rake invoke ninja turbo nx", does: &runs, operands: "target",
			options: "-C=chdir --directory=chdir -f=read --file=read -j --eval", then: makefileInput},
		{names: "mise rtx asdf", does: &runs, operands: "target", options: "-C=chdir --cd=chdir", subs: []command{
			{names: "run r", does: &runs, operands: "target mention"},
			{names: "exec x", does: &loads, operands: "text", options: "-c=shell --command=shell", then: afterDashes},
			{names: "ls list current which where version doctor ls-remote", does: &inspects, operands: "text"},
			{names: "tasks", does: &inspects, subs: []command{{names: "run", does: &runs, operands: "target"}}},
		}},
		{names: "direnv", does: &runs, subs: []command{{names: "allow permit grant", does: &persists}, {names: "exec", does: &runs, operands: "text wrapped"}}},
		{names: "nvm fnm pyenv rbenv sdk rustup corepack volta", does: &manages, subs: []command{
			{names: "run", does: &manages, operands: "text wrapped"}, {names: "list ls show versions version which current", does: &surveys},
		}},
		{names: "cargo", does: &runs, options: "-p --package --manifest-path --features --target -j -Z --config --token", subs: []command{
			{names: "build b check c test t clippy doc bench nextest fix package", does: &loads, operands: "text"},
			{names: "fmt clean init new", does: &edits},
			{names: "add remove update fetch vendor generate-lockfile", does: &edits, operands: "text", then: installs},
			{names: "tree metadata version", does: &inspects},
			{names: "search info", does: &downloads, operands: "text"},
			{names: "install uninstall", does: &manages},
			{names: "publish yank owner release", does: &publishes, when: dryRun},
			{names: "login", does: &reveals},
		}},
		{names: "gcc g++ cc c++ clang clang++ rustc rustfmt javac javap kotlinc swiftc as ld protoc pkg-config", does: &builds,
			options: "-o=write -d -cp -I -L -B=opaque -wrapper=opaque -fplugin=opaque --plugin=opaque -processor=opaque"},
		{names: "java", does: &runs, long: true, when: []command{{names: "-version", does: &inert}}},
		{names: "mvn mvnw gradle gradlew sbt lein ant", does: &runs, operands: "target", then: func(c *call) {
			if c.anyOperand("release:perform uploadArchives jib jib:build") {
				c.effect(&publishes)
			}
		}},
		{names: "ctest bazel bazelisk meson xcodebuild scons buck2", does: &runs},
		{names: "cmake", does: &runs, then: func(c *call) {
			if c.has("-E") && among("rm remove*", c.operand(0)) {
				c.wrap(append([]string{"rm"}, c.operands[1:]...))
			}
		}},
	}
}

// makefileInput notices a build file that comes from a pipe.
func makefileInput(c *call) {
	if code, ok := c.stored(c.last("-f --file")); ok {
		c.unsure(code)
	}
	for _, rule := range c.given("--eval") {
		if _, recipe, ok := strings.Cut(rule, ";"); ok {
			c.maybeShell(recipe)
		}
	}
}
