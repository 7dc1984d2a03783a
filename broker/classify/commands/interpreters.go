package commands

func interpreterRows() []Row {
	return []Row{
		{Names: "sh bash zsh dash ksh ash mksh csh tcsh fish", Operands: "rest",
			Options: "-o -O --command=shell --rcfile=read --init-file=read", Then: "shellInterpreter"},
		{Names: "python pypy ipython", Instead: "python"},
		{Names: "node nodejs tsx ts-node", Operands: "rest",
			Options: "-e --eval -p --print -r --require --import --loader",
			When:    []Row{{Names: "-v -c --check", Does: "builds"}, {Names: "--test", Does: "loads"}}, Then: "node"},
		{Names: "perl", Operands: "rest", Options: "-e -E -I -M", Then: "perl"},
		{Names: "ruby lua luajit Rscript julia elixir osascript groovy scala", Operands: "rest", Options: "-e -I -r",
			Then: "codeAfterE"},
		{Names: "php", Operands: "rest", Options: "-r -d -S", When: []Row{{Names: "-l -v -m", Does: "builds"}},
			Then: "php"},
		{Names: "pwsh powershell expect tclsh", Operands: "rest", Long: true,
			Options: "-c -Command -e -enc -EncodedCommand",
			When:    []Row{{Names: "-e -enc -EncodedCommand", Does: "hidden"}}, Then: "codeAfterC"},
	}
}
