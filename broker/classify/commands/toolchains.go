package commands

var (
	dryRun   = []Row{{Names: "--dry-run", Does: "loads"}}
	formats  = []Row{{Names: "-w --write -i --in-place", Operands: "write"}}
	inPlace  = []Row{{Names: "--check --diff --check-only", Operands: "read"}}
	registry = "view info search outdated audit show ping whoami"
)

func goRows() []Row {
	const buildFlags = "-C=chdir -o=write -tags -ldflags -gcflags -run -skip -bench -count -timeout -p -parallel " +
		"-coverprofile=write -coverpkg -cpuprofile=write -memprofile=write -exec=shell -toolexec=shell " +
		"-vettool=shell -mod -f"
	return []Row{
		{Names: "go", Does: "runs", Long: true, Options: buildFlags, Subs: []Row{
			{Names: "build vet fix fmt list", Does: "builds", Operands: "text"},
			{Names: "doc version help", Does: "inspects", Operands: "text"},
			{Names: "test", Does: "loads", Operands: "text"},
			{Names: "run", Does: "runs", Operands: "rest", Then: "mentionsOperands"},
			{Names: "generate", Does: "runs"},
			{Names: "get", Does: "builds", Operands: "text", Then: "installs"},
			{Names: "install", Does: "loads", Operands: "text", Then: "installs"},
			{Names: "mod work", Does: "edits", Operands: "text",
				Subs: []Row{{Names: "download tidy vendor", Does: "edits", Operands: "text", Then: "installs"}}},
			{Names: "clean", Does: "edits", Operands: "text"},
			{Names: "env", Does: "inspects", Operands: "text", When: []Row{{Names: "-w -u", Does: "persists"}},
				Then: "goDirectory"},
			{Names: "tool", Does: "runs", Subs: []Row{{Names: "cover pprof nm objdump trace compile dist covdata",
				Does: "builds"}}},
		}},
		{Names: "gofmt goimports gofumpt golines", Long: true, Operands: "read", Options: "-r -local", When: formats},
		{Names: "golangci-lint staticcheck govulncheck gopls revive errcheck deadcode gosec benchstat dupl gocyclo",
			Does: "builds"},
		{Names: "gotestsum dlv", Does: "loads"},
		{Names: "goreleaser", Does: "publishes", When: []Row{{Names: "--snapshot", Does: "runs"}},
			Subs: []Row{{Names: "build check init healthcheck", Does: "runs"}}},
	}
}

func pythonRows() []Row {
	const pipOptions = "-r=read --requirement=read -c=read -e=address --editable=address -i=address " +
		"--index-url=address --extra-index-url=address -t=fill --target=fill --python"
	pip := []Row{
		{Names: "install download wheel sync compile", Does: "loads", Operands: "address", Options: pipOptions,
			Then: "installs"},
		{Names: "uninstall", Does: "loads", Operands: "text"},
		{Names: "list show freeze check cache debug inspect tree", Does: "inspects", Operands: "text"},
		{Names: "index search", Does: "downloads", Operands: "text"},
		{Names: "config", Does: "persists", Subs: []Row{{Names: "list get debug", Does: "inspects"}}},
	}
	return []Row{
		{Names: "pip", Does: "runs", Subs: pip},
		{Names: "uv poetry pdm pipenv hatch rye pixi", Does: "runs",
			Options: "--directory=chdir -C=chdir --project --python -p", Subs: []Row{
				{Names: "run", Does: "loads", Operands: "rest",
					Options: "--with --extra --group --package --env-file=read -e", Then: "runsInEnvironment"},
				{Names: "add sync install lock update remove", Does: "loads", Operands: "address", Then: "installs"},
				{Names: "venv init build export version check tree show list env", Does: "loads"},
				{Names: "pip", Does: "runs", Subs: pip},
				{Names: "tool python", Does: "manages",
					Subs: []Row{{Names: "list dir find", Does: "surveys"},
						{Names: "run", Does: "runs", Operands: "wrapped"}}},
				{Names: "publish", Does: "publishes", When: dryRun},
			}},
		{Names: "uvx pipx", Does: "runs", Operands: "wrapped", Options: "--from --with --spec --python", Subs: []Row{
			{Names: "run", Does: "runs", Operands: "wrapped"}, {Names: "install upgrade list inject", Does: "manages"},
		}},
		{Names: "conda mamba micromamba", Does: "manages", Options: "-n --name -p", Subs: []Row{
			{Names: "run", Does: "loads", Operands: "wrapped"},
			{Names: "list info activate deactivate", Does: "surveys"},
		}},
		{Names: "twine flit maturin", Does: "loads",
			Subs: []Row{{Names: "upload publish register", Does: "publishes"}}},
		{Names: "pytest py.test unittest nosetests", Does: "loads",
			Options: "-k -m -p -n -W -c=read --rootdir --basetemp=remove --junitxml=write"},
		{Names: "mypy pylint pyreverse flake8 sphinx-build sphinx pydoc mkdocs pdoc vulture", Does: "loads"},
		{Names: "pyright pyflakes pycodestyle pydocstyle bandit ty py_compile compileall json.tool codespell " +
			"pip-audit pipdeptree radon sqlfluff", Does: "builds"},
		{Names: "ruff", Does: "builds", Subs: []Row{{Names: "format", Operands: "write", Here: true,
			Options: "--config --line-length", When: inPlace},
			{Names: "check", Does: "builds", Options: "--config --select --ignore",
				When: []Row{{Names: "--fix", Operands: "write"}}}}},
		{Names: "black isort", Operands: "write", Options: "-l --line-length --profile --config -t", When: inPlace},
		{Names: "autopep8 yapf clang-format shfmt", Operands: "read", When: formats},
		{Names: "venv virtualenv", Operands: "create", Options: "-p --python --prompt"},
		{Names: "coverage", Does: "inspects", Subs: []Row{{Names: "run", Does: "runs"}}},
		{Names: "pre-commit lefthook husky", Does: "runs", Subs: []Row{{Names: "install init", Does: "persists"}}},
		{Names: "django-admin django", Does: "runs", Anywhere: true, Subs: []Row{{Names: "flush zero", Does: "changes"}}},
	}
}

func nodeRows() []Row {
	const execOptions = "-p --package -c=shell --call=shell"
	return []Row{
		{Names: "npm pnpm yarn bun", Then: "scriptOrTool",
			Options: "--prefix=chdir -C=chdir --dir=chdir --cwd=chdir --workspace --filter -F --registry=address " +
				"--tag --access --otp --userconfig=read", Subs: []Row{
				{Names: "install i ci add update up upgrade uninstall remove rm dedupe prune rebuild link",
					Does:     "loads",
					Operands: "address", Then: "installs"},
				{Names: "test t", Operands: "mention", Then: "packageTest"},
				{Names: "run run-script", Does: "runs", Operands: "target mention"},
				{Names: "exec x dlx", Does: "loads", Operands: "rest", Options: execOptions, Then: "packageBinary"},
				{Names: "ls list why explain root bin prefix help fund", Does: "inspects", Operands: "text"},
				{Names: registry, Does: "downloads", Operands: "text"},
				{Names: "pack version pkg", Does: "loads"},
				{Names: "publish pub unpublish deprecate star", Does: "publishes", When: dryRun},
				{Names: "dist-tag owner access team org", Does: "publishes",
					Subs: []Row{{Names: "ls list", Does: "downloads"}}},
				{Names: "npm", Does: "runs", Subs: []Row{{Names: "publish", Does: "publishes"}}},
				{Names: "token login adduser logout", Does: "reveals"},
				{Names: "config set", Does: "configures",
					Subs: []Row{{Names: "get list ls", Does: "inspects", Then: "npmConfig"}}},
			}},
		{Names: "npx pnpx bunx", Does: "loads", Operands: "rest", Options: execOptions, Then: "packageBinary"},
		{Names: "vite next nuxt astro", Does: "runs", Subs: []Row{{Names: "build lint check", Does: "loads"}}},
		{Names: "deno", Does: "runs", Subs: []Row{
			{Names: "fmt lint check doc info", Does: "builds"}, {Names: "test", Does: "loads"},
			{Names: "publish deploy", Does: "publishes", When: dryRun},
			{Names: "run", Does: "runs", Operands: "address", Then: "denoRun"},
			{Names: "eval", Operands: "text", Then: "denoEval"},
		}},
		{Names: "tsc tsgo biome oxlint esbuild swc dprint", Does: "builds",
			Options: "--outDir=fill --outdir=fill --outFile=write --outfile=write"},
		{Names: "eslint stylelint jest vitest mocha ava playwright cypress vue-tsc svelte-check knip depcheck " +
			"madge ts-prune publint typedoc tsup rollup webpack tailwindcss postcss sass commitlint cspell nyc c8",
			Does: "loads"},
		{Names: "prettier", Does: "loads", Operands: "read", Options: "--config --parser --log-level", When: formats},
		{Names: "lerna changeset vsce ovsx", Does: "runs",
			Subs: []Row{{Names: "publish unpublish", Does: "publishes"}}},
		{Names: "semantic-release release-it np gh-pages", Does: "publishes", When: dryRun},
	}
}

func buildRows() []Row {
	return []Row{
		{Names: "make gmake just task rake invoke ninja turbo nx", Does: "runs", Operands: "target",
			Options: "-C=chdir --directory=chdir -f=read --file=read -j --eval", Then: "makefileInput"},
		{Names: "mise rtx asdf", Does: "runs", Operands: "target", Options: "-C=chdir --cd=chdir", Subs: []Row{
			{Names: "run r", Does: "runs", Operands: "target mention"},
			{Names: "exec x", Does: "loads", Operands: "text", Options: "-c=shell --command=shell",
				Then: "afterDashes"},
			{Names: "ls list current which where version doctor ls-remote", Does: "inspects", Operands: "text"},
			{Names: "tasks", Does: "inspects", Subs: []Row{{Names: "run", Does: "runs", Operands: "target"}}},
		}},
		{Names: "direnv", Does: "runs", Subs: []Row{{Names: "allow permit grant", Does: "persists"},
			{Names: "exec", Does: "runs", Operands: "text wrapped"}}},
		{Names: "nvm fnm pyenv rbenv sdk rustup corepack volta", Does: "manages", Subs: []Row{
			{Names: "run", Does: "manages", Operands: "text wrapped"},
			{Names: "exec", Does: "manages", Operands: "wrapped"},
			{Names: "list ls show versions version which current", Does: "surveys"},
		}},
		{Names: "cargo", Does: "runs",
			Options: "-p --package --manifest-path --features --target -j -Z --config --token", Subs: []Row{
				{Names: "build b check c test t clippy doc bench nextest fix package", Does: "loads", Operands: "text"},
				{Names: "fmt clean init new", Does: "edits"},
				{Names: "add remove update fetch vendor generate-lockfile", Does: "edits", Operands: "text",
					Then: "installs"},
				{Names: "tree metadata version", Does: "inspects"},
				{Names: "search info", Does: "downloads", Operands: "text"},
				{Names: "install uninstall", Does: "manages"},
				{Names: "publish yank owner release", Does: "publishes", When: dryRun},
				{Names: "login", Does: "reveals"},
			}},
		{Names: "gcc g++ cc c++ clang clang++ rustc rustfmt javac javap kotlinc swiftc as ld protoc pkg-config",
			Does: "builds",
			Options: "-o=write -d -cp -I -L -B=opaque -wrapper=opaque -fplugin=opaque --plugin=opaque " +
				"-processor=opaque"},
		{Names: "java", Does: "runs", Long: true, When: []Row{{Names: "-version", Does: "inert"}}},
		{Names: "mvn mvnw gradle gradlew sbt lein ant", Does: "runs", Operands: "target", Then: "javaBuild"},
		{Names: "ctest bazel bazelisk meson xcodebuild scons buck2", Does: "runs"},
		{Names: "cmake", Does: "runs", Then: "cmake"},
	}
}
