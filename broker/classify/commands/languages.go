package commands

// languageRows holds the tools of further languages, most of which share one shape.
func languageRows() []Row {
	subs := []Row{
		{Names: "build test compile check analyze analyse format fmt lint clean doc docs haddock credo dialyzer " +
			"dump-autoload validate",
			Does: "loads", Operands: "text"},
		{Names: "install restore add require remove update get resolve deps.get deps.update deps.compile",
			Does: "loads", Operands: "text", Then: "installs"},
		{Names: "list show outdated why version deps", Does: "inspects", Operands: "text"},
		{Names: "exec", Does: "loads", Operands: "wrapped"},
	}
	publish := Row{Names: "publish hex.publish upload push", Does: "publishes", When: dryRun}
	with := func(first ...Row) []Row { return append(first, subs...) }
	return []Row{
		{Names: "swift zig mix dart flutter composer cabal stack dune opam gleam rebar3 nimble shards elm buf " +
			"bundle conan", Does: "runs", Operands: "target",
			Subs: with(publish, Row{Names: "pub package", Does: "runs", Subs: with(publish)})},
		{Names: "dotnet", Does: "runs", Subs: with(
			Row{Names: "nuget", Does: "manages", Subs: []Row{{Names: "push delete", Does: "publishes"}}},
			Row{Names: "ef", Does: "runs", Anywhere: true, Subs: []Row{{Names: "drop", Does: "changes"},
				{
					Names: "update", Does: "runs", Options: "-p --project -s --startup-project -c --context --connection",
					Then: "efDatabase",
				}}},
		)},
		{Names: "gem pod", Does: "manages", Anywhere: true,
			Subs: []Row{{Names: "push yank owner", Does: "publishes"}, {Names: "list", Does: "surveys"}}},
		{Names: "rails", Does: "runs"},
		{Names: "rspec rubocop standardrb brakeman phpunit pest phpstan psalm phpcs php-cs-fixer pint bats hugo " +
			"jekyll mdbook", Does: "loads"},
		{Names: "clang-tidy cppcheck swiftlint swiftformat ktlint detekt hlint ormolu stylua luacheck taplo typos " +
			"vale semgrep gitleaks ctags c++filt addr2line", Does: "builds"},
		{Names: "nix-shell nix-build", Does: "runs", Options: "--run=shell --command=shell"},
		{Names: "nix", Does: "runs", Then: "commandOption"},
		{Names: "devbox foreman honcho", Does: "runs", Subs: []Row{{Names: "run", Does: "runs", Operands: "wrapped"}}},
	}
}

// mediaRows converts documents and pictures.
func mediaRows() []Row {
	return []Row{
		{Names: "pandoc", Operands: "read", Options: "-o=write --output=write -f -t -V -F=opaque --filter=opaque " +
			"-L=opaque --lua-filter=opaque --pdf-engine=opaque"},
		{Names: "dot rsvg-convert", Operands: "read", Options: "-o=write -T"},
		{Names: "ffmpeg", Does: "builds", Long: true, Options: "-i=address", Then: "lastIsOutput"},
		{Names: "convert magick pdftotext pdftoppm cwebp optipng", Does: "builds", Long: true, Then: "lastIsOutput"},
	}
}
