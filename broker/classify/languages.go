package classify

// languageCommands holds the tools of further languages, most of which share one shape.
func languageCommands() []command {
	subs := []command{
		{names: "build test compile check analyze analyse format fmt lint clean doc docs haddock credo dialyzer dump-autoload validate",
			does: &loads, operands: "text"},
		{names: "install restore add require remove update get resolve deps.get deps.update deps.compile", does: &loads, operands: "text", then: installs},
		{names: "list show outdated why version deps", does: &inspects, operands: "text"},
		{names: "exec", does: &loads, operands: "wrapped"},
	}
	publish := command{names: "publish hex.publish upload push", does: &publishes, when: dryRun}
	with := func(first ...command) []command { return append(first, subs...) }
	return []command{
		{names: "swift zig mix dart flutter composer cabal stack dune opam gleam rebar3 nimble shards elm buf bundle conan", does: &runs, operands: "target",
			subs: with(publish, command{names: "pub package", does: &runs, subs: with(publish)})},
		{names: "dotnet", does: &runs, subs: with(
			command{names: "nuget", does: &manages, subs: []command{{names: "push delete", does: &publishes}}},
			command{names: "ef", does: &runs, anywhere: true, subs: []command{{names: "drop", does: &changes}}},
		)},
		{names: "gem pod", does: &manages, anywhere: true, subs: []command{{names: "push yank owner", does: &publishes}, {names: "list", does: &surveys}}},
		{names: "rails", does: &runs, subs: []command{{names: "db:*", does: &runs, then: func(c *call) { c.databaseTask(c.evidence[len(c.name)+1:]) }}}},
		{names: "rspec rubocop standardrb brakeman phpunit pest phpstan psalm phpcs php-cs-fixer pint bats hugo jekyll mdbook", does: &loads},
		{names: "clang-tidy cppcheck swiftlint swiftformat ktlint detekt hlint ormolu stylua luacheck taplo typos vale semgrep gitleaks " +
			"ctags c++filt addr2line", does: &builds},
		{names: "nix nix-shell nix-build devbox", does: &runs, options: "--run=shell --command=shell"},
	}
}

// mediaCommands converts documents and pictures.
func mediaCommands() []command {
	lastIsOutput := func(c *call) { c.touch(write, c.operand(len(c.operands)-1)) }
	return []command{
		{names: "pandoc", operands: "read", options: "-o=write --output=write -f -t -V -F=opaque --filter=opaque -L=opaque --lua-filter=opaque --pdf-engine=opaque"},
		{names: "dot rsvg-convert", operands: "read", options: "-o=write -T"},
		{names: "ffmpeg", does: &builds, long: true, options: "-i=address", then: lastIsOutput},
		{names: "convert magick pdftotext pdftoppm cwebp optipng", does: &builds, long: true, then: lastIsOutput},
	}
}
